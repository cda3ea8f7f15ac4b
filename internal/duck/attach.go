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

// ErrLocked means that someone else holds a database file.
var ErrLocked = errors.New("is in use by another program")

type attachment struct {
	catalog string
	users   int
	unlock  func()
}

// fileLocks order this process's own users of a file, whom the operating
// system's locks do not tell apart.
var fileLocks sync.Map

var catalogs atomic.Int64

// Attach opens a database file in the instance and returns its catalog's name.
// The file is held until every user has called detach, or the instance closes.
func (db *DB) Attach(ctx context.Context, path string, mode Mode, wait time.Duration, options ...string) (catalog string, detach func() error, err error) {
	if mode == ReadWrite {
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
		a, err = db.tryAttach(ctx, path, mode, options)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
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

func (db *DB) tryAttach(ctx context.Context, path string, mode Mode, options []string) (*attachment, error) {
	locked := func(holder string) error {
		err := fault.Passing(fmt.Errorf("%s %w%s", path, ErrLocked, holder))
		return fault.WithHint(err, "Close that program, or wait for it to finish, and run again.")
	}
	stored, _ := fileLocks.LoadOrStore(path, new(sync.RWMutex))
	lock := stored.(*sync.RWMutex)
	try, unlock, access := lock.TryRLock, lock.RUnlock, "READ_ONLY"
	if mode == ReadWrite {
		try, unlock, access = lock.TryLock, lock.Unlock, "READ_WRITE"
	}
	if !try() {
		return nil, locked("")
	}
	a := &attachment{catalog: "silt_db" + strconv.FormatInt(catalogs.Add(1), 10), unlock: unlock}
	err := db.Run(ctx, "ATTACH "+Literal(path)+" AS "+a.catalog+" ("+strings.Join(append([]string{"TYPE duckdb", access}, options...), ", ")+")")
	if err == nil {
		return a, nil
	}
	unlock()
	if text := err.Error(); strings.Contains(text, "Could not set lock") {
		_, holder, _ := strings.Cut(text, "held in ")
		holder, _, _ = strings.Cut(holder, ". ")
		return nil, locked(": " + holder)
	}
	return nil, fmt.Errorf("open %s: %w", path, err)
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
	defer a.unlock()
	delete(db.attached, path)
	return db.Run(context.Background(), "DETACH "+a.catalog)
}
