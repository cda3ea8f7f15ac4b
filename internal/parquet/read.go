package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"silt/internal/pool"
	"silt/internal/record"
)

// A batch stays in the processor's cache from its decoding to its normalizing.
// Its rows are bounded too, since a dictionary hides how long they are.
const (
	batchBytes = 512 << 10
	batchRows  = 4096
)

// Read cuts any Parquet file into batches. done is the share of its rows read so far.
func Read(ctx context.Context, whole parquet.ReaderAtSeeker, origin string, emit func(batch record.Batch, done float64) error) (err error) {
	wrap := func(err error) error { return fmt.Errorf("%s: %w", origin, err) }
	defer func() { // the library panics on some damage
		if cause := recover(); cause != nil {
			err = wrap(fmt.Errorf("damaged Parquet: %v", cause))
		}
	}()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	reader, err := file.NewParquetReader(whole, file.WithReadProps(properties))
	if err != nil {
		return wrap(fmt.Errorf("not a whole Parquet file: %w", err))
	}
	var size int64
	for i := range reader.NumRowGroups() {
		size += reader.MetaData().RowGroup(i).TotalByteSize()
	}
	rowBytes := size/max(reader.NumRows(), 1) + 8*int64(reader.MetaData().Schema.NumColumns()) + 1
	table, err := pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: max(min(batchBytes/rowBytes, batchRows, reader.NumRows()), 1)}, pool.Arrow{})
	if err != nil {
		return wrap(err)
	}
	batches, err := table.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return wrap(err)
	}
	defer batches.Release()
	if reader.NumRows() == 0 { // its columns are still worth a table
		builder := array.NewRecordBuilder(memory.DefaultAllocator, batches.Schema())
		return emit(record.Arrow(origin, 1, builder.NewRecordBatch()), 1)
	}
	var rows int64
	for batches.Next() {
		batch := batches.RecordBatch()
		rows += batch.NumRows()
		if err := emit(record.Arrow(origin, rows-batch.NumRows()+1, batch), float64(rows)/float64(reader.NumRows())); err != nil {
			return err
		}
	}
	if err := batches.Err(); err != nil && !errors.Is(err, io.EOF) {
		return wrap(fmt.Errorf("after row %d: %w", rows, err))
	}
	if rows != reader.NumRows() {
		return wrap(fmt.Errorf("damaged Parquet: it gives %d of its %d rows", rows, reader.NumRows()))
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
