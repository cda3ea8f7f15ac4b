// Package duck is silt's use of DuckDB, and the only importer of its driver.
package duck

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"

	"silt/internal/env"
	"silt/internal/load"
)

// DB is a DuckDB instance. Statements run on any of its connections, so use
// Conn for a transaction or for temporary tables. Sessions are in UTC.
type DB struct {
	*sql.DB
	handle api.Database // the same instance, for Arrow
	spill  string
	free   func()
	use    atomic.Pointer[string] // the statement that picks the default catalog

	mu       sync.Mutex
	attached map[string]*attachment
}

// freeNames are spellings of "duckdb::memory:". Arrow needs the instance's C
// handle, which the driver gives up only through its cache of named instances.
// Its URL parser refuses DuckDB's usual ":memory:name", so letter case tells
// the 64 instances that may be open at once apart.
var freeNames = sync.OnceValue(func() chan string {
	names := make(chan string, 1<<6)
	for capitals := range cap(names) {
		name := []byte("duckdb::memory:")
		for i := range 6 {
			name[i] -= byte(capitals>>i&1) * ('a' - 'A')
		}
		names <- string(name)
	}
	return names
})

// Open starts an instance with an empty database in memory. It keeps to the
// run's cores and memory, and spills to a folder of its own under e.Dir.
func Open(e env.Env) (*DB, error) {
	db := &DB{attached: map[string]*attachment{}}
	db.spill = filepath.Join(e.Dir, load.FileName("spill", "tmp"))
	if err := os.MkdirAll(e.Dir, 0o700); err != nil {
		return nil, err
	}
	settings := url.Values{
		"duckdb_api":                   {"go"},
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"enable_external_file_cache":   {"false"}, // files are local, and the system caches them
		"threads":                      {strconv.Itoa(e.Workers())},
		"temp_directory":               {db.spill},
		"memory_limit":                 {strconv.FormatInt(e.EngineMemory(), 10) + "B"},
	}
	name := <-freeNames()
	db.free = sync.OnceFunc(func() { freeNames() <- name })
	connector, err := duckdb.NewConnector(name+"?"+settings.Encode(), func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(context.Background(), db.setup(), nil)
		return err
	})
	if err != nil {
		db.free()
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	db.DB = sql.OpenDB(connector)
	var config api.Config
	api.CreateConfig(&config)
	defer api.DestroyConfig(&config)
	for key := range settings {
		api.SetConfig(config, key, settings.Get(key))
	}
	var message string
	if api.GetOrCreateFromCache(duckdb.GetInstanceCache(), name, &db.handle, config, &message) == api.StateError {
		return nil, errors.Join(errors.New("start DuckDB: "+message), db.Close())
	}
	return db, nil
}

// OpenFile starts an instance whose default database is a file. It waits that
// long for another holder of the file, then fails with ErrLocked.
func OpenFile(ctx context.Context, e env.Env, path string, mode Mode, wait time.Duration) (*DB, error) {
	db, err := Open(e)
	if err != nil {
		return nil, err
	}
	catalog, _, err := db.Attach(ctx, path, mode, wait)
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
	const utc = "SET TimeZone = 'UTC';"
	if use := db.use.Load(); use != nil {
		return utc + *use
	}
	return utc
}

// Run executes statements and discards any rows.
func (db *DB) Run(ctx context.Context, query string, args ...any) error {
	_, err := db.ExecContext(ctx, query, args...)
	return err
}

// Close ends the instance and lets go of its files.
func (db *DB) Close() error {
	err := db.DB.Close()
	api.Close(&db.handle)
	db.free()
	db.mu.Lock()
	defer db.mu.Unlock()
	for path, a := range db.attached {
		a.unlock()
		delete(db.attached, path)
	}
	return errors.Join(err, os.RemoveAll(db.spill))
}

// Discard closes a connection for good, and its temporary tables with it.
func Discard(conn *sql.Conn) error {
	if err := conn.Raw(func(any) error { return driver.ErrBadConn }); !errors.Is(err, driver.ErrBadConn) && !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}
