package duck

import (
	"context"
	"database/sql"
)

// Querier is a database, or one connection to it.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each scans every row of a query into the same places, and then calls visit.
func Each(ctx context.Context, on Querier, query string, into []any, visit func() error) error {
	rows, err := on.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Texts returns the rows of a query that has one column.
func Texts(ctx context.Context, on Querier, query string) (texts []string, err error) {
	var text string
	err = Each(ctx, on, query, []any{&text}, func() error {
		texts = append(texts, text)
		return nil
	})
	return texts, err
}

// Described is a column of a query's result.
type Described struct{ Name, Type string }

// Describe returns the columns of a query without running it.
func (db *DB) Describe(ctx context.Context, query string) (columns []Described, err error) {
	var c Described
	err = Each(ctx, db, "SELECT column_name, column_type FROM (DESCRIBE "+query+"\n)", []any{&c.Name, &c.Type}, func() error {
		columns = append(columns, c)
		return nil
	})
	return columns, err
}

// NoRows spells a query that has some columns and no rows.
func NoRows(columns []Described) string {
	return "SELECT " + List(columns, func(c Described) string { return "NULL::" + c.Type + " AS " + Ident(c.Name) }) + " LIMIT 0"
}
