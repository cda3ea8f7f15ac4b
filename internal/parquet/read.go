package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"silt/internal/fault"
	"silt/internal/record"
)

const (
	// A batch stays in the processor's cache from its decoding to its normalizing.
	batchBytes = 512 << 10
	batchRows  = 4096
	// Dictionaries and runs hide how long rows are. A batch whose decoding takes more than this is begun again with fewer.
	decodingBytes = 16 << 20
	fewerRows     = 16 // times
	growth        = 2  // of a buffer, over what it must hold
)

// Read cuts any Parquet file into batches. done is the share of its rows read so far.
func Read(ctx context.Context, whole parquet.ReaderAtSeeker, origin string, emit func(batch record.Batch, done float64) error) (err error) {
	r := &reader{origin: origin, emit: emit}
	defer func() { // the library panics on some damage
		if cause := recover(); cause != nil {
			err = r.wrap(fmt.Errorf("damaged Parquet: %v", cause))
		}
	}()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	if r.file, err = file.NewParquetReader(whole, file.WithReadProps(properties)); err != nil {
		return r.wrap(fmt.Errorf("not a whole Parquet file: %w", err))
	}
	if r.table, err = pqarrow.NewFileReader(r.file, pqarrow.ArrowReadProperties{}, &r.memory); err != nil {
		return r.wrap(err)
	}
	if r.file.NumRows() == 0 { // its columns are still worth a table
		columns, err := r.table.Schema()
		if err != nil {
			return r.wrap(err)
		}
		return emit(record.Arrow(origin, 1, array.NewRecordBuilder(memory.DefaultAllocator, columns).NewRecordBatch()), 1)
	}
	for _, groups := range r.stretches() {
		if err := r.readStretch(ctx, groups); err != nil {
			return err
		}
	}
	if r.rows != r.file.NumRows() {
		return r.wrap(fmt.Errorf("damaged Parquet: it gives %d of its %d rows", r.rows, r.file.NumRows()))
	}
	return nil
}

type reader struct {
	origin string
	emit   func(batch record.Batch, done float64) error
	file   *file.Reader
	table  *pqarrow.FileReader
	memory allowance
	rows   int64 // emitted so far
}

func (r *reader) wrap(err error) error { return fmt.Errorf("%s: %w", r.origin, err) }

// stretches lists the row groups, with short ones together so that they fill batches.
func (r *reader) stretches() (all [][]int) {
	rows := int64(batchRows)
	for i, group := range r.file.MetaData().RowGroups {
		if rows >= batchRows {
			all, rows = append(all, nil), 0
		}
		all[len(all)-1] = append(all[len(all)-1], i)
		rows += group.NumRows
	}
	return all
}

func (r *reader) readStretch(ctx context.Context, groups []int) error {
	var size, rows int64
	for _, i := range groups {
		group := r.file.MetaData().RowGroups[i]
		size, rows = size+group.TotalByteSize, rows+group.NumRows
	}
	rowBytes := max(size/max(rows, 1), 0) + 8*int64(r.file.MetaData().Schema.NumColumns()) + 1
	first := r.rows
	for length := max(min(batchBytes/rowBytes, batchRows), 1); ; length = max(length/fewerRows, 1) {
		err := r.readBatches(ctx, groups, length, r.rows-first)
		if !r.memory.exceeded {
			return err
		}
		if length == 1 {
			return fault.WithHint(fmt.Errorf("%s:%d: a record is over the limit of %d MB", r.origin, r.rows+1, record.MaxBytes>>20),
				"Split it into several records.")
		}
	}
}

// readBatches reads row groups in batches of a length, and passes over their first rows.
func (r *reader) readBatches(ctx context.Context, groups []int, length, skip int64) error {
	r.memory, r.table.Props.BatchSize = allowance{}, length
	limit := decodingBytes + growth*r.dictionaryBytes(groups)
	if length == 1 {
		limit += growth * record.MaxBytes
	}
	batches, err := r.table.GetRecordReader(ctx, nil, groups)
	if err != nil {
		return r.wrap(err)
	}
	for r.memory.within(limit, batches.Next) {
		batch := batches.RecordBatch()
		known := min(skip, batch.NumRows())
		if skip -= known; known < batch.NumRows() {
			err = r.emitFrom(batch, known)
		}
		if err != nil {
			batches.Release()
			return err
		}
	}
	if r.memory.exceeded {
		return nil // the reader was stopped halfway, so its buffers are left to the collector
	}
	defer batches.Release()
	if err := batches.Err(); err != nil && !errors.Is(err, io.EOF) {
		return r.wrap(fmt.Errorf("after row %d: %w", r.rows, err))
	}
	return nil
}

// dictionaryBytes bounds the dictionaries that the file asks to be kept as such. A batch of any length holds them twice.
func (r *reader) dictionaryBytes(groups []int) (size int) {
	for column, leaf := range r.table.Manifest.ColIndexToField {
		if leaf.Field.Type.ID() != arrow.DICTIONARY {
			continue
		}
		for _, i := range groups {
			size += 2 * int(r.file.MetaData().RowGroups[i].Columns[column].MetaData.TotalUncompressedSize)
		}
	}
	return size
}

func (r *reader) emitFrom(batch arrow.RecordBatch, from int64) error {
	rest := batch.NewSlice(from, batch.NumRows())
	defer rest.Release()
	for part := range record.Slices(rest, batchRows) {
		records := record.Arrow(r.origin, r.rows+1, part)
		r.rows += part.NumRows()
		part.Release()
		if err := r.emit(records, float64(r.rows)/float64(r.file.NumRows())); err != nil {
			return err
		}
	}
	return nil
}

// Varied tells, for each column of a file's first row group, whether a fair
// share of its rows have values that no small dictionary holds. It is nil for
// a file that cannot be read.
func Varied(path string) map[string]bool {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return nil
	}
	defer func() { _ = reader.Close() }()
	varied := map[string]bool{}
	for i := 0; reader.NumRowGroups() > 0 && i < reader.MetaData().NumColumns(); i++ {
		if chunk, err := reader.MetaData().RowGroup(0).ColumnChunk(i); err == nil {
			if stats, _ := chunk.Statistics(); stats != nil && stats.NumValues() > 0 {
				varied[chunk.PathInSchema().String()] = !chunk.HasDictionaryPage() && 20*stats.NumValues() > chunk.NumValues()
			}
		}
	}
	return varied
}
