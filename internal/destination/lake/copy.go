package lake

import (
	"context"
	"errors"
	"maps"
	"slices"

	"silt/internal/delta"
	"silt/internal/parquet"
	"silt/internal/schema"
)

// copiedColumns is the width from which stored rows are copied without DuckDB, which needs memory and time for every NULL.
const copiedColumns = 1000

// rowFilter picks rows by the index of their file and their number in it.
type rowFilter func(file int, row int64) bool

// copiesByColumn reports whether copyRows is worth a try. It suits partitions too, since each row stays in its own.
func (s *staging) copiesByColumn(t *table, files []*dataFile) bool {
	isForeign := func(f *dataFile) bool { return t.formatOf(f) != parquetFormat || findLoadID(f.key) == "" }
	suits := len(t.fields) >= copiedColumns || len(t.partition) > 0
	return suits && s.format == parquetFormat && !slices.ContainsFunc(files, isForeign)
}

// copyRows writes some of the rows of a table's files to new ones. It may fail with parquet.ErrNotCopyable.
func (s *staging) copyRows(ctx context.Context, t *table, def *schema.Table, files []*dataFile, keep rowFilter) ([]output, error) {
	paths, err := s.fetch(ctx, t, files)
	if err != nil {
		return nil, err
	}
	var outputs []output
	for i := 0; i < len(files); {
		w, err := s.newWriter(t)
		if err != nil {
			return nil, err
		}
		partition := files[i].Partition
		for ; i < len(files) && maps.EqualFunc(files[i].Partition, partition, sameValue); i++ {
			if err := w.Copy(ctx, paths[i], func(row int64) bool { return keep(i, row) }); err != nil {
				w.Abort()
				return nil, err
			}
		}
		written, err := w.Close()
		if err != nil {
			return nil, err
		}
		for _, f := range written {
			outputs = append(outputs, output{path: f.Path, size: f.Bytes, def: def, partition: partition, mixed: true})
		}
	}
	return outputs, nil
}

func sameValue(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// newWriter returns a writer of files that have the table's fields.
func (s *staging) newWriter(t *table) (*parquet.Writer, error) {
	dir, err := s.newPath()
	if err != nil {
		return nil, err
	}
	w := parquet.NewWriter(dir, parquet.Options{Snappy: true, Workers: s.env.Workers(), MaxBytes: targetFileSize})
	for _, f := range t.fields {
		c := f.Column()
		if delta.ParquetField(c).DuckType() == f.DuckType() && !slices.Contains(t.partition, f.Name) {
			w.Declare(c) // a file that has a column of any other type is not copyable
		}
	}
	return w, nil
}

// rewriteWhole writes all the rows of some of a table's files anew.
func (s *staging) rewriteWhole(ctx context.Context, t *table, def *schema.Table, files []*dataFile) ([]output, error) {
	if s.copiesByColumn(t, files) {
		outputs, err := s.copyRows(ctx, t, def, files, func(int, int64) bool { return true })
		if !errors.Is(err, parquet.ErrNotCopyable) {
			return outputs, err
		}
	}
	rows, err := s.scan(ctx, t, def, files)
	if err != nil {
		return nil, err
	}
	return s.write(ctx, t, def, rows, true)
}
