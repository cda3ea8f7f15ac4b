package sqldb

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"silt/internal/record"
)

// decoder fills in the kind and value of a token. A value that its column's
// type cannot hold, such as NaN or 0000-00-00, becomes text and so a variant.
type decoder func(row *record.Row, t *record.Token, raw []byte)

func decodeText(_ *record.Row, t *record.Token, raw []byte) {
	if t.Kind, t.Text = record.Text, record.Borrow(raw); !utf8.Valid(raw) {
		t.Kind = record.Binary
	}
}

func decodeBytes(_ *record.Row, t *record.Token, raw []byte) {
	t.Kind, t.Text = record.Binary, record.Borrow(raw)
}

func decodeJSON(row *record.Row, t *record.Token, raw []byte) {
	if decodeText(row, t, raw); t.Kind == record.Text && json.Valid(raw) {
		t.Kind = record.JSON
	}
}

func decodeNumber(row *record.Row, t *record.Token, raw []byte) {
	text := record.Borrow(raw)
	for len(text) > 1 && text[0] == '0' && text[1] != '.' { // MySQL's ZEROFILL
		text = text[1:]
	}
	n, ok := record.ParseNumber(text)
	if !ok {
		decodeText(row, t, raw)
		return
	}
	t.Kind, t.Text = record.Number, text
	if whole, fits := n.Int64(); n.Integer && fits {
		t.Kind, t.Int = record.Int, whole
	}
}

func decodeFloat(row *record.Row, t *record.Token, raw []byte) {
	if f, err := strconv.ParseFloat(record.Borrow(raw), 64); err == nil {
		t.Kind, t.Int = record.Float, int64(math.Float64bits(f))
	} else {
		decodeText(row, t, raw)
	}
}

// decodeInstant reads text as a Timestamp, a Naive or a Date.
func decodeInstant(kind record.Kind) decoder {
	return func(row *record.Row, t *record.Token, raw []byte) {
		at, ok := record.ParseInstant(record.Borrow(raw))
		switch {
		case !ok:
			decodeText(row, t, raw)
		case at.HasZone:
			t.Kind, t.Int = record.Timestamp, at.Micros
		case kind != record.Date:
			t.Kind, t.Int = kind, at.Micros
		case at.Micros%record.MicrosPerDay == 0:
			t.Kind, t.Int = record.Date, at.Micros/record.MicrosPerDay
		default:
			t.Kind, t.Int = record.Naive, at.Micros
		}
	}
}

func decodeClock(row *record.Row, t *record.Token, raw []byte) {
	if micros, ok := record.ParseTime(record.Borrow(raw)); ok {
		t.Kind, t.Int = record.Time, micros
	} else {
		decodeText(row, t, raw)
	}
}

// decodeBits reads a big-endian number of up to 64 bits.
func decodeBits(row *record.Row, t *record.Token, raw []byte) {
	var n uint64
	for _, b := range raw {
		n = n<<8 | uint64(b)
	}
	decodeNumber(row, t, record.Bytes(row.Keep(strconv.AppendUint(row.Scratch(), n, 10))))
}

// sizeOf reads the numbers of a declared type such as DECIMAL(10, 2).
func sizeOf(declared string) (precision, scale int) {
	_, inside, _ := strings.Cut(declared, "(")
	inside, _, _ = strings.Cut(inside, ")")
	first, second, _ := strings.Cut(inside, ",")
	precision, _ = strconv.Atoi(strings.TrimSpace(first))
	scale, _ = strconv.Atoi(strings.TrimSpace(second))
	return max(precision, 0), scale
}
