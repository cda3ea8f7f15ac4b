package delta

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"silt/internal/store"
)

const (
	defaultRetention    = 7 * 24 * time.Hour
	defaultLogRetention = 30 * 24 * time.Hour
)

// InFlight is how long a file that nothing names may still belong to a running commit.
const InFlight = 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute,
	"hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// Retention is how long the table keeps removed files for readers of older versions.
func (s *Snapshot) Retention() time.Duration {
	return s.duration("delta.deletedFileRetentionDuration", defaultRetention)
}

// duration reads a setting such as "interval 7 days".
func (s *Snapshot) duration(key string, otherwise time.Duration) time.Duration {
	var count int64
	var unit string
	_, err := fmt.Sscan(strings.TrimPrefix(strings.ToLower(s.Metadata.Configuration[key]), "interval"), &count, &unit)
	if size, ok := intervalUnits[strings.TrimSuffix(unit, "s")]; err == nil && ok {
		return time.Duration(count) * size
	}
	return otherwise
}

// Garbage lists what a vacuum may delete: Parquet files that no version within
// the retention needs, and the log before the last checkpoint that has expired.
// The snapshot must have its files.
func (s *Snapshot) Garbage(ctx context.Context, retention time.Duration) ([]store.Object, error) {
	objects, err := s.Store.List(ctx, store.Query{Prefix: s.Dir})
	if err != nil {
		return nil, err
	}
	now, live := time.Now(), map[string]bool{}
	for _, f := range s.files {
		key, err := s.Key(*f.File)
		if err != nil {
			return nil, err
		}
		live[key] = true
	}
	removals, err := s.removals(ctx, objects, retention)
	if err != nil {
		return nil, err
	}
	// The log must outlast the files, since it alone says when they were removed.
	logRetention := max(s.duration("delta.logRetentionDuration", defaultLogRetention), retention)
	garbage := s.expiredLog(objects, now.Add(-logRetention))
	for _, o := range objects {
		if live[o.Key] || !isDataFile(strings.TrimPrefix(o.Key, s.Dir)) {
			continue
		}
		at, removed := removals.at[o.Key]
		if removed && now.Sub(at) >= retention || !removed && removals.complete && now.Sub(o.Modified) > max(retention, InFlight) {
			garbage = append(garbage, o)
		}
	}
	return garbage, nil
}

// removals are the times at which files left a table.
type removals struct {
	at       map[string]time.Time // by key
	complete bool                 // a file that is not listed did not leave within the retention
}

// removals starts from the tombstones. A checkpoint drops those past the table's
// own retention, so for a longer one it also reads the commits of that time.
func (s *Snapshot) removals(ctx context.Context, objects []store.Object, retention time.Duration) (removals, error) {
	found := removals{at: map[string]time.Time{}, complete: retention <= s.Retention()}
	note := func(removed tombstone) {
		if key, err := s.Key(File{Path: removed.Path}); err == nil && time.UnixMilli(removed.Deleted).After(found.at[key]) {
			found.at[key] = time.UnixMilli(removed.Deleted)
		}
	}
	for _, removed := range s.tombstones {
		note(removed)
	}
	if found.complete {
		return found, nil
	}
	var noting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, o := range objects {
		version, suffix, ok := logFile(o.Key)
		if !ok || suffix != ".json" || o.Key != s.logKey(version, suffix) {
			continue
		}
		earlier := time.Since(o.Modified) > retention
		if found.complete = found.complete || earlier || version == 0; earlier {
			continue
		}
		group.Go(func() error {
			text, err := store.Read(ctx, s.Store, o.Key)
			if err != nil {
				return err
			}
			actions, err := decodeActions(text)
			noting.Lock()
			defer noting.Unlock()
			for _, a := range actions {
				if a.Remove != nil {
					note(*a.Remove)
				}
			}
			return err
		})
	}
	err := group.Wait()
	return found, s.wrap(err)
}

// isDataFile is false for what the protocol hides: names that begin with a dot,
// or with an underscore unless they are a partition's folder.
func isDataFile(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(part, ".") || strings.HasPrefix(part, "_") && !strings.Contains(part, "=") {
			return false
		}
	}
	return strings.HasSuffix(path, ".parquet")
}

func (s *Snapshot) expiredLog(objects []store.Object, before time.Time) (expired []store.Object) {
	if strings.EqualFold(s.Metadata.Configuration["delta.enableExpiredLogCleanup"], "false") {
		return nil
	}
	first := int64(0) // the oldest version to keep
	for _, o := range objects {
		if version, suffix, ok := logFile(o.Key); ok && suffix == ".checkpoint.parquet" && o.Modified.Before(before) {
			first = version
		}
	}
	for _, o := range objects {
		if version, _, ok := logFile(o.Key); ok && version < first {
			expired = append(expired, o)
		}
	}
	return expired
}

// History lists the files of the log up to the snapshot's version. They may go once a later version has a checkpoint.
func (s *Snapshot) History(ctx context.Context) (keys []string, err error) {
	objects, err := s.Store.List(ctx, store.Query{Prefix: s.Dir + logDir + "0", KeysOnly: true})
	for _, o := range objects {
		if version, _, ok := logFile(o.Key); ok && version <= s.Version {
			keys = append(keys, o.Key)
		}
	}
	return keys, err
}
