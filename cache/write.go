package cache

import (
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/schema"
)

const randomID = "left(to_base64(uuid()::BLOB), 14)"

// columns lists those of the definition that its files have.
func (sh *shape) columns() []schema.Column {
	h := sh.write.History
	return slices.DeleteFunc(slices.Clone(sh.def.Columns), func(c schema.Column) bool {
		return h != nil && (c.Name == h.ValidFrom || c.Name == h.ValidTo)
	})
}

// needsIDs reports whether every row gets a new id.
func (sh *shape) needsIDs() bool {
	_, passed := sh.from[schema.ID]
	return !passed && (sh.write.History == nil || sh.write.History.RowVersion != schema.ID)
}

// query spells the result's rows with the definition's names and types, but for new ids.
func (sh *shape) query(loadID string, severalLoads bool) string {
	columns := slices.DeleteFunc(sh.columns(), func(c schema.Column) bool { return c.Name == schema.ID && sh.needsIDs() })
	query := "SELECT " + duck.List(columns, func(c schema.Column) string { return sh.value(c, loadID) + " AS " + duck.Ident(c.Name) })
	if from, ok := sh.from[schema.LoadID]; ok && severalLoads && sh.write.Disposition.Merges() && !sh.result.Ordered {
		// Of two rows with one key the later wins, and a step need not keep the order of loads.
		return query + " FROM (SELECT *, row_number() OVER () AS _silt_row FROM " + sh.rows() + ") AS step ORDER BY step." + duck.Ident(from.Name) + ", _silt_row"
	}
	return query + " FROM " + sh.rows() + " AS step"
}

func (sh *shape) value(c schema.Column, loadID string) string {
	from := sh.from[c.Name]
	source := duck.Ident("step", from.Name)
	switch h := sh.write.History; {
	case c.Name == schema.LoadID:
		return duck.Literal(loadID)
	case c.Name == schema.ID && h != nil && h.RowVersion == schema.ID:
		return sh.rowHash()
	case c.Name == schema.ID: // child tables refer to it
		return "coalesce(" + source + "::VARCHAR, " + randomID + ")"
	}
	value := "CAST(" + source + " AS " + duck.Type(c) + ")"
	if sh.converts(c) {
		problem := fmt.Sprintf("column %s is stored as %s, which cannot hold the %s ", c.Name, c.TypeName(), from.Type)
		advice := "; state its data_type under the output's columns, or run with --full-refresh"
		if c.TypeIsOwners() {
			advice = "; cast it in the step, or alter the column in the database"
		}
		value = fmt.Sprintf("CASE WHEN TRY_CAST(TRY_CAST(%[1]s AS %[2]s) AS %[3]s) IS DISTINCT FROM %[1]s THEN error(%[4]s || %[1]s::VARCHAR || %[5]s) ELSE %[6]s END",
			source, duck.Type(c), from.Type, duck.Literal(problem), duck.Literal(advice), value)
	}
	if sh.required(c) {
		value = "coalesce(" + value + ", error(" + duck.Literal("column "+c.Name+" needs a value in every row; give it one in the step, as with coalesce()") + "))"
	}
	return value
}

// converts reports whether the stored column has another type than the result's, by no choice of the user.
func (sh *shape) converts(c schema.Column) bool {
	from := sh.from[c.Name]
	for _, hint := range sh.config.Columns {
		if hint.DataType != "" && (hint.Name == from.Name || hint.Name == c.Name) {
			return false
		}
	}
	return !duck.Column(c.Name, from.Type).SameType(c)
}

func (sh *shape) required(c schema.Column) bool {
	return c.NotNull || sh.write.Disposition.Merges() && slices.Contains(sh.write.PrimaryKey, c.Name)
}

// rowHash is the same for equal rows, whatever the order of their columns and whichever are NULL.
func (sh *shape) rowHash() string {
	var parts []string
	for _, c := range sh.columns() {
		if !strings.HasPrefix(c.Name, "_dlt_") {
			text := "CAST(" + duck.Ident("step", sh.from[c.Name].Name) + " AS " + duck.Type(c) + ")::VARCHAR"
			parts = append(parts, duck.Literal(c.Name+":")+" || strlen("+text+") || ':' || "+text)
		}
	}
	slices.Sort(parts)
	return "left(to_base64(unhex(md5(concat('', " + strings.Join(parts, ", ") + ")))), 14)"
}
