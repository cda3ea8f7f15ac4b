package destination

import (
	"silt/internal/duck"
	"silt/internal/schema"
)

// Filter returns a SELECT of the rows of a table whose root row meets a
// condition, in SQL that DuckDB and Postgres both accept. relation gives each
// table in a form fit to follow FROM.
func Filter(tables schema.Tables, table, condition string, relation func(table string) (string, error)) (string, error) {
	from, err := relation(table)
	if err != nil {
		return "", err
	}
	query := "SELECT * FROM " + from + " AS t"
	def := tables[table]
	if condition == "" {
		return query, nil
	}
	if def == nil || tables[def.Parent] == nil {
		return query + " WHERE " + condition, nil
	}
	parents, err := Filter(tables, def.Parent, condition, relation)
	return query + " WHERE " + schema.ParentID + " IN (SELECT " + schema.ID + " FROM (" + parents + ") AS parent)", err
}

// OfLoads is the condition that a root row belongs to one of these loads.
func OfLoads(loads []string) string {
	if len(loads) == 0 {
		return "false"
	}
	return schema.LoadID + " IN (" + duck.List(loads, duck.Literal) + ")"
}
