package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// decoder fills tagged structs from a tree, and notes every mistake on its way.
type decoder struct {
	project  *Project
	problems Problems
	ignored  Problems // keys that have no effect
	checks   []func()
}

func (d *decoder) malformed(pos Pos, path, format string, args ...any) {
	d.problems = append(d.problems, Problem{Pos: pos, Path: path, Message: fmt.Sprintf(format, args...), Class: Malformed})
}

func (d *decoder) expected(n *Node, path, what string) {
	d.malformed(n.Pos, path, "expected %s, found %s", what, n.Kind)
}

func join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}

func (d *decoder) value(v reflect.Value, n *Node, path string) {
	if n.IsNull() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem(), n, path)
	case reflect.Interface:
		v.Set(reflect.ValueOf(n.Value()))
	case reflect.Struct:
		d.object(v, n, path)
	case reflect.Slice:
		d.slice(v, n, path)
	case reflect.Map:
		if n.Kind != Mapping {
			d.expected(n, path, "a mapping")
			return
		}
		d.entries(v, n.Children, path)
	default:
		d.scalar(v, n, path)
	}
}

func (d *decoder) entries(v reflect.Value, entries []*Node, path string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range entries {
		item := reflect.New(v.Type().Elem()).Elem()
		d.value(item, entry, join(path, entry.Key))
		v.SetMapIndex(reflect.ValueOf(entry.Key).Convert(v.Type().Key()), item)
	}
}

