package duck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"silt/internal/fault"
)

// Mode says how a database file is opened.
type Mode bool

// A file has one writer or any number of readers.
const (
	ReadOnly  Mode = false
	ReadWrite Mode = true // creates the file and its folder
)

type attachment struct {
	catalog string
	users   int
	lock    *fileLock
}

var catalogs atomic.Int64

// Attach opens a database file in the instance and returns its catalog's name.
// The file is held until every user has called detach, or the instance closes.
//
// It waits that long for another holder of the file, and then fails with ErrLocked.
// Writers that this process has attached take turns, however long each needs.
func (db *DB) Attach(
	ctx context.Context, path string, mode Mode, wait time.Duration, options ...string,
) (catalog string, detach func() error, err error) {
	return db.attach(ctx, path, access{mode: mode}, wait, options)
}

func (db *DB) attach(
	ctx context.Context, path string, wanted access, wait time.Duration, options []string,
) (catalog string, detach func() error, err error) {
	if wanted.mode == ReadWrite {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return "", nil, err
		}
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	a := db.attached[path]
	for deadline := time.Now().Add(wait); a == nil; {
		a, err = db.tryAttach(ctx, path, wanted, options)
		if err == nil {
			break
		}
		if errors.Is(err, errCommitting) {
			deadline = time.Now().Add(wait)
		} else if !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
			return "", nil, err
		}
		select {
		case <-ctx.Done():
			return "", nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	a.users++
	db.attached[path] = a
	return a.catalog, sync.OnceValue(func() error { return db.detach(path) }), nil
}

func (db *DB) tryAttach(ctx context.Context, path string, wanted access, options []string) (*attachment, error) {
	settings := []string{"TYPE duckdb", "READ_ONLY"}
	if wanted.mode == ReadWrite {
		settings = []string{"TYPE duckdb", "READ_WRITE"}
	}
	a := &attachment{catalog: "silt_db" + strconv.FormatInt(catalogs.Add(1), 10), lock: lockOf(path)}
	statement := "ATTACH " + Literal(path) + " AS " + a.catalog + " (" + strings.Join(append(settings, options...), ", ") + ")"
	err := a.lock.acquire(path, wanted, func() error { return explainAttach(path, db.Run(ctx, statement)) })
	if err != nil {
		return nil, err
	}
	return a, nil
}

func explainAttach(path string, err error) error {
	if err == nil {
		return nil
	}
	if !strings.Contains(err.Error(), "Could not set lock") {
		return fmt.Errorf("open %s: %w", path, err)
	}
	locked := fmt.Errorf("%s %w by another program", path, ErrLocked)
	_, holder, _ := strings.Cut(err.Error(), "held in ")
	holder, _, _ = strings.Cut(holder, ". ")
	if holder != "" && !strings.Contains(holder, "PID -1") { // a pinned lock names no process
		locked = fmt.Errorf("%w: %s", locked, holder)
	}
	return fault.WithHint(fault.Passing(locked), "Close that program, or wait for it to finish, and run again.")
}

func (db *DB) detach(path string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	a := db.attached[path]
	if a == nil {
		return nil
	}
	if a.users--; a.users > 0 {
		return nil
	}
	defer a.lock.release()
	delete(db.attached, path)
	return db.Run(context.Background(), "DETACH "+a.catalog)
}
