package lake

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"

	"silt/internal/duck"
	"silt/internal/env"
)

// engine is DuckDB and a scratch folder, both made when first needed. Its
// statements share one connection, and so run one at a time.
type engine struct {
	settings env.Env

	running sync.Mutex
	db      *duck.DB
	conn    *sql.Conn
	ordered bool

	naming  sync.Mutex
	scratch *env.Scratch
	names   int
}

// use runs statements. ordered makes them keep the order of rows, at a cost in time and memory.
func (e *engine) use(ctx context.Context, ordered bool, do func(*sql.Conn) error) (err error) {
	e.running.Lock()
	defer e.running.Unlock()
	if e.db == nil {
		if e.db, err = duck.Open(e.settings); err != nil {
			return err
		}
		e.ordered = true
	}
	if e.conn == nil {
		if e.conn, err = e.db.Conn(ctx); err != nil {
			return err
		}
	}
	if ordered != e.ordered {
		if _, err := e.conn.ExecContext(ctx, "SET preserve_insertion_order = "+strconv.FormatBool(ordered)); err != nil {
			return err
		}
		e.ordered = ordered
	}
	return do(e.conn)
}

// run executes a statement and returns the number of rows that it wrote.
func (e *engine) run(ctx context.Context, ordered bool, statement string) (rows int64, err error) {
	err = e.use(ctx, ordered, func(conn *sql.Conn) error {
		result, err := conn.ExecContext(ctx, statement)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows, err
}

// query scans each row of a result into the same places, and then calls row.
func (e *engine) query(ctx context.Context, statement string, row func(), into ...any) error {
	return e.use(ctx, false, func(conn *sql.Conn) error {
		return duck.Each(ctx, conn, statement, into, func() error { row(); return nil })
	})
}

// newName returns a name that no other temporary table or file has.
func (e *engine) newName() string {
	e.naming.Lock()
	defer e.naming.Unlock()
	e.names++
	return fmt.Sprint("_silt_lake", e.names)
}

// newPath returns a free path in the scratch folder.
func (e *engine) newPath() (_ string, err error) {
	name := e.newName()
	e.naming.Lock()
	defer e.naming.Unlock()
	if e.scratch == nil {
		if e.scratch, err = e.settings.NewScratch(); err != nil {
			return "", err
		}
	}
	return filepath.Join(e.scratch.Dir, name), nil
}

func (e *engine) stop() {
	if e.conn != nil {
		_ = e.conn.Close()
	}
	if e.db != nil {
		_ = e.db.Close()
	}
	_ = e.scratch.Remove()
}
