package env

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const scratchPrefix = "scratch."

// Scratch is a folder for temporary files. A lock file beside it shows that its owner lives,
// so the next run can tell what a killed one has left.
type Scratch struct {
	Dir  string
	lock *flock.Flock
}

func scratchAt(dir string) *Scratch { return &Scratch{Dir: dir, lock: flock.New(dir + ".lock")} }

// NewScratch makes an empty scratch folder.
func (e Env) NewScratch() (*Scratch, error) {
	if err := os.MkdirAll(e.Dir, 0o700); err != nil {
		return nil, err
	}
	s := scratchAt(filepath.Join(e.Dir, scratchPrefix+rand.Text()))
	// The lock comes first, so that no sweep finds the folder without it.
	if err := s.lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", s.lock.Path(), err)
	}
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// Remove deletes the folder with all that is in it. A nil Scratch has nothing to delete.
func (s *Scratch) Remove() error {
	if s == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(s.Dir), os.RemoveAll(s.lock.Path()), s.lock.Unlock())
}

// sweep deletes the scratch folders whose owners have died.
func (e Env) sweep() {
	entries, _ := os.ReadDir(e.Dir)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		s := scratchAt(filepath.Join(e.Dir, entry.Name()))
		if abandoned, _ := s.lock.TryLock(); abandoned {
			_ = s.Remove()
		}
	}
}
