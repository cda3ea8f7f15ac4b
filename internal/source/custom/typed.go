package custom

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"silt/internal/record"
	"silt/internal/schema"
)

// typedBatch restores Python's dates, decimals and bytes. They travel as text
// that starts with a mark and a letter for the type. The mark is new in each run, so
// that no real text can pass for one.
type typedBatch struct {
	record.Batch
	mark string
}

func newTypedBatch(data []byte, origin, mark string, line int64) record.Batch {
	batch := record.JSONValues(data, origin, line)
	if !bytes.Contains(data, []byte(mark)) {
		return batch
	}
	return typedBatch{batch, mark}
}

func (b typedBatch) Size() int { return record.Size(b.Batch) }

func (b typedBatch) Decode(row *record.Row, v record.Visitor) error {
	return b.Batch.Decode(row, typedVisitor{v, b.mark})
}

type typedVisitor struct {
	record.Visitor
	mark string
}

func (v typedVisitor) Row(row *record.Row) error {
	for i := range row.Tokens {
		if t := &row.Tokens[i]; len(t.Text) > len(v.mark) && strings.HasPrefix(t.Text, v.mark) {
			restore(row, t, t.Text[len(v.mark)], t.Text[len(v.mark)+1:])
		}
	}
	return v.Visitor.Row(row)
}

// restore leaves a value that does not parse, such as a time with a zone, as text.
func restore(row *record.Row, t *record.Token, letter byte, text string) {
	*t = record.Token{Key: t.Key, Kind: record.Text, Text: text}
	set := func(kind record.Kind, n int64, ok bool) {
		if ok {
			t.Kind, t.Int, t.Text = kind, n, ""
		}
	}
	switch letter {
	case 'd':
		at, ok := record.ParseInstant(text)
		set(record.Date, at.Micros/record.MicrosPerDay, ok)
	case 't':
		micros, ok := record.ParseTime(text)
		set(record.Time, micros, ok)
	case 'f':
		f, err := strconv.ParseFloat(text, 64)
		set(record.Float, int64(math.Float64bits(f)), err == nil)
	case 'b':
		raw, _ := base64.StdEncoding.AppendDecode(row.Scratch(), record.Bytes(text))
		t.Kind, t.Text = record.Binary, row.Keep(raw)
	case 'n':
		n, isNumber := record.ParseNumber(text)
		_, fraction, _ := strings.Cut(text, ".")
		scale := min(max(len(strings.TrimRight(fraction, "0")), 9), schema.MaxDigits) // 9 is dlt's for a new column
		if digits, fits := n.Decimal(schema.MaxDigits, scale); isNumber && fits {
			raw := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(row.Scratch(), digits.LowBits()), uint64(digits.HighBits()))
			t.Kind, t.Text, t.Scale = record.Decimal, row.Keep(raw), int8(scale)
		}
	}
}
