package lake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"silt/internal/delta"
	"silt/internal/schema"
)

// unusedFor is how long a fetched file stays on the local disk without being read.
const unusedFor = 7 * 24 * time.Hour

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// cacheDir holds local copies from this dataset. They can be deleted at any time between runs.
func (l *Lake) cacheDir() string { return filepath.Join(l.env.Dir, "lake", digest(l.store.URL(""))) }

func (f *dataFile) cacheName() string { return digest(fmt.Sprint(f.key, " ", f.Size, " ", f.Modified)) }

// fetch returns local paths of some of a table's files, and downloads those that it does not have.
func (l *Lake) fetch(ctx context.Context, t *table, files []*dataFile) ([]string, error) {
	paths := make([]string, len(files))
	if !l.remote() {
		for i, f := range files {
			paths[i] = l.store.URL(f.key)
		}
		return paths, nil
	}
	dir := filepath.Join(l.cacheDir(), digest(t.name))
	err := each(ctx, files, func(ctx context.Context, i int, f *dataFile) error {
		paths[i] = filepath.Join(dir, f.cacheName())
		if os.Chtimes(paths[i], time.Time{}, time.Now()) == nil {
			if info, err := os.Stat(paths[i]); err == nil && info.Size() == f.Size {
				return nil
			}
		}
		return l.store.Download(ctx, f.key, paths[i])
	})
	evict(dir, t)
	return paths, err
}

// evict deletes copies that have long been unused, and sooner those of files that left the table.
func evict(dir string, t *table) {
	live := make(map[string]bool, len(t.files))
	for _, f := range t.files {
		live[f.cacheName()] = true
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && (time.Since(info.ModTime()) > unusedFor || !live[entry.Name()] && time.Since(info.ModTime()) > time.Hour) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (t *table) formatOf(f *dataFile) format {
	if t.log != nil {
		return parquetFormat
	}
	return formatOf(f.key)
}

// parquetScan is a SELECT of the table's fields, with each row's place, from local Parquet files.
func (t *table) parquetScan(files []*dataFile, paths []string) string {
	scan := delta.Scan{Fields: t.fields, Partition: t.partition, Paths: paths}
	for _, f := range files {
		scan.Files = append(scan.Files, f.File)
	}
	return scan.SQL()
}

// scan is a SELECT of the table's fields from some of its files, in any format.
func (l *Lake) scan(ctx context.Context, t *table, def *schema.Table, files []*dataFile) (string, error) {
	paths, err := l.fetch(ctx, t, files)
	if err != nil {
		return "", err
	}
	var order []dialect
	groups := map[dialect][]string{}
	for i, f := range files {
		d := dialect{format: t.formatOf(f)}
		if d.format != parquetFormat {
			if d, err = dialectOf(paths[i], d.format); err != nil {
				return "", err
			}
		}
		if groups[d] == nil {
			order = append(order, d)
		}
		groups[d] = append(groups[d], paths[i])
	}
	if len(order) == 0 {
		order = []dialect{{format: parquetFormat}}
	}
	parts := make([]string, len(order))
	for i, d := range order {
		if d.format == parquetFormat { // only a Delta table has partitions, and it has no other format
			parts[i] = "SELECT " + t.fieldList() + " FROM (" + t.parquetScan(files, groups[d]) + ")"
		} else {
			parts[i] = d.scan(def, t.fields, groups[d])
		}
	}
	return strings.Join(parts, " UNION ALL "), nil
}

// measure reads statistics from the footers of the Parquet files for which the log has none.
func (l *Lake) measure(ctx context.Context, t *table, files []*dataFile, fields delta.Fields) ([]delta.Stats, error) {
	stats := make([]delta.Stats, len(files))
	return stats, each(ctx, files, func(ctx context.Context, i int, f *dataFile) error {
		if stats[i] = f.ParseStats(); stats[i].Rows != nil && (fields == nil || stats[i].Min != nil) || t.formatOf(f) != parquetFormat {
			return nil
		}
		footer, _, err := l.footerAt(ctx, l.store.URL(f.key))
		if err == nil {
			stats[i] = footer.Stats(fields)
		}
		return err
	})
}
