package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"silt/internal/normalize"
	"silt/internal/schema"
	"silt/internal/source"
)

// This file is what a source sees of a run.

func (x *extraction) find(name string) *resource {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.resources[name]
}

// Selected implements source.Run.
func (x *extraction) Selected(name string) bool {
	if r := x.find(name); r != nil {
		return r.wanted
	}
	return x.asksFor(name)
}

// State implements source.Run.
func (x *extraction) State(name string) map[string]any {
	state, _ := x.head.State.Get(x.statePath(name)...).(map[string]any)
	if r := x.find(name); r != nil {
		state = r.saved
	} else if x.job.FullRefresh && (name != "" || len(x.job.Resources) == 0) {
		state = nil
	}
	state = maps.Clone(state)
	delete(state, sampledKey)
	return state
}

// Cursor implements source.Run.
func (x *extraction) Cursor(name, scope string) (source.Range, error) {
	r := x.find(name)
	if r == nil || r.cursor == nil {
		return nil, nil
	}
	w, err := r.window(scope)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Limit implements source.Run. Rows of an earlier sample come again and are
// passed over, so a source must not stop at the limit by itself.
func (x *extraction) Limit() int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	if slices.ContainsFunc(x.order, func(r *resource) bool { return r.saved[sampledKey] != nil }) {
		return 0
	}
	return x.job.Limit
}

// Parts implements source.Run.
func (x *extraction) Parts() int { return max(x.parts, x.job.Env.Workers()) }

// Distributed implements source.Run.
func (x *extraction) Distributed() bool { return x.parts > 0 }

type sink struct {
	*extraction
	ids  *normalize.IDs
	send func(*piece) error
}

func (s sink) Emit(chunk source.Chunk) (err error) {
	s.mu.Lock()
	r := s.resources[chunk.Resource]
	if r != nil {
		r.emitted = true
	}
	s.mu.Unlock()
	p := &piece{Chunk: chunk, resource: r, ids: s.ids.Take(), ready: make(chan struct{})}
	if r == nil {
		err = fmt.Errorf("the source emitted rows of %q, which it did not declare", chunk.Resource)
	} else {
		p.window, err = r.window(chunk.Scope)
	}
	if err != nil || !r.wanted && (r.cursor == nil || !r.Unselected) {
		p.release()
		return err
	}
	if r.steps != nil {
		p.Batch = r.steps.Wrap(p.Batch)
	}
	return s.send(p)
}

func (s sink) Declare(r source.Resource) error {
	s.mu.Lock()
	s.declared = append(s.declared, r)
	s.mu.Unlock()
	return s.declare(r)
}

func (s sink) SetState(resource string, path []string, value any) error {
	patch := &Patch{Resource: resource, Path: slices.Clone(path)}
	if put, ok := value.(source.Put); ok {
		patch.Put, value = &put, nil
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = schema.Unmarshal(encoded, &patch.Value)
	}
	if err != nil {
		return fmt.Errorf("state of resource %s: %w", resource, err)
	}
	return s.send(&piece{patch: patch})
}
