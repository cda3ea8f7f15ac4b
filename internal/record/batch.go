package record

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"silt/internal/schema"
)

// Limits on input, far above what real data needs.
const (
	MaxDepth = 200       // of objects and arrays within a record
	MaxBytes = 256 << 20 // of one record
)

// Sizes of a batch's input.
const (
	BatchBytes = 2 << 20        // a good one
	LargeBatch = 2 * BatchBytes // only a large record takes a batch past this
)

// Batch is a run of records that are not decoded yet. Decoding is most of a
// source's work, and this way it happens on every core.
type Batch interface {
	// Decode fills row with each record in turn and calls the visitor. It may
	// be called again, and gives the same records. It returns the visitor's
	// error, or its own if the rest of the batch cannot be read.
	Decode(row *Row, v Visitor) error
	// Fields are the top-level keys whose types the source knows, named in its
	// spelling. A new column takes its field's type and exists even without a
	// value. A field with no Type only reserves its name.
	Fields() []schema.Column
	// Origin names where the records came from, such as a file. It holds no secret.
	Origin() string
	// Release frees the input. It is called once.
	Release()
}

// Columnar is a Batch whose records lie in Arrow columns, one for each of its Fields.
type Columnar interface {
	Columns() []arrow.RecordBatch
}

// Size is about how many bytes a batch's records take. A batch that may hold a large record has a method Size.
func Size(b Batch) int {
	if sized, ok := b.(interface{ Size() int }); ok {
		return sized.Size()
	}
	return BatchBytes
}

// Visitor receives the records of a batch.
type Visitor interface {
	Row(*Row) error
	// Bad reports a record that cannot be decoded. If it returns nil, decoding
	// goes on with the next record.
	Bad(*BadRow) error
}

// BadRow is a record that cannot be loaded.
type BadRow struct {
	Origin string
	Line   int64
	Raw    string // the record as it was written
	Err    error
}

func (b *BadRow) Error() string { return fmt.Sprintf("%s:%d: %v", b.Origin, b.Line, b.Err) }

func (b *BadRow) Unwrap() error { return b.Err }

// VisitFunc is a Visitor that stops at the first bad record.
type VisitFunc func(*Row) error

// Row implements Visitor.
func (f VisitFunc) Row(r *Row) error { return f(r) }

// Bad implements Visitor.
func (VisitFunc) Bad(b *BadRow) error { return b }