func (d *decoder) slice(v reflect.Value, n *Node, path string) {
	key, keyed := keyField(deref(v.Type().Elem()))
	items := n.Items()
	if n.Kind == Mapping && !keyed {
		d.expected(n, path, "a list")
		return
	} else if n.Kind == Mapping {
		items = n.Children
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	seen := map[string]bool{}
	for i, item := range items {
		target, itemPath := v.Index(i), fmt.Sprintf("%s[%d]", path, i)
		if target.Kind() == reflect.Pointer {
			target.Set(reflect.New(target.Type().Elem()))
			target = target.Elem()
		}
		switch {
		case n.Kind == Mapping:
			d.named(target, key, item.Key, item, join(path, item.Key))
		case item.IsNull() && target.Kind() != reflect.Interface:
			d.malformed(item.Pos, itemPath, "the item is empty")
		case keyed && item.IsScalar():
			d.named(target, key, item.Text, &Node{Pos: item.Pos, KeyPos: item.Pos}, itemPath)
		case keyed && key.name == "":
			item = item.Clone()
			name := item.Remove("name").Scalar()
			if name == "" {
				d.malformed(item.Pos, itemPath, `"name" is required`)
			}
			d.named(target, key, name, item, itemPath)
		default:
			d.value(target, item, itemPath)
		}
		if keyed {
			name := target.FieldByIndex(key.Index).String()
			if seen[name] && name != "" {
				d.malformed(item.Pos, itemPath, "%q is listed twice", name)
			}
			seen[name] = true
		}
	}
}

// named decodes a struct whose key is given from outside its mapping.
func (d *decoder) named(v reflect.Value, key field, name string, n *Node, path string) {
	v.FieldByIndex(key.Index).SetString(name)
	d.object(v, n, path)
}

func (d *decoder) object(v reflect.Value, n *Node, path string) {
	if n.Kind != Mapping && n.Kind != Null {
		short, ok := shapeOf(v.Type(), "").short()
		if !ok {
			d.expected(n, path, "a mapping")
			return
		}
		value := *n
		wrapped := &Node{Pos: n.Pos, KeyPos: n.KeyPos}
		wrapped.Set(short.name, &value)
		defer func(original *Node) { original.Secret = value.Secret }(n)
		n = wrapped
	}
	kind := kindOf(v.Type(), n)
	s := shapeOf(v.Type(), kind)
	if !d.knownKind(s, kind, n, path) {
		return
	}
	d.fill(v, n, path, kind, d.otherKeys(s, n, path))
}

// knownKind reports a `type` that selects nothing, since then no other key can be judged.
func (d *decoder) knownKind(s shape, kind string, n *Node, path string) bool {
	typeField, _ := s.field("type")
	kinds := slices.DeleteFunc(slices.Concat(typeField.list("enum"), s.kinds), func(k string) bool { return k == "*" })
	switch {
	case len(kinds) == 0 || typeField.in(n) != nil && typeField.in(n).Unset && len(s.kinds) == 0:
		return true
	case kind == "" && typeField.is("required"):
		d.problems = append(d.problems, Problem{Pos: n.place(), Path: path, Message: `"type" is required`, Hint: typeField.Tag.Get("doc")})
	case kind == "" || slices.Contains(kinds, kind) || typeField.in(n) == nil:
		return true
	case slices.Contains(s.kinds, "*") && (strings.ContainsAny(kind, "./") || nearest(kind, kinds) == ""):
		return true
	default:
		d.unknownValue(typeField.in(n), join(path, "type"), slices.Compact(slices.Sorted(slices.Values(kinds))))
	}
	return false
}

// otherKeys returns the entries that are for an inline map, and reports those that are for nothing.
func (d *decoder) otherKeys(s shape, n *Node, path string) (rest []*Node) {
	for _, entry := range n.Entries() {
		switch _, known := s.field(entry.Key); {
		case known:
		case slices.Contains(s.ignored, entry.Key):
			d.ignored = append(d.ignored, Problem{Pos: entry.KeyPos, Path: join(path, entry.Key), Message: "has no effect in silt"})
		case s.rest:
			rest = append(rest, entry)
		case hidesSecret(entry.Key):
			d.malformed(entry.KeyPos, path, "a key needs a colon and a space before its value")
		default:
			d.malformed(entry.KeyPos, path, "unknown key %q%s", entry.Key, Suggest(entry.Key, s.keys()))
			if nearest(entry.Key, s.keys()) == "" {
				d.problems[len(d.problems)-1].Hint = "The keys here are " + strings.Join(s.keys(), ", ") + "."
			}
		}
	}
	return rest
}

// place is where a mapping is named, or else where it starts.
func (n *Node) place() Pos {
	if n.KeyPos != (Pos{}) {
		return n.KeyPos
	}
	return n.Pos
}

func (d *decoder) fill(v reflect.Value, n *Node, path, kind string, rest []*Node) {
	c := &Checker{Project: d.project, decoder: d, node: n, path: path}
	for _, f := range ownFields(v.Type(), kind) {
		target := v.FieldByIndex(f.Index)
		switch {
		case f.Type == reflect.TypeFor[Pos]() && f.IsExported():
			target.Set(reflect.ValueOf(n.place()))
		case f.inline && f.Type.Kind() == reflect.Map:
			d.entries(target, rest, path)
		case f.inline && f.Type.Kind() == reflect.Pointer:
			target.Set(reflect.New(f.Type.Elem()))
			d.fill(target.Elem(), n, path, kind, rest)
		case f.inline:
			d.fill(target, n, path, kind, rest)
		case f.name != "":
			d.field(c, f, target)
		}
	}
	if checked, ok := v.Addr().Interface().(interface{ Check(*Checker) }); ok {
		d.checks = append(d.checks, func() { checked.Check(c) })
	}
}

func (d *decoder) field(c *Checker, f field, target reflect.Value) {
	value, path := f.in(c.node), join(c.path, f.name)
	if f.is("short") && value != nil && value.Pos == c.node.Pos { // the user did not write this key
		path = c.path
	}
	d.enum(value, path, f.list("enum"))
	// An explicit null turns off a default where "none" has a meaning.
	nullable := f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.String && f.list("enum") == nil
	if value == nil || value.IsNull() && !nullable {
		d.applyDefault(f, target)
	}
	d.value(target, value, path)
	blank := value.IsNull() || value.Kind == Text && value.Text == ""
	if f.is("required") && blank && target.IsZero() {
		c.Missing(f.name)
	}
	if f.is("path") && target.String() != "" {
		target.SetString(c.Abs(target.String()))
	}
}

// enum checks values against their choices. Choices in capitals may be written in any case.
func (d *decoder) enum(value *Node, path string, choices []string) {
	for _, item := range value.Items() {
		switch upper := strings.ToUpper(item.Text); {
		case choices == nil || !item.IsScalar() || item.Unset || slices.Contains(choices, item.Text):
		case slices.Contains(choices, upper):
			item.Text = upper
		default:
			d.unknownValue(item, path, choices)
		}
	}
}

func (d *decoder) applyDefault(f field, target reflect.Value) {
	if text, ok := f.Tag.Lookup("default"); ok {
		d.value(target, &Node{Kind: Text, Text: text}, f.name)
	} else if f.Type.Kind() == reflect.Struct && (f.name != "" || f.inline) {
		for _, inner := range ownFields(f.Type, kindOf(f.Type, nil)) {
			d.applyDefault(inner, target.FieldByIndex(inner.Index))
		}
	}
}

func (d *decoder) unknownValue(n *Node, path string, choices []string) {
	if suggestion := Suggest(n.Text, choices); suggestion != "" {
		d.malformed(n.Pos, path, "unknown value %q%s", n.Text, suggestion)
	} else {
		d.malformed(n.Pos, path, "unknown value %q; use one of %s", n.Text, strings.Join(choices, ", "))
	}
}
