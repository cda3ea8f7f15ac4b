package datasets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/schema"
	"silt/manifest"
)

// ErrEmpty means that nothing has been loaded into a dataset.
var ErrEmpty = errors.New("has no data yet")

// Reader is a view of a dataset in a DuckDB instance of its own.
type Reader struct {
	*View
	DB  *duck.DB
	env env.Env

	defining sync.Mutex
	defined  map[[2]string]bool // by schema and table
}

// Read opens the dataset as it is now.
func (d *Dataset) Read(ctx context.Context, e env.Env) (*Reader, error) {
	db, err := duck.Open(e)
	if err != nil {
		return nil, err
	}
	view, err := d.View(ctx, db, "")
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Reader{View: view, DB: db, env: e, defined: map[[2]string]bool{}}, nil
}

// Close lets go of the dataset and ends the instance.
func (r *Reader) Close() error { return errors.Join(r.View.Close(), r.DB.Close()) }

// Exists fails with ErrEmpty if nothing has been loaded.
func (r *Reader) Exists() error {
	if len(r.Head().Schemas) > 0 || len(r.Head().Tables) > 0 {
		return nil
	}
	err := fmt.Errorf("dataset %s %w at %s", r.dataset.name, ErrEmpty, r.dataset.Properties().Location)
	return fault.WithHint(err, "Run the pipeline or transformation that fills it, or `silt project run`.")
}

// tableNames lists everything that can be queried, the bookkeeping last.
func (r *Reader) tableNames() []string {
	return append(r.Head().Tables.Names(), schema.LoadsTable, schema.VersionTable, schema.StateTable)
}

// Has fails with a suggestion unless the dataset has this table.
func (r *Reader) Has(table string) error {
	if err := r.Exists(); err != nil || slices.Contains(r.tableNames(), table) {
		return err
	}
	return r.withTables(fmt.Errorf("dataset %s has no table %q%s", r.dataset.name, table, manifest.Suggest(table, r.tableNames())))
}

func (r *Reader) withTables(err error) error {
	return fault.WithHint(err, "The tables are %s.", strings.Join(r.Head().Tables.Names(), ", "))
}

// Info describes a dataset.
type Info struct {
	Name        string            `json:"name"`
	Destination string            `json:"destination"`
	Type        string            `json:"type"`
	Location    string            `json:"location"`
	Schemas     []SchemaVersion   `json:"schemas"`
	Tables      []TableInfo       `json:"tables"`
	Rows        int64             `json:"rows"`
	Bytes       int64             `json:"bytes"`
	Loads       int               `json:"loads"`
	LastLoad    *destination.Load `json:"last_load"`
}

// SchemaVersion names the newest version of a stored schema.
type SchemaVersion struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
	Hash    string `json:"version_hash"`
}

// TableInfo is the size of a table. Bytes and Files are 0 where the destination does not tell.
type TableInfo struct {
	Name    string `json:"name"`
	Parent  string `json:"parent,omitempty"`
	Columns int    `json:"columns"`
	Rows    int64  `json:"rows"`
	Bytes   int64  `json:"bytes"`
	Files   int    `json:"files"`
}

// Sizes measures every data table.
func (r *Reader) Sizes(ctx context.Context) ([]TableInfo, error) {
	sizes := []TableInfo{}
	for _, name := range r.Head().Tables.Names() {
		stat, err := r.Stat(ctx, name)
		if err != nil {
			return nil, err
		}
		t := r.Head().Tables[name]
		sizes = append(sizes, TableInfo{name, t.Parent, len(t.Columns), stat.Rows, stat.Bytes, stat.Files})
	}
	return sizes, nil
}

// Info measures the dataset. The caller fills in its destination.
func (r *Reader) Info(ctx context.Context) (*Info, error) {
	info := &Info{Name: r.dataset.name, Location: r.dataset.Properties().Location, Schemas: []SchemaVersion{}}
	for _, name := range slices.Sorted(maps.Keys(r.Head().Schemas)) {
		s := r.Head().Schemas[name]
		info.Schemas = append(info.Schemas, SchemaVersion{s.Name, s.Version, s.Hash})
	}
	loads, err := r.Loads(ctx)
	if err != nil {
		return nil, err
	}
	if info.Loads = len(loads); len(loads) > 0 {
		info.LastLoad = &loads[len(loads)-1]
	}
	info.Tables, err = r.Sizes(ctx)
	for _, t := range info.Tables {
		info.Rows, info.Bytes = info.Rows+t.Rows, info.Bytes+t.Bytes
	}
	return info, err
}
