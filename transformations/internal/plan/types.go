package plan

import (
	"regexp"
	"slices"
	"strings"

	"silt/internal/duck"
)

// Storable reports whether every destination gives back the values of a DuckDB type as they were.
func Storable(duckType string) bool {
	name, _, _ := strings.Cut(duckType, "(")
	others := []string{"VARCHAR", "BOOLEAN", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "UUID", "BLOB"}
	return isExactNumber(duckType) || slices.Contains(others, name) && name == duckType
}

func isExactNumber(duckType string) bool {
	integers := []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"}
	return slices.Contains(integers, duckType) || strings.HasPrefix(duckType, "DECIMAL(") && strings.HasSuffix(duckType, ")")
}

func allStorable(columns []duck.Described) bool {
	return !slices.ContainsFunc(columns, func(c duck.Described) bool { return !Storable(c.Type) })
}

// CheckTypes fails if an intermediate result would not keep its types when it is computed by itself or stored.
func (b *Builder) CheckTypes(root Operator) error {
	for _, op := range Walk(root) {
		_, isUnion := op.(*Union)
		for _, source := range op.Reads() {
			// A union spells a plain NULL anew, so that it takes the other branches' type.
			if u := b.untyped[source]; len(u.places) > 0 && (u.nested || !isUnion) {
				return Hazard{u.step, Untyped}
			}
		}
		if keyed, ok := op.(*Keyed); ok && op != root && !allStorable(b.columns[op]) {
			return Hazard{keyed.Keys.Step, Unstorable}
		}
	}
	return nil
}

// untyped lists the columns of an operator that take their type from whatever they meet, as a bare NULL does.
type untyped struct {
	step   string
	places []int
	nested bool // some such NULL is within a list or a struct
}

var integer = regexp.MustCompile(`\bINTEGER\b`)

// findUntyped looks at the query of an operator. DuckDB describes such a column
// as an integer, but in a union it gives way to a boolean, which no integer does.
func (b *Builder) findUntyped(s scope, op Operator, query string) error {
	columns := b.columns[op]
	probe := slices.Clone(columns)
	for i := range probe {
		probe[i].Type = integer.ReplaceAllString(probe[i].Type, "BOOLEAN")
	}
	if slices.Equal(probe, columns) {
		return nil
	}
	united, err := b.Binder.Describe("(" + query + ") UNION ALL (" + duck.NoRows(probe) + ")")
	found := untyped{step: s.step}
	for i, c := range united {
		if c.Type != columns[i].Type {
			found.places, found.nested = append(found.places, i), found.nested || c.Type != "BOOLEAN"
		}
	}
	b.untyped[op] = found
	return err
}

// asBranch spells an operator's rows for a union, with a bare NULL in each column that has no type.
func (b *Builder) asBranch(op Operator) Template {
	places, columns := b.untyped[op].places, b.columns[op]
	if len(places) == 0 {
		return Template(placeholder(0))
	}
	names, items := Numbered("c", len(columns)), make([]string, len(columns))
	for i, c := range columns {
		if items[i] = names[i]; slices.Contains(places, i) {
			items[i] = "NULL"
		}
		items[i] += " AS " + duck.Ident(c.Name)
	}
	return Template("(SELECT " + strings.Join(items, ", ") + " FROM " + placeholder(0) + " AS branch(" + duck.Idents(names) + "))")
}
