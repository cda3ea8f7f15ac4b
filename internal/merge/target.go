// Package merge applies delete-insert, upsert, scd2 and deletes to a family of tables.
// It is written once, in SQL that DuckDB and Postgres both accept.
package merge

import (
	"context"

	"silt/internal/load"
)

// Order is the column of Incoming that grows with a row's place in the load.
const Order = "_silt_order"

// Target is a family's tables within one commit. Each has the columns of its
// Def, even one that this load creates or widens.
//
// Apply reads all that it needs of the stored rows before it changes any, and
// deletes before it inserts. So a Target may make each change at once or
// gather them all. A row that is both updated and deleted is deleted.
type Target interface {
	// Exec runs a statement that makes or drops a temporary table.
	Exec(ctx context.Context, sql string) error
	// Count runs a query that gives one integer.
	Count(ctx context.Context, sql string) (int64, error)
	// Incoming returns a relation, fit to follow FROM and take an alias, of
	// the load's rows with their Order. It is asked only of a table with files.
	Incoming(ctx context.Context, t *load.Table) (string, error)
	// Stored returns such a relation of the stored rows. With a match, it may
	// leave out rows that do not meet it.
	Stored(ctx context.Context, t *load.Table, near *Match) (string, error)
	// Delete removes the stored rows that meet the match.
	Delete(ctx context.Context, t *load.Table, m Match) error
	// Update gives the stored rows that meet the match the value that their
	// row of m.Keys, of which there is only one, has in the column.
	Update(ctx context.Context, t *load.Table, m Match, column string) error
	// Insert adds the rows of a SELECT, which has Def's columns in order. With
	// query "", it adds every incoming row as it is.
	Insert(ctx context.Context, t *load.Table, query string) error
}

// Match picks the rows whose Columns equal those of some row of Keys.
type Match struct {
	Columns []string
	Keys    string // the quoted name of a temporary table
	// Where, if not empty, is a further condition on the stored row, whose alias is Row.
	Where string
}

// Row is the alias of the stored row in a Match's conditions.
const Row = "stored"
