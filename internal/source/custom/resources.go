// Package custom runs sources that users write: any program, a Python function
// or a Go function.
package custom

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"silt/internal/rowstep"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/manifest"
)

// catalogue holds the resources that are known before the code runs. Any of them may turn out to keep state.
type catalogue struct {
	config *manifest.Source
	listed []*manifest.CustomResource // in the manifest
	known  []source.Resource
	open   bool // the code may write to further resources
}

// newCatalogue has the listed resources, or else one that is named after the source.
func newCatalogue(config *manifest.Source, listed []*manifest.CustomResource) catalogue {
	c := catalogue{config: config, listed: listed, open: len(listed) == 0}
	for _, r := range listed {
		c.known = append(c.known, source.Resource{Name: r.Name, Hints: r.Hints, Stateful: true})
	}
	if c.open {
		c.known = []source.Resource{{Name: config.Name, Stateful: true}}
	}
	return c
}

// hints lays the manifest's hints for a resource over those of the code.
func (c *catalogue) hints(name string, own manifest.Hints) manifest.Hints {
	own = c.config.WithArgs.Over(own)
	if i := slices.IndexFunc(c.listed, func(r *manifest.CustomResource) bool { return r.Name == name }); i >= 0 {
		return c.listed[i].Over(own)
	}
	return own
}

func (c *catalogue) isKnown(name string) bool {
	return slices.ContainsFunc(c.known, func(r source.Resource) bool { return r.Name == name })
}

// Request tells a source's code what a run wants.
type Request struct {
	Source   string         `json:"source"`
	Settings map[string]any `json:"settings"`
	// Resources are those to load; rows for any other are dropped.
	Resources []string `json:"resources"`
	// State is what each resource saved in earlier runs.
	State map[string]map[string]any `json:"state"`
	// Cursors are for the resources that have `incremental` in the manifest.
	Cursors map[string]Bounds `json:"cursors"`
	// Limit is the most rows wanted of each resource, or 0 for all.
	Limit int64 `json:"limit"`
}

// Bounds are the ends of a cursor's range, and nil where it is open.
type Bounds struct {
	Start any `json:"start"`
	End   any `json:"end"`
}

func (c *catalogue) request(run source.Run, settings map[string]any) (Request, error) {
	r := Request{
		Source: c.config.Name, Settings: map[string]any{}, Resources: []string{}, Limit: run.Limit(),
		State: map[string]map[string]any{}, Cursors: map[string]Bounds{},
	}
	maps.Copy(r.Settings, settings)
	for _, resource := range c.known {
		name := resource.Name
		if run.Selected(name) {
			r.Resources = append(r.Resources, name)
		}
		var err error
		if r.State[name], err = copyState(run.State(name)); err != nil {
			return r, err
		}
		if cursor := c.hints(name, resource.Hints).Incremental; cursor != nil && run.Selected(name) {
			delete(r.State[name], cursorState)
			if r.Cursors[name], err = boundsOf(run, name, cursor); err != nil {
				return r, fmt.Errorf("resource %s: %w", name, err)
			}
		}
	}
	return r, nil
}

// cursorState is the key under which cursors are kept in a resource's state.
const cursorState = "incremental"

func copyState(state map[string]any) (copied map[string]any, err error) {
	copied = map[string]any{}
	if len(state) == 0 {
		return copied, nil
	}
	text, err := json.Marshal(state)
	if err == nil {
		err = schema.Unmarshal(text, &copied)
	}
	return copied, err
}

func boundsOf(run source.Run, name string, cursor *manifest.Incremental) (b Bounds, err error) {
	admitted, err := run.Cursor(name, "")
	if admitted == nil {
		return b, err
	}
	converter, err := rowstep.CompileConverter(cursor.Convert)
	start, end := admitted.Bounds()
	if err == nil {
		b.Start, err = converter.Convert(start)
	}
	if err == nil {
		b.End, err = converter.Convert(end)
	}
	return b, err
}
