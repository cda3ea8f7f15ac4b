// Package lake stores a dataset as files, in a folder or a bucket: as Delta
// tables, or as plain Parquet, CSV or JSON Lines in dlt's layout.
//
// A commit stages its data files, then publishes one record by put-if-absent.
// That is the point of no return: whoever finds the record unfinished applies
// it. docs/guarantees.md describes the protocol.
package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/store"
	"silt/manifest"
)

// StagingDir is the folder of a dataset for files that no commit has published yet.
const StagingDir = "_dlt_staging/"

// stagingKey is where a plain file lies until it is published. It has no extension, so that no glob finds it.
func stagingKey(published string) string { return StagingDir + digest(published) }

const (
	initKey        = "init" // dlt's sign that a dataset exists
	deltaFormat    = "delta"
	requestsAtOnce = 16
)

// Lake is one dataset. It is safe for concurrent use.
type Lake struct {
	env    env.Env
	store  store.Store
	delta  bool
	format format // of new plain files
	layout *layout

	immutable sync.Map     // the content of bookkeeping files, by key and ETag
	recent    atomic.Int64 // the number of the newest record that was seen
}

// Open returns a dataset of a delta or filesystem destination. It creates nothing.
func Open(ctx context.Context, e env.Env, config *manifest.Destination, dataset string) (destination.Destination, error) {
	if config.BucketURL == "" {
		return nil, fault.WithHint(errors.New("bucket_url is not set"), "Give a folder or an s3:// URL.")
	}
	s, err := store.Open(ctx, strings.TrimSuffix(config.BucketURL, "/")+"/"+dataset, config.Credentials)
	if err != nil {
		return nil, err
	}
	return New(e, config, s)
}

// New returns the dataset at the root of a store.
func New(e env.Env, config *manifest.Destination, s store.Store) (destination.Destination, error) {
	l := &Lake{env: e, store: s, delta: config.Type == deltaFormat, format: parquetFormat}
	pattern := defaultLayout
	if !l.delta {
		l.format, pattern = format(cmp.Or(config.LoaderFileFormat, string(jsonlFormat))), cmp.Or(config.Layout, pattern)
	}
	var err error
	if l.layout, err = parseLayout(pattern); err != nil {
		return nil, fmt.Errorf("layout %q: %w", pattern, err)
	}
	return l, nil
}

// Properties implements destination.Destination.
func (l *Lake) Properties() destination.Properties {
	props := destination.Properties{DltType: "filesystem", Location: l.store.URL("")}
	if l.delta {
		props.TableFormat = deltaFormat
	}
	return props
}

// Close implements destination.Destination.
func (l *Lake) Close() error { return nil }

func (l *Lake) remote() bool { return store.IsRemote(l.store.URL("")) }

// readImmutable reads a small object once.
func (l *Lake) readImmutable(ctx context.Context, o store.Object) ([]byte, error) {
	id := o.Key + " " + o.ETag
	if content, ok := l.immutable.Load(id); ok {
		return content.([]byte), nil
	}
	content, err := store.Read(ctx, l.store, o.Key)
	if err == nil {
		l.immutable.Store(id, content)
	}
	return content, err
}

// each calls do for every item, several at once, and returns the first error.
func each[T any](ctx context.Context, items []T, do func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, item := range items {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return do(ctx, i, item)
		})
	}
	return group.Wait()
}

type task = func(context.Context) error

func together(ctx context.Context, tasks ...task) error {
	return each(ctx, tasks, func(ctx context.Context, _ int, do task) error { return do(ctx) })
}

func keysOf(objects []store.Object) []string {
	keys := make([]string, len(objects))
	for i, o := range objects {
		keys[i] = o.Key
	}
	return keys
}
