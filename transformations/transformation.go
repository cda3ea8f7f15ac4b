// Package transformations runs a folder of steps in a cache: it finds their
// order, has an engine compute them, and hands the results to the cache's flush.
package transformations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/manifest"
	"silt/transformations/internal/plan"
)

// Transformation is a transformation of a project, with its cache.
type Transformation struct {
	Config *manifest.Transformation
	Cache  *cache.Cache
	Go     map[string]GoStep
	// Locate returns the destination that holds a dataset of the cache.
	Locate func(dataset, destination string) (*manifest.Destination, error)
}

// engine computes the steps within one session.
type engine interface {
	// steps lists what it can make, in an order in which they could run.
	steps() []StepInfo
	// fingerprints identify the code, under the names that flows give as their sources.
	fingerprints() map[string]string
	// sql lists the steps for the planner, or none if the engine runs them in its own way.
	sql() map[string]plan.Step
	// inputs lists the tables that it is known to read.
	inputs(ctx context.Context) ([]lineage.Ref, error)
	// build makes the wanted steps, or with nil every step.
	build(ctx context.Context, wanted []string) (map[string]*cache.Result, error)
	// need makes a step or an input readable in the session.
	need(ctx context.Context, ref lineage.Ref) error
	// blame finds the place in the steps that is behind a failure to read one. It may return nil.
	blame(ctx context.Context, step string) error
	close()
}

// StepInfo describes a step.
type StepInfo struct {
	Name  string   `json:"name"`
	Kind  string   `json:"kind"`
	File  string   `json:"file,omitempty"`
	Reads []string `json:"reads,omitempty"` // as far as is known before it runs
}

// Dir is the folder of the steps.
func (t *Transformation) Dir() string {
	dir := cmp.Or(t.Config.Location, filepath.Join("transformations", t.Config.Name))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(t.Cache.Env.Root, dir)
}

// shown spells a path as messages do: from the project's root.
func (t *Transformation) shown(path string) string {
	if relative, err := filepath.Rel(t.Cache.Env.Root, path); err == nil {
		return filepath.ToSlash(relative)
	}
	return path
}

// within opens a session and the engine for it.
func (t *Transformation) within(ctx context.Context, mode cache.Mode, work func(*cache.Session, engine) error) (err error) {
	if t.Config.Engine == "spark" && mode == cache.Staged {
		return fault.WithHint(errors.New("the spark engine keeps no tables in the cache"), "Give the cache outputs, and use `run`.")
	}
	s, err := t.Cache.Open(ctx, mode, t.Config.Name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := t.engine(ctx, s)
	if err != nil {
		return err
	}
	defer e.close()
	return s.Explain(ctx, work(s, e))
}

func (t *Transformation) engine(ctx context.Context, s *cache.Session) (engine, error) {
	switch t.Config.Engine {
	case "dbt":
		return t.openDBT(s)
	case "spark":
		return t.openSpark(ctx, s)
	}
	return t.openGraph(ctx, s)
}

// outputs lists the steps that the given outputs, by index, take; with none, those of all.
func (t *Transformation) outputs(targets ...cache.Target) []string {
	steps := []string{}
	for i, out := range t.Cache.Config.Outputs {
		if len(targets) > 0 && !slices.ContainsFunc(targets, func(target cache.Target) bool { return target.Output == i }) {
			continue
		}
		for _, table := range out.Tables {
			if table.WriteDisposition.Disposition != "skip" {
				steps = append(steps, strings.ToLower(table.Name))
			}
		}
	}
	return steps
}

// requireOutputs fails if the cache has an output that no step makes.
func (t *Transformation) requireOutputs(e engine) error {
	var names []string
	for _, step := range e.steps() {
		names = append(names, step.Name)
	}
	missing := slices.DeleteFunc(t.outputs(), func(name string) bool { return slices.Contains(names, name) })
	if len(missing) == 0 {
		return nil
	}
	err := fmt.Errorf("no step makes output %s of cache %s%s", strings.Join(missing, ", "), t.Cache.Config.Name, manifest.Suggest(missing[0], names))
	if len(names) == 0 {
		return fault.WithHint(err, "%s has no steps. `silt transformation %s render-t-layer` writes a first set.", t.shown(t.Dir()), t.Config.Name)
	}
	return fault.WithHint(err, "Add %s.sql to %s, or remove it from the cache's outputs.", missing[0], t.shown(t.Dir()))
}

// explain replaces an error from reading a step with one that has its file and line.
func explain(ctx context.Context, e engine, err error) error {
	if failed, ok := errors.AsType[*cache.StepError](err); ok && ctx.Err() == nil {
		if cause := e.blame(ctx, failed.Step); cause != nil {
			return cause
		}
	}
	return err
}
