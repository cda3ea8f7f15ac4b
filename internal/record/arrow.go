package record

import (
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/internal/schema"
)

type arrowBatch struct {
	origin   string
	firstRow int64
	batches  []arrow.RecordBatch
}

// Arrow makes a batch of record batches that share a schema, and retains them.
// Structs and lists are nested data, as in JSON; a map is a JSON value.
func Arrow(origin string, firstRow int64, batches ...arrow.RecordBatch) Batch {
	for _, b := range batches {
		b.Retain()
	}
	return &arrowBatch{origin, firstRow, batches}
}

func (b *arrowBatch) Origin() string               { return b.origin }
func (b *arrowBatch) Columns() []arrow.RecordBatch { return b.batches }

func (b *arrowBatch) Size() (size int) {
	for _, batch := range b.batches {
		size += rowsSize(batch.Columns(), 0, int(batch.NumRows()))
	}
	return size
}

func (b *arrowBatch) Release() {
	for _, batch := range b.batches {
		batch.Release()
	}
}

func (b *arrowBatch) Fields() (fields []schema.Column) {
	if len(b.batches) > 0 {
		for _, f := range b.batches[0].Schema().Fields() {
			fields = append(fields, ArrowColumn(f.Name, f.Type))
		}
	}
	return fields
}

