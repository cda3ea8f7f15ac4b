// Package store reads and writes objects in a local folder or an S3 bucket.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"silt/internal/fault"
	"silt/manifest"
)

// Store is a tree of objects. Keys are relative to its root and use slashes.
// A write is durable when it returns, and readers see all of it or none.
// A missing object gives fs.ErrNotExist. It is safe for concurrent use.
type Store interface {
	// List returns objects in the byte order of their keys. A missing folder is empty.
	List(ctx context.Context, q Query) ([]Object, error)
	Stat(ctx context.Context, key string) (Object, error)
	// Open streams length bytes from offset; a negative length reads to the end.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Put writes an object, in place of any that has its key.
	Put(ctx context.Context, key string, content io.Reader) error
	// Create writes an object only if its key is free, and otherwise gives fs.ErrExist.
	Create(ctx context.Context, key string, content []byte) error
	// Copy makes key a copy of a file that will never change: a local path, or
	// for an S3 store also an s3:// URL. It links or copies on the server where it can.
	Copy(ctx context.Context, key, from string) error
	// Download writes an object to a local file, whose folder it creates.
	Download(ctx context.Context, key, path string) error
	// Delete removes objects. Missing ones are no error.
	Delete(ctx context.Context, keys ...string) error
	// URL is an object's absolute path or s3:// URL. Key "" gives the root's.
	URL(key string) string
}

// Object describes a stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
	ETag     string // changes when the object does
}

// Query selects objects.
type Query struct {
	Prefix string // of the keys; it need not end with a slash
	After  string // only greater keys
	Limit  int    // 0 is no limit
	// Shallow lists a folder below the prefix as one entry, whose key ends with a slash.
	Shallow bool
	// KeysOnly lets a store leave out the rest of each Object, where that is quicker.
	KeysOnly bool
}

// Open returns the store at a folder, a file:// URL or an s3:// URL. It creates nothing.
func Open(ctx context.Context, url string, credentials manifest.Credentials) (Store, error) {
	if IsRemote(url) {
		return openS3(ctx, url, credentials)
	}
	path := strings.TrimPrefix(url, "file://")
	if scheme, _, found := strings.Cut(path, "://"); found && !strings.Contains(scheme, "/") {
		return nil, fault.WithHint(fmt.Errorf("%s:// storage is not supported", scheme),
			"Use a folder or an s3:// URL. For an S3-compatible store, set credentials.endpoint_url.")
	}
	root, err := filepath.Abs(path)
	return &local{root: root}, err
}

// IsRemote reports whether a URL names S3 rather than a local path.
func IsRemote(url string) bool {
	return strings.HasPrefix(url, "s3://") || strings.HasPrefix(url, "s3a://")
}

// Read returns the content of a small object.
func Read(ctx context.Context, s Store, key string) ([]byte, error) {
	r, err := s.Open(ctx, key, 0, -1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

// ErrInDoubt means that a Claim may or may not have taken effect.
var ErrInDoubt = errors.New("the outcome of the write is not known")

// Claim is Create for content that no other writer would produce. After a lost
// reply it reads the object back, so fs.ErrExist always means another's object.
func Claim(ctx context.Context, s Store, key string, content []byte) error {
	err := s.Create(ctx, key, content)
	if err == nil {
		return nil
	}
	// The answer matters even to a caller that has been interrupted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	found, readErr := Read(ctx, s, key)
	switch {
	case errors.Is(readErr, fs.ErrNotExist):
		return err
	case readErr != nil:
		return fault.Passing(fmt.Errorf("%w: %w", ErrInDoubt, readErr))
	case bytes.Equal(found, content):
		return nil
	}
	return fmt.Errorf("%s: %w", s.URL(key), fs.ErrExist)
}

// Reader gives random access to an object, with one request for each read.
func Reader(ctx context.Context, s Store, o Object) *io.SectionReader {
	return io.NewSectionReader(readerAt(func(p []byte, offset int64) (int, error) {
		r, err := s.Open(ctx, o.Key, offset, int64(len(p)))
		if err != nil {
			return 0, err
		}
		defer func() { _ = r.Close() }()
		return io.ReadFull(r, p)
	}), 0, o.Size)
}

type readerAt func(p []byte, offset int64) (int, error)

func (f readerAt) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }
