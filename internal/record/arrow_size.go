package record

import (
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// valueBytes is what any value counts for, beside its text.
const valueBytes = 8

// Slices cuts Arrow rows into parts that are no large batches, but for single rows.
// It yields each with its size, for the caller to release.
func Slices(whole arrow.RecordBatch, maxRows int) iter.Seq2[arrow.RecordBatch, int] {
	return func(yield func(arrow.RecordBatch, int) bool) {
		for from, rows := 0, maxRows; from < int(whole.NumRows()); {
			rows = min(rows, maxRows, int(whole.NumRows())-from)
			size := rowsSize(whole.Columns(), from, from+rows)
			if size > LargeBatch && rows > 1 {
				rows /= 2
				continue
			}
			if !yield(whole.NewSlice(int64(from), int64(from+rows)), size) {
				return
			}
			from, rows = from+rows, 2*rows
		}
	}
}

func rowsSize(columns []arrow.Array, from, to int) (size int) {
	for _, column := range columns {
		size += decodedSize(column, from, to)
	}
	return size
}

// decodedSize is what a range of elements takes once each has a copy of its own.
// An array's buffers do not tell, since many elements may share one text.
func decodedSize(column arrow.Array, from, to int) int {
	if from >= to {
		return 0
	}
	size := valueBytes * (to - from)
	switch a := column.(type) {
	case array.BinaryLike:
		return size + int(a.ValueOffset64(to-1)-a.ValueOffset64(from)) + a.ValueLen(to-1)
	case *array.FixedSizeBinary:
		return size + (to-from)*a.DataType().(*arrow.FixedSizeBinaryType).ByteWidth
	case *array.Struct:
		for i := range a.NumField() {
			size += decodedSize(a.Field(i), from, to)
		}
	case array.ExtensionArray:
		return decodedSize(a.Storage(), from, to)
	case array.ListLike:
		return size + sumPresent(a, from, to, func(i int) int {
			start, end := a.ValueOffsets(i)
			return decodedSize(a.ListValues(), int(start), int(end))
		})
	case *array.Dictionary:
		return size + sumPresent(a, from, to, func(i int) int { return elementSize(a.Dictionary(), a.GetValueIndex(i)) })
	case *array.RunEndEncoded:
		return size + sumPresent(a, from, to, func(i int) int { return elementSize(a.Values(), a.GetPhysicalIndex(i)) })
	case array.ViewLike:
		return size + sumPresent(a, from, to, func(i int) int { return a.ValueHeader(i).Len() })
	}
	return size
}

func elementSize(column arrow.Array, i int) int { return decodedSize(column, i, i+1) }

func sumPresent(column arrow.Array, from, to int, size func(i int) int) (sum int) {
	for i := from; i < to; i++ {
		if column.IsValid(i) {
			sum += size(i)
		}
	}
	return sum
}
