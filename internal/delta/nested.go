package delta

import (
	"cmp"
	"fmt"
	"strings"

	"silt/internal/duck"
)

// RequiredMember returns the path of a NOT NULL field of a struct within the field, or "".
func (f Field) RequiredMember() string {
	nested := f.nested()
	for _, member := range nested.Fields {
		if member.Name = f.Name + "." + member.Name; !member.Nullable {
			return member.Name
		}
		if path := member.RequiredMember(); path != "" {
			return path
		}
	}
	if nested.Type == "array" || nested.Type == "map" {
		inner := func(t []byte) string { return Field{Name: f.Name, Type: t}.RequiredMember() }
		return cmp.Or(inner(nested.Element), inner(nested.Key), inner(nested.Value))
	}
	return ""
}

// HasForbiddenNull is a condition for DuckDB that a value of the field holds NULL
// in a list or map that allows none. It is "" if the field has no such list or map.
func (f Field) HasForbiddenNull(value string) string {
	nested := f.nested()
	if nested.Type == "" {
		return ""
	}
	var conditions []string
	for _, member := range nested.Fields {
		if condition := member.HasForbiddenNull("struct_extract(" + value + ", " + duck.Literal(member.Name) + ")"); condition != "" {
			conditions = append(conditions, condition)
		}
	}
	items := func(list string, t []byte, nullable *bool) {
		const item = "_silt_item"
		condition := Field{Type: t}.HasForbiddenNull(item)
		if nullable != nil && !*nullable {
			condition = item + " IS NULL OR " + cmp.Or(condition, "false")
		}
		if condition != "" {
			conditions = append(conditions, fmt.Sprintf("len(list_filter(%s, lambda %s: %s)) > 0", list, item, condition))
		}
	}
	items(value, nested.Element, nested.NullElements)
	items("map_values("+value+")", nested.Value, nested.NullValues)
	return strings.Join(conditions, " OR ")
}
