package manifest

import (
	"errors"
	"reflect"
	"slices"
)

// Over returns h with what it leaves out taken from base. Columns merge by
// name; any other key is taken whole from one or the other.
func (h Hints) Over(base Hints) Hints {
	own := h.Columns
	h = Overlay(h, base)
	h.Columns = slices.DeleteFunc(slices.Clone(base.Columns), func(c *Column) bool {
		return slices.ContainsFunc(own, func(o *Column) bool { return o.Name == c.Name })
	})
	h.Columns = append(h.Columns, own...)
	return h
}

// Overlay returns the struct top with each of its zero fields taken from base.
func Overlay[T any](top, base T) T {
	to, from := reflect.ValueOf(&top).Elem(), reflect.ValueOf(base)
	for i := range to.NumField() {
		if to.Field(i).CanSet() && to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	return top
}

// ParseHints reads hints that code gives as JSON, with the manifest's keys and checks.
func ParseHints(document []byte) (h Hints, err error) {
	if len(document) == 0 {
		return h, nil
	}
	tree, problems := Parse("hints", document)
	d := &decoder{project: &Project{}, problems: problems}
	if len(problems) == 0 {
		d.object(reflect.ValueOf(&h).Elem(), tree, "hints")
	}
	for _, check := range d.checks {
		check()
	}
	for _, problem := range d.problems {
		err = errors.Join(err, errors.New(problem.Path+": "+problem.Message))
	}
	return h, err
}
