// Package sqldb keeps a dataset in one schema of a SQL database. It is all that
// the DuckDB and Postgres destinations have in common.
package sqldb

import (
	"context"
	"database/sql"
	"fmt"

	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
)

// Dialect is what differs between databases.
type Dialect interface {
	Speller
	Inspector
	Definer
	Loader
}

// Speller writes names and types in a database's SQL.
type Speller interface {
	// Name spells a table of the dataset, or with "" its schema.
	Name(table string) string
	// Type spells a column's type, and Column reads such a spelling.
	Type(schema.Column) string
	Column(name, spelled string) schema.Column
	// Storage returns, for a table that is being made, what follows the type of some columns.
	Storage(t *load.Table) map[string]string
}

// Inspector reads a database's own catalog.
type Inspector interface {
	// Columns returns a query with a row for each column of the dataset's tables, in order:
	// the table, the column, its type, whether it may be NULL, and whether it has a default.
	Columns(ctx context.Context) (string, error)
	// Customized returns a query for the tables that their owners have added something to.
	Customized() string
	// Owns reports whether the session may do anything with a table, or with "" may create one.
	Owns(ctx context.Context, table string) (bool, error)
}

// Definer looks after tables whose definitions change.
type Definer interface {
	// CreateSchema makes the schema unless it exists.
	CreateSchema(ctx context.Context) error
	// Created is called after a table has been made.
	Created(ctx context.Context, table string) error
	// BeforeAltering is called before a table is altered or dropped, with the columns that it is to lose.
	BeforeAltering(ctx context.Context, table string, dropped []string) error
	// BeforeRemoving is called before rows of a table are deleted or updated. The commit looks after the tables of its family too.
	BeforeRemoving(ctx context.Context, table string, family []string) error
	// Empty deletes all rows of such a table.
	Empty(ctx context.Context, table string, family []string) error
	// AllowRepeatedIDs lifts what Finish may have imposed on _dlt_id.
	AllowRepeatedIDs(ctx context.Context, t *load.Table) error
}

// Loader brings a package's rows into the database. It casts the columns that have the hint StoredAs.
type Loader interface {
	// Append adds a table's incoming rows to it.
	Append(ctx context.Context, t *load.Table) error
	// Incoming is that of merge.Target.
	Incoming(ctx context.Context, t *load.Table) (string, error)
	// Finish is called for each table once its rows are written.
	Finish(ctx context.Context, t *load.Table) error
}

// StoredAs is a hint that is never stored. It spells a column's type in the
// database, where that is not the type which the load's files have.
const StoredAs = "stored as"

// CannotHold is the error for a value that its column's type in the database would change.
func CannotHold(column, stored, value string) error {
	return fault.WithHint(fmt.Errorf("column %s is %s in the database, which cannot hold %.100s", column, stored, value),
		"silt keeps a type that the table's owner has set. Cast the value to it yourself, or alter the column to a type that holds it.")
}

// Session is a connection on which the caller has begun a transaction.
type Session struct {
	Conn       *sql.Conn
	Dialect    Dialect
	Properties destination.Properties
	// Shared says that others may read during a commit. A table that is made
	// anew with the same columns is then emptied, since they would find a new one empty.
	Shared bool
}

// Exec runs a statement.
func (s Session) Exec(ctx context.Context, statement string) error {
	_, err := s.Conn.ExecContext(ctx, statement)
	return err
}

// change runs a statement and returns the number of rows that it wrote or deleted.
func (s Session) change(ctx context.Context, statement string) (int64, error) {
	result, err := s.Conn.ExecContext(ctx, statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Count runs a query that gives one integer.
func (s Session) Count(ctx context.Context, query string) (count int64, err error) {
	err = s.Conn.QueryRowContext(ctx, query).Scan(&count)
	return count, err
}
