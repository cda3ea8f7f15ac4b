package lake

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"silt/internal/store"
)

const (
	// removedDir keeps the plain files that left a tracked table, as a Delta table keeps its own.
	removedDir = "_dlt_removed/"
	// removedSuffix hides them from globs such as **/*.parquet.
	removedSuffix = ".removed"
)

// setAside copies the plain files that a change deletes. A copy's name begins with the time, by which it expires.
func (s *staging) setAside(ctx context.Context, c *change) error {
	c.Kept = map[string]string{}
	for _, key := range c.Delete {
		c.Kept[key] = fmt.Sprintf("%s%s/%d.%s.%s%s", removedDir, c.Table, s.began.Unix(), digest(key), formatOf(key), removedSuffix)
	}
	return each(ctx, c.Delete, func(ctx context.Context, _ int, key string) error {
		return s.store.Copy(ctx, c.Kept[key], s.store.URL(key))
	})
}

// expiredCopies lists the files that were set aside for a table longer ago than the retention.
func (l *Lake) expiredCopies(ctx context.Context, table string, retention time.Duration) (expired []store.Object, err error) {
	objects, err := l.store.List(ctx, store.Query{Prefix: removedDir + table + "/"})
	for _, o := range objects {
		seconds, _, _ := strings.Cut(path.Base(o.Key), ".")
		if at, err := strconv.ParseInt(seconds, 10, 64); err == nil && time.Since(time.Unix(at, 0)) >= retention {
			expired = append(expired, o)
		}
	}
	return expired, err
}
