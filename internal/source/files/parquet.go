package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"silt/internal/record"
)

func (in *input) readParquet(ctx context.Context, whole seekable) (err error) {
	defer func() { // the library panics on some damage
		if cause := recover(); cause != nil {
			err = in.wrap(fmt.Errorf("damaged Parquet: %v", cause))
		}
	}()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	reader, err := parquetfile.NewParquetReader(whole, parquetfile.WithReadProps(properties))
	if err != nil {
		return in.wrap(fmt.Errorf("not a whole Parquet file: %w", err))
	}
	var size int64
	for i := range reader.NumRowGroups() {
		size += reader.MetaData().RowGroup(i).TotalByteSize()
	}
	rowBytes := size/max(reader.NumRows(), 1) + 8*int64(reader.MetaData().Schema.NumColumns()) + 1
	table, err := pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: max(min(record.BatchBytes/rowBytes, reader.NumRows()), 1)}, memory.DefaultAllocator)
	if err != nil {
		return in.wrap(err)
	}
	batches, err := table.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return in.wrap(err)
	}
	defer batches.Release()
	if reader.NumRows() == 0 { // its columns are still worth a table
		builder := array.NewRecordBuilder(memory.DefaultAllocator, batches.Schema())
		return in.emit(record.Arrow(in.name, 1, builder.NewRecordBatch()))
	}
	length, _ := whole.Seek(0, io.SeekEnd)
	var rows int64
	for batches.Next() {
		batch := batches.RecordBatch()
		rows += batch.NumRows()
		in.stream.count = int64(float64(length) * float64(rows) / float64(reader.NumRows()))
		if err := in.emit(record.Arrow(in.name, rows-batch.NumRows()+1, batch)); err != nil {
			return err
		}
	}
	if err := batches.Err(); err != nil && !errors.Is(err, io.EOF) {
		return in.wrap(fmt.Errorf("after row %d: %w", rows, err))
	}
	if rows != reader.NumRows() {
		return in.wrap(fmt.Errorf("damaged Parquet: it gives %d of its %d rows", rows, reader.NumRows()))
	}
	return nil
}
