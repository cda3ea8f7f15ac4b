package custom

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/manifest"
)

// output passes on what the code yields.
type output struct {
	*catalogue
	run     source.Run
	sink    source.Sink
	request Request
	met     map[string]bool
	full    map[string]bool // the resources that have reached the limit
}

func (c *catalogue) output(run source.Run, sink source.Sink, settings map[string]any) (*output, error) {
	request, err := c.request(run, settings)
	return &output{catalogue: c, run: run, sink: sink, request: request, met: map[string]bool{}, full: map[string]bool{}}, err
}

// declare announces a resource before its first rows, if it is new or the code has hints for it.
func (o *output) declare(name string, hints *manifest.Hints) error {
	switch {
	case o.met[name] || o.isKnown(name) && hints == nil:
		return nil
	case !o.open && !o.isKnown(name):
		return fault.WithHint(fmt.Errorf("rows came for %q, which is not among the source's resources", name), "Add it to resources in the manifest.")
	case hints == nil:
		hints = &manifest.Hints{}
	}
	o.met[name] = true
	return o.sink.Declare(source.Resource{Name: name, Hints: o.hints(name, *hints), Stateful: true})
}

// emit returns source.ErrEnough only when the limit leaves nothing more to read.
func (o *output) emit(name string, batch record.Batch) error {
	if o.met[name] = true; o.full[name] || !o.run.Selected(name) {
		batch.Release()
		return nil
	}
	err := o.sink.Emit(source.Chunk{Resource: name, Batch: batch})
	if !errors.Is(err, source.ErrEnough) {
		return err
	}
	o.full[name] = true
	if !o.isKnown(name) || !slices.ContainsFunc(o.request.Resources, func(r string) bool { return !o.full[r] }) {
		return err
	}
	return nil
}

// setState saves the keys that are given, and removes those that are nil.
func (o *output) setState(name string, state map[string]json.RawMessage) error {
	if name != "" && !o.isKnown(name) {
		return fault.WithHint(fmt.Errorf("state came for %q, which is not among the source's resources", name),
			"List it under resources in the manifest, so that its state can be handed back.")
	}
	for key, raw := range state {
		var value any
		err := schema.Unmarshal(raw, &value)
		if _, hasCursor := o.request.Cursors[name]; hasCursor && key == cursorState {
			err = errors.New("both the manifest and the code keep a cursor for it; remove one")
		}
		if err == nil {
			err = o.sink.SetState(name, []string{key}, value)
		}
		if err != nil {
			return fmt.Errorf("state of %s: %w", name, err)
		}
	}
	return nil
}

// setOwnState is setState for code that may also write resources which the run
// leaves out. Their rows are dropped, so their state must stay as it is.
func (o *output) setOwnState(name string, state map[string]json.RawMessage) error {
	if o.isKnown(name) && !o.run.Selected(name) {
		return nil
	}
	return o.setState(name, state)
}

// oneSplit is all that can be said of code that silt cannot look into.
type oneSplit struct{}

// Splits implements source.Source.
func (oneSplit) Splits(context.Context, source.Run) ([]source.Split, error) {
	return []source.Split{{Spec: json.RawMessage("{}")}}, nil
}
