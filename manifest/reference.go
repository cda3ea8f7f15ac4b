package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Reference returns a Markdown table of keys for each kind of mapping, from the tags that decoding reads.
func Reference() string {
	r := referenceWriter{queue: []reflect.Type{reflect.TypeFor[Project]()}}
	for i := 0; i < len(r.queue); i++ {
		fmt.Fprintf(&r.text, "\n## %s\n\n| Key | Value | Meaning |\n|---|---|---|\n", r.queue[i].Name())
		r.rows(r.queue[i])
	}
	return r.text.String()
}

type referenceWriter struct {
	text  strings.Builder
	queue []reflect.Type
}

func (r *referenceWriter) rows(t reflect.Type) {
	for sf := range t.Fields() {
		f := fieldOf(sf)
		switch when := strings.Join(f.list("when"), "`, `"); {
		case f.list("ignored") != nil:
			r.row("`"+strings.Join(f.list("ignored"), "`, `")+"`", "", "Accepted from dlt; no effect.")
		case f.inline && f.Type.Kind() == reflect.Map:
			r.row("any other", "", f.description())
		case when == "*":
			r.row("the keys of", r.value(f.Type), "For any other `type`.")
		case when != "":
			r.row("the keys of", r.value(f.Type), "For `type` `"+when+"`.")
		case f.inline:
			r.row("the keys of", r.value(f.Type), "")
		case f.name != "":
			r.field(f)
		}
	}
}

func (r *referenceWriter) field(f field) {
	value, meaning := r.value(f.Type), f.description()
	if choices := f.list("enum"); choices != nil {
		value = "`" + strings.Join(choices, "`, `") + "`"
	}
	if f.is("required") {
		meaning += " Required."
	}
	if f.is("short") {
		meaning += " May stand in place of the mapping."
	}
	r.row("`"+strings.Join(f.names(), "`, `")+"`", value, strings.NewReplacer("<", `\<`, "*", `\*`, "|", `\|`).Replace(meaning))
}

func (r *referenceWriter) row(key, value, meaning string) {
	fmt.Fprintf(&r.text, "| %s | %s | %s |\n", key, value, meaning)
}

func (r *referenceWriter) value(t reflect.Type) string {
	switch t = deref(t); t.Kind() {
	case reflect.Struct:
		if !slices.Contains(r.queue, t) {
			r.queue = append(r.queue, t)
		}
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	case reflect.Slice:
		if _, keyed := keyField(deref(t.Elem())); keyed {
			return r.value(t.Elem()) + " by name"
		}
		return "list of " + r.value(t.Elem())
	case reflect.Map:
		return "mapping"
	case reflect.Interface:
		return "any"
	case reflect.Bool:
		return "`true`, `false`"
	}
	if name, ok := map[string]string{"string": "text", "Secret": "secret", "Bytes": "size"}[t.Name()]; ok {
		return name
	}
	return "number"
}
