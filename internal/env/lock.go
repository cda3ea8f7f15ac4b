package env

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits until no other run on this machine holds a lock file. what names
// the thing that it guards. The system ends a lock when its holder dies.
func (e Env) Lock(ctx context.Context, path, what string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file := flock.New(path)
	held, err := file.TryLock()
	if err == nil && !held {
		e.Log.Info("waiting for another run", "of", what)
		_, err = file.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", what, err)
	}
	return func() { _ = file.Unlock() }, nil
}
