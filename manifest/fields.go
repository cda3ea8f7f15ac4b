package manifest

import (
	"reflect"
	"slices"
	"strings"
)

// field is a struct field as its tags describe it.
type field struct {
	reflect.StructField
	name   string // its key; "" for one that has none
	inline bool
}

func fieldOf(sf reflect.StructField) field {
	name, option, _ := strings.Cut(sf.Tag.Get("yaml"), ",")
	return field{sf, strings.TrimPrefix(name, "-"), option == "inline"}
}

func (f field) is(tag string) bool { return f.Tag.Get(tag) == "true" }

func (f field) list(tag string) []string {
	if text := f.Tag.Get(tag); text != "" {
		return strings.Split(text, "|")
	}
	return nil
}

func (f field) names() []string { return append([]string{f.name}, f.list("alias")...) }

// in returns the field's value in a mapping, under any of its names.
func (f field) in(n *Node) *Node {
	for _, name := range f.names() {
		if value := n.Get(name); value != nil {
			return value
		}
	}
	return nil
}

func deref(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// ownFields lists a struct's fields, less the `when` structs that are not for this kind.
func ownFields(t reflect.Type, kind string) []field {
	var fields []field
	named := false
	for sf := range t.Fields() {
		f := fieldOf(sf)
		named = named || slices.Contains(f.list("when"), kind)
		fields = append(fields, f)
	}
	return slices.DeleteFunc(fields, func(f field) bool {
		when := f.list("when")
		other := !named && kind != "" && slices.Contains(when, "*")
		return when != nil && !slices.Contains(when, kind) && !other
	})
}

// shape is the keys of a struct of one kind, those of its inline structs included.
type shape struct {
	fields  []field
	ignored []string
	rest    bool // an inline map takes any other key
	kinds   []string
}

func shapeOf(t reflect.Type, kind string) shape {
	var s shape
	for sf := range t.Fields() {
		s.kinds = append(s.kinds, fieldOf(sf).list("when")...)
	}
	for _, f := range ownFields(t, kind) {
		s.ignored = append(s.ignored, f.list("ignored")...)
		switch {
		case f.inline && f.Type.Kind() == reflect.Map:
			s.rest = true
		case f.inline:
			inner := shapeOf(deref(f.Type), kind)
			s.fields, s.ignored = append(s.fields, inner.fields...), append(s.ignored, inner.ignored...)
			s.rest, s.kinds = s.rest || inner.rest, append(s.kinds, inner.kinds...)
		case f.name != "":
			s.fields = append(s.fields, f)
		}
	}
	return s
}

// kindOf returns the `type` that selects the inline structs of a mapping.
func kindOf(t reflect.Type, n *Node) string {
	f, _ := shapeOf(t, "").field("type")
	if kind := f.in(n).Scalar(); kind != "" {
		return kind
	}
	return f.Tag.Get("default")
}

func (s shape) find(match func(field) bool) (field, bool) {
	if i := slices.IndexFunc(s.fields, match); i >= 0 {
		return s.fields[i], true
	}
	return field{name: "\x00"}, false
}

func (s shape) field(key string) (field, bool) {
	return s.find(func(f field) bool { return slices.Contains(f.names(), key) })
}

func (s shape) short() (field, bool) { return s.find(func(f field) bool { return f.is("short") }) }

func (s shape) keys() []string {
	keys := make([]string, len(s.fields))
	for i, f := range s.fields {
		keys[i] = f.name
	}
	return keys
}

// keyField returns the field that the keys of a mapping set.
func keyField(t reflect.Type) (field, bool) {
	if t.Kind() != reflect.Struct {
		return field{}, false
	}
	for _, f := range ownFields(t, "") {
		if f.is("key") {
			return f, true
		}
		if f.inline && f.Type.Kind() == reflect.Struct {
			if inner, ok := keyField(f.Type); ok {
				inner.Index = slices.Concat(f.Index, inner.Index)
				return inner, true
			}
		}
	}
	return field{}, false
}

// Walk visits every T in a decoded value, such as a Project.
func Walk[T any](root any, visit func(*T)) { walk(reflect.ValueOf(root), visit) }

func walk[T any](v reflect.Value, visit func(*T)) {
	if v.CanAddr() && v.Type() == reflect.TypeFor[T]() {
		visit(v.Addr().Interface().(*T))
	}
	switch v.Kind() {
	case reflect.Pointer:
		walk(v.Elem(), visit)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			walk(item, visit)
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() && f.Tag.Get("yaml") != "-" {
				walk(value, visit)
			}
		}
	}
}
