// Package rowstep runs processing_steps and the other expressions of a source.
package rowstep

import (
	"errors"
	"fmt"
	"slices"

	"silt/internal/record"
	"silt/internal/schema"
	"silt/manifest"
)

// Program is a list of compiled steps. It is safe for concurrent use, and nil
// is the program that does nothing.
type Program struct{ steps []step }

type step struct {
	filter *Expr
	values []*Expr // of change.Set
	change *manifest.RowMap
	yield  *Expr
}

// Compile checks and compiles steps. It returns nil if there are none.
func Compile(steps []manifest.ProcessingStep) (*Program, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	p := &Program{}
	for i, config := range steps {
		s, err := compileStep(config)
		if err != nil {
			return nil, fmt.Errorf("processing_steps[%d]: %w", i, err)
		}
		p.steps = append(p.steps, s)
	}
	return p, nil
}

func compileStep(config manifest.ProcessingStep) (s step, err error) {
	if config.Filter == "" && config.Map == nil && config.YieldMap == "" {
		return s, errors.New("a step needs filter, map or yield_map")
	}
	if config.YieldMap != "" {
		if s.yield, err = CompileExpr(config.YieldMap); err != nil {
			return s, fmt.Errorf("yield_map: %w", err)
		}
	}
	if config.Filter != "" {
		if s.filter, err = CompileExpr(config.Filter); err != nil {
			return s, fmt.Errorf("filter: %w", err)
		}
	}
	if s.change = config.Map; s.change == nil {
		return s, nil
	}
	for _, set := range s.change.Set {
		value, err := CompileExpr(set.Value)
		if err != nil {
			return s, fmt.Errorf("set %s: %w", set.Name, err)
		}
		s.values = append(s.values, value)
	}
	for _, rename := range s.change.Rename {
		if rename.Value == "" {
			return s, fmt.Errorf("rename %s: the new name is empty", rename.Name)
		}
	}
	return s, nil
}

// Wrap returns the batch as the steps leave it. A row on which an expression
// fails is a bad row.
func (p *Program) Wrap(batch record.Batch) record.Batch {
	if p == nil {
		return batch
	}
	return &stepped{Batch: batch, program: p}
}

// Renamed follows a top-level name through the steps, and reports false if it is dropped.
func (p *Program) Renamed(name string) (string, bool) {
	if p == nil || p.replacesRows() {
		return name, p == nil
	}
	for _, s := range p.steps {
		if s.change == nil {
			continue
		}
		if name = s.renamed(name); slices.Contains(s.change.Drop, name) {
			return "", false
		}
	}
	return name, true
}

// Writes reports whether a top-level name may hold another value than the source gave it.
func (p *Program) Writes(name string) bool {
	named := func(a *manifest.Assignment) bool { return a.Name == name }
	return p != nil && slices.ContainsFunc(p.steps, func(s step) bool {
		return s.yield != nil || s.change != nil && (slices.ContainsFunc(s.change.Set, named) || slices.Contains(s.change.Hash, name) ||
			slices.ContainsFunc(s.change.Rename, func(a *manifest.Assignment) bool { return named(a) || a.Value == name }))
	})
}

func (p *Program) replacesRows() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.yield != nil })
}

func (s *step) renamed(name string) string {
	for _, rename := range s.change.Rename {
		if rename.Name == name {
			return rename.Value
		}
	}
	return name
}

func (p *Program) fields(fields []schema.Column) []schema.Column {
	if p == nil || len(fields) == 0 {
		return fields
	}
	if p.replacesRows() {
		return nil
	}
	fields = slices.Clone(fields)
	find := func(name string) int {
		return slices.IndexFunc(fields, func(c schema.Column) bool { return c.Name == name })
	}
	for _, s := range p.steps {
		if s.change == nil {
			continue
		}
		for n, set := range s.change.Set {
			field := schema.Column{Name: set.Name}
			if path := s.values[n].path; len(path) == 1 && find(path[0]) >= 0 {
				from := fields[find(path[0])]
				field.Type, field.Precision, field.Scale, field.Naive = from.Type, from.Precision, from.Scale, from.Naive
			}
			if i := find(set.Name); i >= 0 {
				fields[i] = field
			} else {
				fields = append(fields, field)
			}
		}
		for i := range fields {
			fields[i].Name = s.renamed(fields[i].Name)
			if c := &fields[i]; slices.Contains(s.change.Hash, c.Name) {
				c.Type, c.Precision, c.Scale, c.Naive = schema.Text, 0, 0, false
			}
		}
		fields = slices.DeleteFunc(fields, func(c schema.Column) bool { return slices.Contains(s.change.Drop, c.Name) })
	}
	return fields
}
