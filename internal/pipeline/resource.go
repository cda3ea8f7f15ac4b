package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"silt/internal/cursor"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/rowstep"
	"silt/internal/source"
)

// scopesKey holds, in a cursor's entry, the entries of its scopes.
const scopesKey = "x-silt-scopes"

// resource is what one run knows of one resource.
type resource struct {
	source.Resource
	wanted bool // its rows are stored; otherwise they only move its cursor
	rules  *normalize.Rules
	steps  *rowstep.Program
	cursor *cursor.Cursor
	saved  map[string]any // its state when the run began
	sample sample

	mu      sync.Mutex
	windows map[string]*cursor.Window

	emitted  bool
	rows     int64
	setState bool
}

// declare adds a resource, or gives one that has not emitted new hints.
func (x *extraction) declare(declared source.Resource) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	r, err := x.newResource(declared)
	if err != nil {
		return fmt.Errorf("resource %s: %w", declared.Name, err)
	}
	at := slices.IndexFunc(x.order, func(other *resource) bool { return other.Name == r.Name })
	if at < 0 {
		x.order = append(x.order, r)
	} else if x.order[at].emitted {
		return fmt.Errorf("resource %s: its hints changed after its first rows", r.Name)
	} else {
		x.order[at] = r
	}
	x.resources[r.Name] = r
	return nil
}

func (x *extraction) newResource(declared source.Resource) (r *resource, err error) {
	declared.Hints = declared.Hints.Over(x.job.Defaults)
	hints := &declared.Hints
	if hints.MaxTableNesting == nil {
		hints.MaxTableNesting = x.job.Env.Runtime.MaxNesting
	}
	r = &resource{Resource: declared, windows: map[string]*cursor.Window{}}
	r.wanted = x.asksFor(r.Name) && (!r.Unselected || len(x.job.Resources) > 0) && hints.WriteDisposition.Disposition != "skip"
	if table := x.model.TableOf(r.Name, *hints); r.wanted && x.job.FullRefresh && !x.refreshed[table] {
		x.refreshed[table] = true
		x.model.Forget(table)
	}
	if r.rules, err = x.model.Rules(r.Name, *hints); err != nil {
		return nil, err
	}
	if len(hints.ProcessingSteps) > 0 {
		if r.steps, err = rowstep.Compile(hints.ProcessingSteps); err != nil {
			return nil, err
		}
	}
	if r.rules.Write.Disposition != load.Replace && !x.job.FullRefresh {
		r.saved, _ = x.head.State.Get(x.statePath(r.Name)...).(map[string]any)
	}
	r.sample.restore(r.saved)
	if hints.Incremental != nil {
		key := slices.Clone(hints.PrimaryKey)
		for _, c := range hints.Columns {
			if c.PrimaryKey && !slices.Contains(key, c.Name) {
				key = append(key, c.Name)
			}
		}
		r.cursor, err = cursor.New(hints.Incremental, key, hints.KeyIsList, r.rules.Write)
	}
	return r, err
}

// asksFor reports whether the run takes in a resource of this name.
func (x *extraction) asksFor(name string) bool {
	inputs, done := x.done[name]
	owner, _, _ := strings.Cut(name, "/") // a resource's further tables are named after it
	return (len(x.job.Resources) == 0 || slices.Contains(x.job.Resources, name) || slices.Contains(x.job.Resources, owner)) && (!done || len(inputs) > 0)
}

func (x *extraction) statePath(resource string, keys ...string) []string {
	if resource == "" {
		return append([]string{"sources", x.schemaName}, keys...)
	}
	return append([]string{"sources", x.schemaName, "resources", resource}, keys...)
}

// advances reports whether the run may move the resource's state. One that is
// not selected may still be read, for the sake of those that depend on it.
func (r *resource) advances() bool { return r.wanted || r.Unselected }

// stateful reports whether a later run reads less because of this one.
func (r *resource) stateful() bool {
	return r.Stateful || r.setState || len(r.saved) > 0 || r.cursor != nil && r.cursor.KeepsState()
}

func (r *resource) savedCursor() map[string]any {
	cursors, _ := r.saved["incremental"].(map[string]any)
	entry, _ := cursors[r.Hints.Incremental.CursorPath].(map[string]any)
	return entry
}

// window returns the range of a scope, or nil if the resource has no cursor.
func (r *resource) window(scope string) (w *cursor.Window, err error) {
	if r.cursor == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if w = r.windows[scope]; w != nil {
		return w, nil
	}
	entry := r.savedCursor()
	if scopes, ok := entry[scopesKey].(map[string]any); ok && scope != "" {
		entry, _ = scopes[scope].(map[string]any)
	} // without scopes the entry is dlt's, which had one cursor for them all
	if w, err = r.cursor.Open(entry); err != nil {
		return nil, fault.WithHint(fmt.Errorf("resource %s: %w", r.Name, err), "Fix the cursor, or start it anew with --full-refresh.")
	}
	r.windows[scope] = w
	return w, nil
}

// cursorEntry returns the cursor's new state, or nil if it has none.
func (r *resource) cursorEntry() (map[string]any, error) {
	saved := r.savedCursor()
	stored, _ := saved[scopesKey].(map[string]any)
	scopes := map[string]any{}
	maps.Copy(scopes, stored)
	whole, err := r.window("")
	if err != nil {
		return nil, err
	}
	for _, scope := range slices.Sorted(maps.Keys(r.windows)) {
		w := r.windows[scope]
		if entry := w.Entry(); scope != "" && entry != nil {
			scopes[scope] = entry
			// The furthest of all is kept for dlt to go on from; silt does not use it.
			_ = whole.Extend(w.Reached())
		}
	}
	entry := maps.Clone(whole.Entry())
	if entry != nil && len(scopes) > 0 {
		entry[scopesKey] = scopes
	}
	return entry, nil
}
