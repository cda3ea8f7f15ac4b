package duck

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"silt/internal/fault"
)

// ErrLocked means that someone else holds a database file.
var ErrLocked = errors.New("is in use")

// errCommitting means that a writer in this process holds the file, and will let go of it unasked.
var errCommitting = errors.New("this process is writing to the file")

// fileLock orders this process's own users of a database file, whom DuckDB's lock does not tell apart.
type fileLock struct {
	mu      sync.Mutex
	holders int
	held    access
	pin     *os.File // open while there are holders
}

// access is what a user wants of a file.
type access struct {
	mode Mode
	// session says that the file stays open for as long as someone likes, and not just for one piece of work.
	session bool
}

var fileLocks sync.Map

func lockOf(path string) *fileLock {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	lock, _ := fileLocks.LoadOrStore(path, new(fileLock))
	return lock.(*fileLock)
}

// SameFile reports whether two paths lead to one database file.
func SameFile(a, b string) bool { return lockOf(a) == lockOf(b) }

// acquire calls attach, unless another user in this process stands in the way.
func (l *fileLock) acquire(path string, wanted access, attach func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.holders == 0:
	case l.held.mode == ReadWrite && !l.held.session:
		return errCommitting
	case l.held.mode == ReadWrite || wanted.mode == ReadWrite:
		err := fault.Passing(fmt.Errorf("%s %w elsewhere in this program", path, ErrLocked))
		return fault.WithHint(err, "Close the dataset or cache that this program has open, or wait for its reader to finish.")
	}
	if err := attach(); err != nil {
		return err
	}
	if l.holders == 0 {
		l.held, l.pin = wanted, pinLock(path, wanted.mode)
	}
	l.holders++
	return nil
}

// release is called once DuckDB has closed the file for one holder.
func (l *fileLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holders--
	switch {
	case l.pin == nil:
	case l.holders > 0:
		renewReadLock(l.pin)
	default:
		unpinLock(l.pin)
	}
}
