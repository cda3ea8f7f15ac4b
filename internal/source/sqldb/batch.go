package sqldb

import (
	"encoding/binary"
	"fmt"

	"silt/internal/pool"
	"silt/internal/record"
	"silt/internal/schema"
)

// batchBytes is smaller than for JSON, since these rows carry no keys.
const batchBytes = record.BatchBytes / 2

// rawBatch holds values as the database sent them, each after its length, so
// that decoding them is left to the workers.
type rawBatch struct {
	query    *query
	data     []byte
	firstRow int64
}

const (
	lengthBytes = 4
	nullLength  = 1<<32 - 1
)

func (b *rawBatch) Fields() []schema.Column { return b.query.fields() }
func (b *rawBatch) Origin() string          { return b.query.origin }
func (b *rawBatch) Size() int               { return len(b.data) }

func (b *rawBatch) Release() {
	pool.Put(b.data)
}

func (b *rawBatch) Decode(row *record.Row, v record.Visitor) error {
	columns, data := b.query.columns, b.data
	for line := b.firstRow; len(data) > 0; line++ {
		row.Reset()
		row.Line = line
		row.Open("", record.Object)
		for i := range columns {
			size := binary.LittleEndian.Uint32(data)
			data = data[lengthBytes:]
			row.Add(record.Token{Key: columns[i].Name})
			if size != nullLength {
				columns[i].decode(row, &row.Tokens[i+1], data[:size])
				data = data[size:]
			}
		}
		row.Close(0)
		if err := v.Row(row); err != nil {
			return err
		}
	}
	return nil
}

// batcher packs rows into batches.
type batcher struct {
	query *query
	emit  func(record.Batch) error
	batch *rawBatch
	rows  int64
}

// add copies a row, in which nil is NULL.
func (b *batcher) add(values [][]byte) error {
	if b.batch == nil {
		b.begin()
	}
	data, start := b.batch.data, len(b.batch.data)
	b.rows++
	for _, value := range values {
		switch {
		case value == nil:
			data = binary.LittleEndian.AppendUint32(data, nullLength)
		case len(data)-start+len(value) > record.MaxBytes:
			return fmt.Errorf("row %d is over the limit of %d MB", b.rows, record.MaxBytes>>20)
		default:
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(value))), value...)
		}
	}
	if b.batch.data = data; len(data) < batchBytes-batchBytes/16 { // so that the next row most likely fits
		return nil
	}
	return b.flush()
}

func (b *batcher) begin() {
	b.batch = &rawBatch{query: b.query, data: pool.Get(batchBytes), firstRow: b.rows + 1}
}

// flush hands over what is left. With no rows at all that is an empty batch, whose fields create the table.
func (b *batcher) flush() error {
	if b.rows == 0 {
		b.begin()
	}
	batch := b.batch
	if b.batch = nil; batch == nil {
		return nil
	}
	return b.emit(batch)
}
