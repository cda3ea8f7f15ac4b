package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"silt/internal/record"
	"silt/internal/schema"
)

const (
	copiedGroupBytes = 32 << 20  // Copy ends a row group at this size
	largestCopied    = 256 << 20 // and takes none that is larger than this
	valuesAtOnce     = 4096
)

// ErrNotCopyable means that a file's columns or row groups are not like those that a Writer makes.
var ErrNotCopyable = errors.New("the file cannot be copied column by column")

// Copy appends the rows of a file for which keep is true. Its columns must have been declared.
// It reads one column at a time and NULLs cost it next to nothing, so it suits a table of any width.
func (w *Writer) Copy(ctx context.Context, path string, keep func(row int64) bool) error {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer func() { _ = reader.Close() }()
	columns, err := w.columnsFor(reader)
	if err != nil {
		return err
	}
	var first int64
	for i := range reader.NumRowGroups() {
		group := reader.RowGroup(i)
		places, kept := make([]int, group.NumRows()), 0
		for row := range places {
			if places[row] = -1; keep(first + int64(row)) {
				places[row], kept = kept, kept+1
			}
		}
		if first += group.NumRows(); kept == 0 {
			continue
		}
		if err := readGroup(ctx, group, columns, places); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := w.Append(kept, columns); err != nil {
			return err
		}
		if w.Buffered() < copiedGroupBytes {
			continue
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// columnsFor returns an empty column for each of a file's.
func (w *Writer) columnsFor(reader *file.Reader) ([]*Column, error) {
	described := reader.MetaData()
	columns := make([]*Column, described.Schema.NumColumns())
	for i := range columns {
		stored := described.Schema.Column(i)
		declared, ok := w.index[stored.Name()]
		if !ok || !sameLayout(stored, w.filling.columns[declared].Def) {
			return nil, ErrNotCopyable
		}
		columns[i] = &Column{Def: w.filling.columns[declared].Def}
	}
	for _, group := range described.RowGroups {
		size := group.TotalByteSize
		for _, chunk := range group.Columns { // a dictionary hides the size of its values
			values := chunk.MetaData.NumValues
			if stats := chunk.MetaData.Statistics; stats != nil {
				values -= stats.GetNullCount()
			}
			size += 8 * values
		}
		if size > largestCopied {
			return nil, ErrNotCopyable
		}
	}
	return columns, nil
}

// sameLayout reports whether a stored value's bytes mean the same in a column of ours.
func sameLayout(stored *pq.Column, def schema.Column) bool {
	made, err := node(def)
	if err != nil || len(stored.ColumnPath()) > 1 || stored.MaxRepetitionLevel() > 0 {
		return false
	}
	own := made.(*pq.PrimitiveNode)
	if stored.PhysicalType() != own.PhysicalType() || own.TypeLength() > 0 && stored.TypeLength() != own.TypeLength() {
		return false
	}
	if integer, ok := stored.LogicalType().(pq.IntLogicalType); ok {
		return def.Type == schema.Bigint && integer.IsSigned()
	}
	return stored.LogicalType().Equals(own.LogicalType())
}

// readGroup fills the columns. places has the new number of each row, or -1 for one that is left out.
func readGroup(ctx context.Context, group *file.RowGroupReader, columns []*Column, places []int) error {
	for i, c := range columns {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		chunk, err := group.Column(i)
		if err != nil {
			return err
		}
		c.Reset(c.Def)
		if err := errors.Join(readChunk(chunk, c, places), chunk.Close()); err != nil {
			return fmt.Errorf("column %s: %w", c.Def.Name, err)
		}
	}
	return nil
}

func readChunk(chunk file.ColumnChunkReader, c *Column, places []int) error {
	switch r := chunk.(type) {
	case *file.Int64ColumnChunkReader:
		return readValues(r, places, c.AddInt)
	case *file.Int32ColumnChunkReader:
		return readValues(r, places, func(row int, v int32) { c.AddInt(row, int64(v)) })
	case *file.Float64ColumnChunkReader:
		return readValues(r, places, c.AddFloat)
	case *file.BooleanColumnChunkReader:
		return readValues(r, places, c.addBool)
	case *file.ByteArrayColumnChunkReader:
		return readValues(r, places, func(row int, v parquet.ByteArray) { c.AddText(row, record.Borrow(v)) })
	case *file.FixedLenByteArrayColumnChunkReader:
		return readValues(r, places, c.addFixed)
	}
	return ErrNotCopyable
}

func (c *Column) addBool(row int, v bool) {
	if v {
		c.AddInt(row, 1)
	} else {
		c.AddInt(row, 0)
	}
}

func (c *Column) addFixed(row int, v parquet.FixedLenByteArray) {
	c.mark(row)
	c.data = append(c.data, v...)
}

type valueReader[T any] interface {
	file.ColumnChunkReader
	ReadBatch(rows int64, values []T, defined, repeated []int16) (int64, int, error)
}

func readValues[T any](r valueReader[T], places []int, add func(row int, v T)) error {
	length := min(len(places), valuesAtOnce)
	values, defined, present := make([]T, length), make([]int16, length), r.Descriptor().MaxDefinitionLevel()
	for len(places) > 0 {
		rows, count, err := r.ReadBatch(int64(min(length, len(places))), values, defined, nil)
		if err != nil || rows == 0 {
			return errors.Join(errors.New("damaged Parquet: it lacks some of its rows"), err, r.Err())
		}
		for row, next := 0, 0; next < count; row++ {
			if defined[row] != present {
				continue
			}
			if places[row] >= 0 {
				add(places[row], values[next])
			}
			next++
		}
		places = places[rows:]
	}
	return nil
}
