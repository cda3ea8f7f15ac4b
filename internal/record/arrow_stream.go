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
	bytes := 0
	flush := func() error {
		batch := &arrowBatch{origin, first, held}
		held, first, rows, bytes = nil, first+rows, 0, 0
		return emit(batch)
	}
	defer func() { (&arrowBatch{batches: held}).Release() }()
	for stream.Next() {
		for part, size := range Slices(stream.RecordBatch(), int(wanted)) {
			if held, rows, bytes = append(held, part), rows+part.NumRows(), bytes+size; rows < wanted && bytes < BatchBytes {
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
