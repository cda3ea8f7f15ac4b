package rowstep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/vm"

	"silt/internal/record"
	"silt/internal/schema"
)

type stepped struct {
	record.Batch
	program *Program
}

func (b *stepped) Fields() []schema.Column { return b.program.fields(b.Batch.Fields()) }

func (b *stepped) Size() int { return record.Size(b.Batch) }

func (b *stepped) Decode(row *record.Row, v record.Visitor) error {
	input := &record.Row{MaxValues: row.MaxValues / 2} // the steps work on a copy
	return b.Batch.Decode(input, &worker{Visitor: v, batch: b, row: row, variables: map[string]any{}})
}

// worker holds what one pass over a batch reuses from row to row.
type worker struct {
	record.Visitor
	batch *stepped
	row   *record.Row

	machine   vm.VM
	variables map[string]any
	found     []int
	moved     []int32
}

func (w *worker) Row(input *record.Row) error {
	w.row.Reset()
	w.row.Tokens, w.row.Line = append(w.row.Tokens, input.Tokens...), input.Line
	return w.from(0)
}

// from takes the current row through a step and those after it.
func (w *worker) from(first int) error {
	for i := first; i < len(w.batch.program.steps); i++ {
		s := &w.batch.program.steps[i]
		keep, err := w.apply(s)
		if err == nil && keep && s.yield != nil {
			err = w.list(s.yield)
		}
		switch {
		case err != nil:
			return w.Bad(&record.BadRow{Origin: w.batch.Origin(), Line: w.row.Line, Raw: w.masked(i), Err: fmt.Errorf("processing_steps[%d]: %w", i, err)})
		case !keep:
			return nil
		case s.yield != nil:
			return w.eachItem(i + 1)
		}
	}
	return w.Visitor.Row(w.row)
}

// listKey holds, in a row, the list whose items take its place.
const listKey = "yield_map"

func (w *worker) list(value *Expr) error {
	if w.row.Tokens[0].Kind != record.Object {
		return errors.New("yield_map needs a row that is an object")
	}
	if err := w.set(listKey, value); err != nil {
		return fmt.Errorf("yield_map: %w", err)
	}
	if kind := w.row.Tokens[w.row.Member(0, listKey)].Kind; kind != record.Array && kind != record.Null {
		return errors.New("yield_map must give a list")
	}
	return nil
}

func (w *worker) eachItem(next int) error {
	var held record.Row
	held.Clone(w.row)
	list := held.Member(0, listKey)
	for item := list + 1; item < held.Next(list); item = held.Next(item) {
		w.row.Reset()
		w.row.Copy(&held, item, "")
		if err := w.from(next); err != nil {
			return err
		}
	}
	return nil
}

// masked spells a row that failed at a step. It may be stored, so whatever the
// remaining steps would have hashed or dropped is left out.
func (w *worker) masked(failed int) string {
	var hidden []string
	for _, s := range slices.Backward(w.batch.program.steps[failed:]) {
		if s.yield != nil && len(hidden) > 0 { // which of its values those would have been is not known
			return "{}"
		}
		if s.change == nil {
			continue
		}
		hidden = slices.Concat(hidden, s.change.Hash, s.change.Drop)
		for _, rename := range s.change.Rename {
			if slices.Contains(hidden, rename.Value) {
				hidden = append(hidden, rename.Name)
			}
		}
	}
	for _, name := range hidden {
		remove(w.row, locate(nil, w.row, 0, name), nil, &w.moved)
	}
	return string(w.row.AppendJSON(nil, 0))
}

func (w *worker) lookup(name string) any {
	if i := w.row.Member(0, name); i >= 0 {
		return Value(w.row, i)
	}
	return nil
}

func (w *worker) apply(s *step) (keep bool, err error) {
	if s.filter != nil {
		if keep, err := s.filter.truth(s.filter.run(&w.machine, w.variables, w.lookup)); !keep || err != nil {
			return false, err
		}
	}
	if s.change == nil {
		return true, nil
	}
	if w.row.Tokens[0].Kind != record.Object {
		return false, errors.New("map needs a row that is an object")
	}
	for i, set := range s.change.Set {
		if err := w.set(set.Name, s.values[i]); err != nil {
			return false, fmt.Errorf("set %s: %w", set.Name, err)
		}
	}
	if len(s.change.Rename) > 0 { // all at once, so that two names can be swapped
		for j := 1; j < len(w.row.Tokens); j = w.row.Next(j) {
			w.row.Tokens[j].Key = s.renamed(w.row.Tokens[j].Key)
		}
	}
	for _, rename := range s.change.Rename {
		if w.found = members(w.found[:0], w.row, rename.Value, len(w.row.Tokens)); len(w.found) > 1 {
			return false, fmt.Errorf("rename %s: the row already has %s; drop it in an earlier step", rename.Name, rename.Value)
		}
	}
	for _, name := range s.change.Hash {
		w.found = locate(w.found[:0], w.row, 0, name)
		remove(w.row, w.found, w.hashed, &w.moved)
	}
	for _, name := range s.change.Drop {
		w.found = locate(w.found[:0], w.row, 0, name)
		remove(w.row, w.found, nil, &w.moved)
	}
	return true, nil
}

func (w *worker) hashed(i int) record.Token {
	if t := w.row.Tokens[i]; t.Kind == record.Null {
		return t
	}
	return record.Token{Key: w.row.Tokens[i].Key, Kind: record.Text, Text: digest(spell(w.row, i))}
}

func (w *worker) set(name string, value *Expr) error {
	end := len(w.row.Tokens)
	if i := w.follow(value.path); i > 0 { // copied as it is, so that a decimal keeps every digit
		w.row.Copy(w.row, i, name)
	} else {
		result, err := value.run(&w.machine, w.variables, w.lookup)
		if err == nil {
			err = w.row.AddValue(name, result)
		}
		if err != nil {
			w.row.Tokens = w.row.Tokens[:end]
			return err
		}
	}
	w.row.Close(0)
	w.found = members(w.found[:0], w.row, name, end)
	remove(w.row, w.found, nil, &w.moved)
	return nil
}

func (w *worker) follow(path []string) int {
	i := 0
	for _, key := range path {
		if i = w.row.Member(i, key); i < 0 {
			break
		}
	}
	return i
}
