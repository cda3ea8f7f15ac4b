// Package duckdb keeps a dataset in a schema of a DuckDB file.
package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"silt/internal/destination"
	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/parquet"
)

// lockWait is how long to wait for another program to let go of the file.
const lockWait = 30 * time.Second

// Destination holds its file only while it reads or commits, so that others
// can use it during a long extraction.
type Destination struct {
	path, dataset string
	env           env.Env

	mu sync.Mutex
	db *duck.DB
}

// Open returns the dataset in the file at path.
func Open(e env.Env, path, dataset string) *Destination {
	return &Destination{path: path, dataset: dataset, env: e}
}

// Properties implements destination.Destination.
func (d *Destination) Properties() destination.Properties {
	return destination.Properties{DltType: "duckdb", Location: d.path}
}

func (d *Destination) absent() bool {
	_, err := os.Stat(d.path)
	return errors.Is(err, fs.ErrNotExist)
}

// Head implements destination.Destination.
func (d *Destination) Head(ctx context.Context, pipeline string) (head *destination.Head, err error) {
	if d.absent() {
		return destination.NewHead(), nil
	}
	err = d.transact(ctx, duck.ReadOnly, func(s sqldb.Session) error {
		catalog, err := s.Read(ctx, pipeline)
		if err == nil {
			head = catalog.Head()
		}
		return err
	})
	return head, err
}

// Commit implements destination.Destination.
func (d *Destination) Commit(ctx context.Context, pkg *load.Package) error {
	columns := widest(pkg)
	if err := d.create(ctx, blockSizeFor(columns)); err != nil {
		return fmt.Errorf("create %s: %w", d.path, err)
	}
	return d.transact(ctx, duck.ReadWrite, func(s sqldb.Session) error {
		// Each thread then fills row groups of its own, and writes each as soon as it is full.
		if err := s.Exec(ctx, "SET preserve_insertion_order = false; SET write_buffer_row_group_count = 1"); err != nil {
			return err
		}
		lowered, err := d.fitMemory(ctx, s, pkg)
		if err != nil {
			return err
		}
		if err = s.Write(ctx, pkg); !lowered {
			return err
		}
		// The checkpoint after the commit also rewrites stored rows, of any size.
		return cmp.Or(err, d.restoreMemory(ctx))
	}, fmt.Sprint("ROW_GROUP_SIZE ", parquet.GroupRows(columns)))
}

// Drop implements destination.Destination.
func (d *Destination) Drop(ctx context.Context) error {
	if d.absent() {
		return nil
	}
	return d.transact(ctx, duck.ReadWrite, func(s sqldb.Session) error { return s.Drop(ctx) })
}

// Optimize implements destination.Destination.
func (d *Destination) Optimize(ctx context.Context, options destination.OptimizeOptions, _ func(string) bool) ([]destination.Optimized, error) {
	if d.absent() {
		return nil, nil
	}
	return nil, d.transact(ctx, duck.ReadWrite, func(s sqldb.Session) error { return s.Optimize(ctx, options) })
}

func (d *Destination) transact(ctx context.Context, mode duck.Mode, work func(sqldb.Session) error, options ...string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.start(); err != nil {
		return err
	}
	s, end, err := d.connect(ctx, d.db, mode, options...)
	if err != nil {
		return err
	}
	if err = s.Exec(ctx, "BEGIN"); err == nil {
		if err = work(s); err == nil {
			err = s.Exec(context.WithoutCancel(ctx), "COMMIT")
		} else {
			_ = s.Exec(context.WithoutCancel(ctx), "ROLLBACK")
		}
	}
	return errors.Join(duck.ExplainMemory(err), end())
}

func (d *Destination) start() (err error) {
	if d.db == nil {
		d.db, err = duck.Open(d.env)
	}
	return err
}

// create puts an empty database in place whole, unless there is one: DuckDB
// never again opens a file whose first write was cut short.
func (d *Destination) create(ctx context.Context, blockSize int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.start(); err != nil || !d.absent() {
		return err
	}
	fresh := load.FileName(d.path, "tmp")
	defer func() { _ = os.Remove(fresh) }()
	_, detach, err := d.db.Attach(ctx, fresh, duck.ReadWrite, 0, fmt.Sprint("BLOCK_SIZE ", blockSize))
	if err != nil {
		return err
	}
	if err := detach(); err != nil {
		return err
	}
	if err := os.Link(fresh, d.path); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil { // a file system without links: DuckDB creates the file itself
		d.env.Log.Debug("cannot link a new database into place", "error", err)
	}
	dir, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	_ = dir.Sync() // not every system can
	return dir.Close()
}

func (d *Destination) connect(ctx context.Context, db *duck.DB, mode duck.Mode, options ...string) (s sqldb.Session, end func() error, err error) {
	catalog, detach, err := db.Attach(ctx, d.path, mode, lockWait, options...)
	if err != nil {
		return s, nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return s, nil, errors.Join(err, detach())
	}
	s = sqldb.Session{Conn: conn, Dialect: dialect{conn, catalog, d.dataset}, Properties: d.Properties()}
	return s, func() error { return errors.Join(duck.Discard(conn), detach()) }, nil
}

// Close implements destination.Destination.
func (d *Destination) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	db := d.db
	if d.db = nil; db == nil {
		return nil
	}
	return db.Close()
}
