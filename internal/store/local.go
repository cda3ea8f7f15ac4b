package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"silt/internal/fault"
)

// TempPrefix begins the name of a file that is being written. Such files lie in
// the store's root, where no reader of a folder below it meets them.
const TempPrefix = ".silt-tmp-"

type local struct{ root string }

func (l *local) URL(key string) string { return filepath.Join(l.root, filepath.FromSlash(key)) }

func (l *local) Stat(_ context.Context, key string) (Object, error) {
	info, err := os.Stat(l.URL(key))
	if err != nil {
		return Object{}, err
	}
	if info.IsDir() {
		return Object{}, fmt.Errorf("%s is a folder: %w", l.URL(key), fs.ErrNotExist)
	}
	return objectOf(key, info), nil
}

func (l *local) Open(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	f, err := os.Open(l.URL(key))
	if err != nil {
		return nil, err
	}
	if offset == 0 && length < 0 {
		return f, nil
	}
	if length < 0 {
		length = 1<<63 - 1 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, offset, length), f}, nil
}

func (l *local) Put(ctx context.Context, key string, content io.Reader) error {
	return l.write(ctx, key, content, os.Rename)
}

// Create links a finished file into place, which unlike a rename fails if the name is taken.
func (l *local) Create(ctx context.Context, key string, content []byte) error {
	err := l.write(ctx, key, bytes.NewReader(content), os.Link)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return fault.WithHint(err, "Safe commits need a file system with hard links. Use another disk, or S3.")
	}
	return err
}

func (l *local) Copy(ctx context.Context, key, from string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := source.Sync(); err != nil {
		return err
	}
	if place(from, l.URL(key), os.Link) == nil {
		return nil
	}
	if _, err := os.Stat(from); err != nil {
		return err // it was deleted meanwhile, and must not come back under another name
	}
	if a, err := source.Stat(); err == nil {
		if b, err := os.Stat(l.URL(key)); err == nil && os.SameFile(a, b) {
			return syncDir(filepath.Dir(l.URL(key)))
		}
	}
	return l.Put(ctx, key, source) // another disk, or the key is taken
}

func (l *local) Download(ctx context.Context, key, path string) error {
	return (&local{root: filepath.Dir(path)}).Copy(ctx, filepath.Base(path), l.URL(key))
}

// Delete also removes the folders that it empties, as they would vanish from a bucket.
func (l *local) Delete(ctx context.Context, keys ...string) error {
	dirs := map[string]bool{}
	for _, key := range keys {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := os.Remove(l.URL(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		dirs[filepath.Dir(l.URL(key))] = true
	}
	for dir := range dirs {
		for strings.HasPrefix(dir, l.root) && syscall.Rmdir(dir) == nil {
			dir = filepath.Dir(dir)
		}
		if err := syncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (l *local) write(ctx context.Context, key string, content io.Reader, publish func(from, to string) error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var f *os.File
	temp := filepath.Join(l.root, TempPrefix+rand.Text())
	err := inDir(l.root, func() (err error) {
		f, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }()
	if _, err = io.Copy(f, content); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("%s: %w", l.URL(key), err)
	}
	return place(temp, l.URL(key), publish)
}

// place gives a file a name that survives a power cut.
func place(from, to string, publish func(from, to string) error) error {
	dir := filepath.Dir(to)
	if err := inDir(dir, func() error { return publish(from, to) }); err != nil {
		return err
	}
	if err := syncDir(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // someone has deleted the file already
}

// inDir makes an entry in a folder, and the folder if it is missing. It tries
// more than once because another writer's Delete removes empty folders.
func inDir(dir string, create func() error) error {
	err := create()
	for try := 0; try < 5 && errors.Is(err, fs.ErrNotExist); try++ {
		if err = makeDir(dir); err == nil {
			err = create()
		}
	}
	return err
}

func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil // some network file systems cannot sync a folder
}