func (b *arrowBatch) Decode(row *Row, v Visitor) error {
	line := b.firstRow
	for _, batch := range b.batches {
		read := members(batch.Schema().Fields(), batch.Columns())
		for i := range int(batch.NumRows()) {
			row.Reset()
			row.Line, line = line, line+1
			if read(row, "", i); row.overfull() {
				return &BadRow{Origin: b.origin, Line: row.Line, Err: row.tooManyValues()}
			}
			if err := v.Row(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// reader appends element i of an array to a row.
type reader func(row *Row, key string, i int)

func members(fields []arrow.Field, columns []arrow.Array) reader {
	readers := make([]reader, len(columns))
	for c, column := range columns {
		readers[c] = nullable(column)
	}
	return func(row *Row, key string, i int) {
		opened := row.Open(key, Object)
		for c, read := range readers {
			read(row, fields[c].Name, i)
		}
		row.Close(opened)
	}
}

// Elements returns a function that appends element i of an array to a row.
func Elements(column arrow.Array) func(row *Row, key string, i int) { return nullable(column) }

func nullable(column arrow.Array) reader {
	read := present(column)
	if column.NullN() == 0 {
		return read
	}
	return func(row *Row, key string, i int) {
		if column.IsNull(i) {
			row.Push(key, Null)
		} else {
			read(row, key, i)
		}
	}
}

func integers[T ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32](kind Kind, values []T) reader {
	return func(row *Row, key string, i int) { row.Push(key, kind).Int = int64(values[i]) }
}

// micros reads times of any unit, dropping what is finer than a microsecond.
func micros[T ~int32 | ~int64](kind Kind, values []T, unit arrow.TimeUnit) reader {
	if unit == arrow.Nanosecond {
		return func(row *Row, key string, i int) { row.Push(key, kind).Int = floorDiv(int64(values[i]), 1000) }
	}
	factor := int64(unit.Multiplier()) / 1000
	return func(row *Row, key string, i int) { row.Push(key, kind).Int = int64(values[i]) * factor }
}

func floorDiv(a, b int64) int64 { return (a - (a%b+b)%b) / b }

func texts(kind Kind, value func(int) string) reader {
	return func(row *Row, key string, i int) { row.Push(key, kind).Text = value(i) }
}

// present reads the elements that are not null.
func present(column arrow.Array) reader {
	switch a := column.(type) {
	case *array.Null:
		return func(row *Row, key string, _ int) { row.Push(key, Null) }
	case *array.Boolean:
		return func(row *Row, key string, i int) {
			if t := row.Push(key, Bool); a.Value(i) {
				t.Int = 1
			}
		}
	case *array.String:
		if !utf8.Valid(a.ValueBytes()) {
			return checkedText(a.Value)
		}
		return func(row *Row, key string, i int) { row.Push(key, Text).Text = a.Value(i) }
	case array.StringLike:
		return checkedText(a.Value)
	case interface{ Value(int) []byte }:
		return texts(Binary, func(i int) string { return Borrow(a.Value(i)) })
	case *array.Struct:
		fields := a.DataType().(*arrow.StructType).Fields()
		columns := make([]arrow.Array, len(fields))
		for c := range columns {
			columns[c] = a.Field(c)
		}
		return members(fields, columns)
	case *array.Map:
		return mapAsJSON(a)
	case array.ListLike:
		item := nullable(a.ListValues())
		return func(row *Row, key string, i int) {
			opened := row.Open(key, Array)
			for j, end := a.ValueOffsets(i); j < end && !row.overfull(); j++ {
				item(row, "", int(j))
			}
			row.Close(opened)
		}
	case *array.Dictionary:
		entry := nullable(a.Dictionary())
		return func(row *Row, key string, i int) { entry(row, key, a.GetValueIndex(i)) }
	case *array.RunEndEncoded:
		entry := nullable(a.Values())
		return func(row *Row, key string, i int) { entry(row, key, a.GetPhysicalIndex(i)) }
	case array.ExtensionArray:
		return extension(a)
	}
	return numeric(column)
}

// checkedText reads bytes that are not UTF-8 as binary, which keeps them whole.
func checkedText(value func(int) string) reader {
	return func(row *Row, key string, i int) {
		t := row.Push(key, Text)
		if t.Text = value(i); !utf8.ValidString(t.Text) {
			t.Kind = Binary
		}
	}
}

func numeric(column arrow.Array) reader {
	switch a := column.(type) {
	case *array.Int8:
		return integers(Int, a.Values())
	case *array.Int16:
		return integers(Int, a.Values())
	case *array.Int32:
		return integers(Int, a.Values())
	case *array.Int64:
		return integers(Int, a.Values())
	case *array.Uint8:
		return integers(Int, a.Values())
	case *array.Uint16:
		return integers(Int, a.Values())
	case *array.Uint32:
		return integers(Int, a.Values())
	case *array.Uint64:
		return func(row *Row, key string, i int) {
			if v := a.Value(i); v <= math.MaxInt64 {
				row.Push(key, Int).Int = int64(v)
			} else {
				row.Push(key, Number).Text = strconv.FormatUint(v, 10)
			}
		}
	case *array.Float16:
		return func(row *Row, key string, i int) { row.AddFloat(key, float64(a.Value(i).Float32())) }
	case *array.Float32:
		return func(row *Row, key string, i int) { row.AddFloat(key, float64(a.Value(i))) }
	case *array.Float64:
		return func(row *Row, key string, i int) { row.AddFloat(key, a.Value(i)) }
	case *array.Decimal128:
		raw, scale := Borrow(arrow.Decimal128Traits.CastToBytes(a.Values())), a.DataType().(arrow.DecimalType).GetScale()
		return func(row *Row, key string, i int) {
			t := row.Push(key, Decimal)
			t.Text, t.Scale = raw[16*i:16*i+16], int8(scale)
		}
	case *array.Decimal32:
		return scaled(a, func(i int, scale int32) string { return a.Value(i).ToString(scale) })
	case *array.Decimal64:
		return scaled(a, func(i int, scale int32) string { return a.Value(i).ToString(scale) })
	case *array.Decimal256:
		return scaled(a, func(i int, scale int32) string { return a.Value(i).ToString(scale) })
	}
	return temporal(column)
}

func scaled(a arrow.Array, spell func(i int, scale int32) string) reader {
	scale := a.DataType().(arrow.DecimalType).GetScale()
	return texts(Number, func(i int) string { return spell(i, scale) })
}

func temporal(column arrow.Array) reader {
	switch a := column.(type) {
	case *array.Date32:
		return integers(Date, a.Values())
	case *array.Date64:
		return func(row *Row, key string, i int) { row.Push(key, Date).Int = floorDiv(int64(a.Value(i)), 86_400_000) }
	case *array.Time32:
		return micros(Time, a.Values(), a.DataType().(*arrow.Time32Type).Unit)
	case *array.Time64:
		return micros(Time, a.Values(), a.DataType().(*arrow.Time64Type).Unit)
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		if t.TimeZone == "" {
			return micros(Naive, a.Values(), t.Unit)
		}
		return micros(Timestamp, a.Values(), t.Unit)
	}
	return texts(Text, column.ValueStr)
}

func extension(a array.ExtensionArray) reader {
	name := a.ExtensionType().ExtensionName()
	if text, ok := a.Storage().(array.StringLike); ok && name == "arrow.json" {
		return texts(JSON, text.Value)
	}
	if raw, ok := a.Storage().(*array.FixedSizeBinary); ok && name == "arrow.uuid" {
		return texts(Text, func(i int) string {
			h := hex.EncodeToString(raw.Value(i))
			return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
		})
	}
	return present(a.Storage())
}

func mapAsJSON(a *array.Map) reader {
	keys, items := nullable(a.Keys()), nullable(a.Items())
	return func(row *Row, key string, i int) {
		opened := row.Open(key, Object)
		for j, end := a.ValueOffsets(i); j < end; j++ {
			if row.overfull() {
				return // and the row stays so, to be refused
			}
			at := len(row.Tokens)
			keys(row, "", int(j))
			name := row.Keep(row.Tokens[at].AppendValue(row.Scratch()))
			if row.Next(at) > at+1 {
				name = row.Keep(row.AppendJSON(row.Scratch(), at))
			}
			row.Tokens = row.Tokens[:at]
			items(row, name, int(j))
		}
		row.Close(opened)
		document := row.Keep(row.AppendJSON(row.Scratch(), opened))
		row.Tokens = append(row.Tokens[:opened], Token{Key: key, Kind: JSON, Text: document})
	}
}
