package record_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"silt/internal/record"
)

func TestAStreamIsCutByTheTextThatItsRowsShare(t *testing.T) {
	const rows = 1000
	kind := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	builder := array.NewDictionaryBuilder(memory.DefaultAllocator, kind).(*array.BinaryDictionaryBuilder)
	for range rows {
		if err := builder.AppendString(strings.Repeat("x", 100_000)); err != nil {
			t.Fatal(err)
		}
	}
	columns := arrow.NewSchema([]arrow.Field{{Name: "x", Type: kind}}, nil)
	stream, err := array.NewRecordReader(columns, []arrow.RecordBatch{array.NewRecordBatch(columns, []arrow.Array{builder.NewArray()}, rows)})
	if err != nil {
		t.Fatal(err)
	}
	var last, longest int64
	err = record.ReadArrow(stream, "stream", func(b record.Batch) error {
		first := last
		return b.Decode(&record.Row{}, record.VisitFunc(func(row *record.Row) error {
			last, longest = row.Line, max(longest, row.Line-first)
			return nil
		}))
	})
	if err != nil || last != rows || longest > 64 {
		t.Errorf("%d rows, up to %d in a batch: %v", last, longest, err)
	}
}
