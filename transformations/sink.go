package transformations

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/fault"
)

// A row group is held in memory until it has this many values.
const rowGroupValues = 1 << 20

// sink writes batches as Parquet files, and starts a new one whenever their columns change.
type sink struct {
	dir    string
	paths  []string
	typed  map[string]bool // for each column, whether it has had a type other than null
	schema *arrow.Schema
	writer *pqarrow.FileWriter
}

func newSink(s *cache.Session) (*sink, error) {
	dir, err := s.Scratch()
	return &sink{dir: dir, typed: map[string]bool{}}, err
}

func (k *sink) write(batch arrow.RecordBatch) error {
	if k.writer == nil || !k.schema.Equal(batch.Schema()) {
		if err := errors.Join(k.close(), k.open(batch.Schema())); err != nil {
			return err
		}
	}
	if batch.NumRows() == 0 {
		return nil
	}
	return k.writer.WriteBuffered(batch)
}

func (k *sink) open(schema *arrow.Schema) error {
	if schema.NumFields() == 0 {
		return errors.New("a batch has no columns")
	}
	for _, field := range schema.Fields() {
		k.typed[field.Name] = k.typed[field.Name] || field.Type.ID() != arrow.NULL
	}
	path := filepath.Join(k.dir, fmt.Sprintf("%d.parquet", len(k.paths)))
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithStats(false), parquet.WithDictionaryDefault(false),
		parquet.WithMaxRowGroupLength(int64(max(rowGroupValues/schema.NumFields(), 2048))))
	if k.writer, err = pqarrow.NewFileWriter(schema, file, properties, pqarrow.DefaultWriterProps()); err != nil {
		return errors.Join(err, file.Close())
	}
	k.schema, k.paths = schema, append(k.paths, path)
	return nil
}

func (k *sink) close() error {
	writer := k.writer
	if k.writer = nil; writer == nil {
		return nil
	}
	return writer.Close()
}

func (k *sink) untyped() (names []string) {
	for name, typed := range k.typed {
		if !typed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// defineFiles makes Parquet files the result of a step.
func (g *graph) defineFiles(ctx context.Context, st *step, paths, untyped []string) (*cache.Result, error) {
	if len(paths) == 0 {
		return &cache.Result{Nothing: true}, nil
	}
	if err := g.define(ctx, st, "FROM "+duck.Parquet(paths)); err != nil {
		return nil, st.errorAt(-1, err)
	}
	return &cache.Result{Untyped: untyped}, nil
}

func errNoColumns(st *step) error {
	return fault.WithHint(fmt.Errorf("step %s gave nothing, so its columns are not known", st.name), "Have it give an empty table when it has no rows.")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
