package sqldb

import (
	"context"
	"slices"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/schema"
)

// loadIDColumn orders ids as bytes, whatever the database's collation. Postgres has an index on it.
const loadIDColumn = `load_id COLLATE "C"`

// completed is the FROM and WHERE clauses of a query for the completed loads.
func (c *Catalog) completed() string { return c.Dialect.Name(schema.LoadsTable) + " WHERE status = 0" }

// IsComplete is the condition that a column holds the id of a completed load.
func (c *Catalog) IsComplete(column string) string {
	return "EXISTS (SELECT 1 FROM " + c.completed() + " AND " + loadIDColumn + " = " + column + ")"
}

// Loads implements destination.History.
func (c *Catalog) Loads(ctx context.Context, after string) (loads []destination.Load, err error) {
	if !c.Has(schema.LoadsTable) {
		return nil, nil
	}
	var l destination.Load
	query := "SELECT load_id, coalesce(schema_name, ''), inserted_at, coalesce(schema_version_hash, '') FROM " + c.completed() +
		" AND " + loadIDColumn + " > " + duck.Literal(after) + " ORDER BY " + loadIDColumn
	err = duck.Each(ctx, c.Conn, query, []any{&l.ID, &l.SchemaName, &l.InsertedAt, &l.SchemaHash}, func() error {
		l.InsertedAt = l.InsertedAt.UTC()
		loads = append(loads, l)
		return nil
	})
	return loads, err
}

// CountLoads implements destination.History.
func (c *Catalog) CountLoads(ctx context.Context) (int64, error) {
	if !c.Has(schema.LoadsTable) {
		return 0, nil
	}
	return c.Count(ctx, "SELECT count(*) FROM "+c.completed())
}

// Unfinished implements destination.History.
func (c *Catalog) Unfinished(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 || !c.Has(schema.LoadsTable) {
		return ids, nil
	}
	query := "SELECT load_id FROM " + c.completed()
	// Past this many ids, reading every load is quicker than parsing the list.
	const longList = 1000
	if len(ids) <= longList {
		query += " AND " + loadIDColumn + " IN (" + duck.List(ids, duck.Literal) + ")"
	}
	found := map[string]bool{}
	var id string
	err := duck.Each(ctx, c.Conn, query, []any{&id}, func() error {
		found[id] = true
		return nil
	})
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] }), err
}
