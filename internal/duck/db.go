// Package duck is silt's use of DuckDB, and the only importer of its driver.
package duck

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"

	"silt/internal/env"
)

// DB is a DuckDB instance. Statements run on any of its connections, so use
// Conn for a transaction or for temporary tables. Sessions are in UTC.
type DB struct {
	*sql.DB
	handle   api.Database // the same instance, for Arrow
	scratch  *env.Scratch
	settings string
	use      atomic.Pointer[string] // the statement that picks the default catalog

	mu       sync.Mutex
	attached map[string]*attachment
}

// Open starts an instance with an empty database in memory. It keeps to the
// run's cores and memory, and spills to a scratch folder.
func Open(e env.Env) (*DB, error) {
	scratch, err := e.NewScratch()
	if err != nil {
		return nil, err
	}
	db := &DB{scratch: scratch, settings: settingsOf(e), attached: map[string]*attachment{}}
	settings := url.Values{
		"duckdb_api":                   {"go"},
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"enable_external_file_cache":   {"false"}, // files are local, and the system caches them
		"threads":                      {strconv.Itoa(e.EngineThreads())},
		"temp_directory":               {filepath.Join(scratch.Dir, "spill")},
		"memory_limit":                 {strconv.FormatInt(e.EngineMemory(), 10) + "B"},
	}
	connector, err := duckdb.NewConnector("?"+settings.Encode(), func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(context.Background(), db.setup(), nil)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), scratch.Remove())
	}
	db.DB, db.handle = sql.OpenDB(connector), handleOf(connector)
	return db, nil
}

// handleOf reads the instance's C handle, which Arrow needs and the driver keeps to itself.
// The driver's cache of named instances would give it up too, but the driver cannot name one that is in memory.
func handleOf(connector *duckdb.Connector) api.Database {
	return api.Database{Ptr: reflect.ValueOf(connector).Elem().FieldByName("db").FieldByName("Ptr").UnsafePointer()}
}

// OpenFile starts an instance whose default database is a file. It waits that
// long for another holder of the file, then fails with ErrLocked.
func OpenFile(ctx context.Context, e env.Env, path string, mode Mode, wait time.Duration) (*DB, error) {
	db, err := Open(e)
	if err != nil {
		return nil, err
	}
	catalog, _, err := db.attach(ctx, path, access{mode: mode, session: true}, wait, nil)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	use := "USE " + catalog
	db.use.Store(&use)
	if _, err := db.ExecContext(ctx, use); err != nil { // on the one connection that exists
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) setup() string {
	if use := db.use.Load(); use != nil {
		return db.settings + *use
	}
	return db.settings
}

// settingsOf spells what each connection must set for itself.
func settingsOf(e env.Env) string {
	settings := "SET TimeZone = 'UTC';"
	for name, value := range e.Variables {
		spelled := Literal(fmt.Sprint(value))
		switch value := value.(type) {
		case bool:
			spelled = strconv.FormatBool(value)
		case json.Number: // encoding it proves that it is only a number
			if number, err := json.Marshal(value); err == nil {
				spelled = string(number)
			}
		}
		settings += "SET VARIABLE " + Ident(name) + " = " + spelled + ";"
	}
	return settings
}

// Run executes statements and discards any rows.
func (db *DB) Run(ctx context.Context, query string, args ...any) error {
	_, err := db.ExecContext(ctx, query, args...)
	return err
}

// Close ends the instance and lets go of its files.
func (db *DB) Close() error {
	err := db.DB.Close()
	db.handle = api.Database{}
	db.mu.Lock()
	defer db.mu.Unlock()
	for path, a := range db.attached {
		a.lock.release()
		delete(db.attached, path)
	}
	return errors.Join(err, db.scratch.Remove())
}

// IsOutOfMemory reports whether a statement failed because it could not keep to the instance's memory limit.
func IsOutOfMemory(err error) bool {
	// Layers above restate DuckDB's errors, so only the text is sure to arrive.
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "out of memory")
}

// Discard closes a connection for good, and its temporary tables with it.
func Discard(conn *sql.Conn) error {
	if err := conn.Raw(func(any) error { return driver.ErrBadConn }); !errors.Is(err, driver.ErrBadConn) && !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}
