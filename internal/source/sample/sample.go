// Package sample reads the first rows of a source, with no pipeline and no state.
package sample

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"silt/internal/record"
	"silt/internal/rowstep"
	"silt/internal/source"
	"silt/manifest"
)

// Resource is what was seen of one resource.
type Resource struct {
	Name string `json:"name"`
	// Details say how it is read, such as which paginator was detected.
	Details []string `json:"details"`
	// Rows are as processing_steps leave them.
	Rows []json.RawMessage `json:"rows"`
}

// Options say what to read.
type Options struct {
	Resources []string       // none is all that are selected
	Rows      int64          // of each resource
	Defaults  manifest.Hints // the source's with_args
}

// Read returns what it saw even when it fails.
func Read(ctx context.Context, src source.Source, options Options) ([]*Resource, error) {
	s := &sampler{Options: options, byName: map[string]*tracked{}}
	resources, err := src.Resources(ctx)
	var names []string
	for _, r := range resources {
		names, err = append(names, r.Name), errors.Join(err, s.Declare(r))
	}
	for _, name := range options.Resources {
		if err == nil && !slices.Contains(names, name) {
			err = fmt.Errorf("there is no resource %q%s", name, manifest.Suggest(name, names))
		}
	}
	var splits []source.Split
	if err == nil {
		splits, err = src.Splits(ctx, s)
	}
	for _, split := range splits {
		if err == nil && s.wantsMore() {
			if err = src.Read(ctx, s, split, s); errors.Is(err, source.ErrEnough) {
				err = nil
			}
		}
	}
	if describer, ok := src.(source.Describer); ok {
		for _, r := range s.results {
			r.Details = append(r.Details, describer.Describe(r.Name)...)
		}
	}
	return s.results, err
}

// sampler is both the run and the sink.
type sampler struct {
	Options
	mu      sync.Mutex
	byName  map[string]*tracked
	results []*Resource
}

type tracked struct {
	result *Resource // nil if it is not selected
	cursor *manifest.Incremental
	steps  *rowstep.Program
}

func (s *sampler) get(name string) tracked {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.byName[name]; t != nil {
		return *t
	}
	return tracked{}
}

func (s *sampler) wantsMore() bool {
	return slices.ContainsFunc(s.results, func(r *Resource) bool { return int64(len(r.Rows)) < s.Rows })
}

func (s *sampler) Declare(r source.Resource) (err error) {
	t, hints := s.get(r.Name), r.Hints.Over(s.Defaults)
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.result == nil && (len(s.Resources) == 0 && !r.Unselected || slices.Contains(s.Resources, r.Name)) {
		t.result = &Resource{Name: r.Name, Details: []string{}, Rows: []json.RawMessage{}}
		s.results = append(s.results, t.result)
	}
	t.cursor, s.byName[r.Name] = hints.Incremental, &t
	t.steps, err = rowstep.Compile(hints.ProcessingSteps)
	return err
}

func (s *sampler) Emit(chunk source.Chunk) error {
	defer chunk.Batch.Release()
	t := s.get(chunk.Resource)
	if t.result == nil {
		return nil
	}
	return t.steps.Wrap(chunk.Batch).Decode(new(record.Row), record.VisitFunc(func(row *record.Row) error {
		if int64(len(t.result.Rows)) < s.Rows {
			t.result.Rows = append(t.result.Rows, row.AppendJSON(nil, 0))
		}
		if int64(len(t.result.Rows)) == s.Rows {
			return source.ErrEnough
		}
		return nil
	}))
}

func (s *sampler) Cursor(resource, _ string) (source.Range, error) {
	if cursor := s.get(resource).cursor; cursor != nil {
		return firstRange{cursor}, nil
	}
	return nil, nil
}

func (s *sampler) Selected(resource string) bool      { return s.get(resource).result != nil }
func (s *sampler) Limit() int64                       { return s.Rows }
func (*sampler) State(string) map[string]any          { return nil }
func (*sampler) SetState(string, []string, any) error { return nil }
func (*sampler) Parts() int                           { return 1 }
func (*sampler) Distributed() bool                    { return false }

// firstRange asks a source as a first run would, and shows whatever comes.
type firstRange struct{ cursor *manifest.Incremental }

func (r firstRange) Bounds() (start, end any) { return r.cursor.InitialValue, r.cursor.EndValue }
func (r firstRange) Initial() any             { return r.cursor.InitialValue }
func (firstRange) Admits(*record.Row) bool    { return true }
func (firstRange) Passed(*record.Row) bool    { return false }
