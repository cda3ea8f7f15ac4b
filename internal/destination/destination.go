// Package destination is the contract between a dataset and what stores it.
// Each kind of destination is a child package.
package destination

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"time"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// Destination is one dataset on one kind of storage. Opening it creates nothing.
type Destination interface {
	// Head returns what a run of a pipeline starts from. A dataset that does
	// not exist has an empty head.
	Head(ctx context.Context, pipeline string) (*Head, error)
	// Commit makes all of pkg visible or none. Repeating a load changes
	// nothing. It fails with ErrConflict if the package was made from a head
	// that no longer holds.
	Commit(ctx context.Context, pkg *load.Package) error
	// Snapshot opens the dataset as it is now, for reading through db. Its
	// head has the state of the given pipeline, which may be "".
	Snapshot(ctx context.Context, db *duck.DB, pipeline string) (Snapshot, error)
	// Drop deletes the dataset's tables, loads and states, and nothing that silt
	// or dlt did not write. It is a commit, and the commit log stays.
	Drop(ctx context.Context) error
	// Optimize joins small files and deletes what nothing needs any more. No row
	// changes. tracked tells the root tables whose changes have a reader.
	Optimize(ctx context.Context, options OptimizeOptions, tracked func(root string) bool) ([]Optimized, error)
	// Properties are the facts in which kinds differ.
	Properties() Properties
	Close() error
}

// ErrConflict means that another run got there first. Start again from a new Head.
var ErrConflict = errors.New("another run changed the dataset")

// Properties describe a dataset's storage.
type Properties struct {
	DltType       string // dlt's name for the kind: duckdb, postgres or filesystem
	Location      string // for users; it holds no secret
	MaxIdentifier int    // in bytes; 0 is no limit
	TableFormat   string // "delta", or ""
	StrictText    bool   // text and JSON hold no NUL, and text no more than its precision
}

// Snapshot is a dataset at one moment. Later commits do not show in it.
type Snapshot interface {
	Head() *Head
	History
	// Scan makes a data table, _dlt_version or _dlt_pipeline_state readable.
	// With loads, which must be complete, only their rows are wanted, and only
	// the files that may hold them are fetched; nil is every load.
	Scan(ctx context.Context, table string, loads []string) (Scan, error)
	// Stat measures a table without reading its rows where that is possible.
	Stat(ctx context.Context, table string) (Stat, error)
	Close() error
}

// Sampler is a Snapshot that can give a table's first rows for less than a Scan costs.
type Sampler interface {
	Sample(ctx context.Context, table string, rows int) (sql string, err error)
}

// Revocable is a Snapshot whose files a later commit may delete.
type Revocable interface {
	// Revoked returns ErrConflict if that has happened to a table that was read.
	Revoked(ctx context.Context) error
}

// Scan is a table as DuckDB can read it.
type Scan struct {
	// SQL is a SELECT with the table's columns, in order and with their types.
	SQL string
	// Exact says that it gives no row of a load that was not asked for or is
	// not complete. Otherwise the caller filters.
	Exact bool
}

// Stat is the size of a table. Bytes and Files are 0 where they do not apply.
type Stat struct {
	Rows, Bytes int64
	Files       int
}

// Load is a row of _dlt_loads.
type Load struct {
	ID         string    `json:"load_id"`
	SchemaName string    `json:"schema_name"`
	Status     int64     `json:"status"`
	InsertedAt time.Time `json:"inserted_at"`
	SchemaHash string    `json:"schema_version_hash"`
}

// Head is the newest description of a dataset.
type Head struct {
	Schemas map[string]*schema.Schema // the newest version of each
	Tables  schema.Tables             // every data table that exists
	State   *load.State               // of the pipeline that was asked for; nil if it has none
	Summary
	// Recovered lists loads of the pipeline that were published by a run which
	// died before it could report them, and that no run has followed since.
	Recovered []Recovered
}

// Start returns the Start of a package that is made from this head.
func (h *Head) Start() load.Start {
	return load.Start{Dataset: h.Dataset, Commit: h.Commit, Nonce: rand.Text()}
}

// Recovered is a load that is complete although its run seemed to fail.
type Recovered struct {
	LoadID  string
	Receipt load.Receipt
}

// NewHead combines the newest version of each schema, given oldest first.
// Sources may share a table, which then has the columns of them all.
func NewHead(schemas ...*schema.Schema) *Head {
	head := &Head{Schemas: map[string]*schema.Schema{}, Tables: schema.Tables{}}
	for _, s := range schemas {
		head.Schemas[s.Name] = s
		for _, t := range s.Tables {
			if t.Seen() && !schema.IsBookkeeping(t.Name) {
				head.Tables[t.Name] = overlay(head.Tables[t.Name], t)
			}
		}
	}
	return head
}

// overlay returns newer with the columns and renames that only older has.
func overlay(older, newer *schema.Table) *schema.Table {
	if older == nil {
		return newer
	}
	t := older.Clone()
	t.Props = newer.Clone().Props
	for _, c := range newer.Columns {
		t.Set(c)
	}
	maps.Copy(t.Renames, newer.Renames)
	return t
}
