// Package sqldb keeps a dataset in one schema of a SQL database. It is all that
// the DuckDB and Postgres destinations have in common.
package sqldb

import (
	"context"
	"database/sql"

	"silt/internal/destination"
	"silt/internal/load"
	"silt/internal/schema"
)

// Dialect is what differs between databases.
type Dialect interface {
	// Name spells a table of the dataset, or with "" its schema.
	Name(table string) string
	// CreateSchema makes the schema unless it exists.
	CreateSchema(ctx context.Context) error
	// Storage returns, for a table that is being made, what follows the type of some columns.
	Storage(t *load.Table) map[string]string
	// Type spells a column's type, and Column reads such a spelling.
	Type(schema.Column) string
	Column(name, spelled string) schema.Column
	// Columns returns a query for the table name, column name, type and
	// nullability of each column of the dataset's tables, in order.
	Columns(ctx context.Context) (string, error)
	// Append adds a table's incoming rows to it.
	Append(ctx context.Context, t *load.Table) error
	// Incoming is that of merge.Target.
	Incoming(ctx context.Context, t *load.Table) (string, error)
	// AllowRepeatedIDs lifts what Finish may have imposed before a table kept history.
	AllowRepeatedIDs(ctx context.Context, t *load.Table) error
	// Finish is called for each table once its rows are written.
	Finish(ctx context.Context, t *load.Table) error
}

// Session is a connection on which the caller has begun a transaction.
type Session struct {
	Conn       *sql.Conn
	Dialect    Dialect
	Properties destination.Properties
}

// Exec runs a statement.
func (s Session) Exec(ctx context.Context, statement string) error {
	_, err := s.Conn.ExecContext(ctx, statement)
	return err
}

// Count runs a query that gives one integer.
func (s Session) Count(ctx context.Context, query string) (count int64, err error) {
	err = s.Conn.QueryRowContext(ctx, query).Scan(&count)
	return count, err
}
