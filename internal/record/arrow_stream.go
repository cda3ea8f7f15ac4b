package record

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// batchCells is a good size for a batch of Arrow values.
const batchCells = 1 << 16

// ReadArrow cuts a stream into batches: large ones so that every core gets a
// part, and small ones together. With no rows it emits one batch, whose columns make the table.
func ReadArrow(stream array.RecordReader, origin string, emit func(Batch) error) error {
	var held []arrow.RecordBatch
	first, rows, wanted := int64(1), int64(0), max(batchCells/int64(max(stream.Schema().NumFields(), 1)), 1024)
	flush := func() error {
		batch := &arrowBatch{origin, first, held}
		held, first, rows = nil, first+rows, 0
		return emit(batch)
	}
	defer func() { (&arrowBatch{batches: held}).Release() }()
	for stream.Next() {
		whole := stream.RecordBatch()
		for from := int64(0); from < whole.NumRows(); from += wanted {
			part := whole.NewSlice(from, min(from+wanted, whole.NumRows()))
			if held, rows = append(held, part), rows+part.NumRows(); rows < wanted {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := stream.Err(); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if first == 1 && rows == 0 {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, stream.Schema())
		defer builder.Release()
		held = append(held, builder.NewRecordBatch())
	}
	if held == nil {
		return nil
	}
	return flush()
}
