package manifest

import (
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
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	return top
}
