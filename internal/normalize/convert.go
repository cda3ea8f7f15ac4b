package normalize

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"silt/internal/record"
	"silt/internal/schema"
)

// A converter stores the token at i in a column's current row, unless the
// column cannot hold it exactly.
type converter func(w *Worker, c *column, i int) bool

func (m *Model) converter(def schema.Column) converter {
	switch def.Type {
	case schema.Bigint:
		return toBigint
	case schema.Double:
		return toDouble
	case schema.Decimal:
		return toDecimal
	case schema.Bool:
		return toBool
	case schema.Timestamp:
		return toTimestamp
	case schema.Date:
		return toDate
	case schema.Time:
		return toTime
	case schema.Binary:
		return toBinary
	case schema.JSON:
		return toJSON
	}
	return toText
}

// physical is a column as the load's files hold it. Delta has no type for a time of day.
func (m *Model) physical(def schema.Column) schema.Column {
	if def.Type == schema.Time && m.props.TableFormat == "delta" {
		def.Type = schema.Text
	}
	return def
}

// typeOf is the type of a new column whose first value is the token at i.
func (w *Worker) typeOf(i int, variant bool) schema.Column {
	switch t := &w.row.Tokens[i]; t.Kind {
	case record.Bool:
		return schema.Column{Type: schema.Bool}
	case record.Int:
		return schema.Column{Type: schema.Bigint}
	case record.Float:
		return schema.Column{Type: schema.Double}
	case record.Number:
		n, _ := record.ParseNumber(t.Text)
		if _, ok := n.Int64(); ok && n.Integer {
			return schema.Column{Type: schema.Bigint}
		}
		if _, ok := n.Decimal(schema.MaxDigits, 0); ok && n.Integer {
			return schema.Column{Type: schema.Decimal, Precision: schema.MaxDigits}
		}
		if _, ok := n.Float64(); ok && !n.Integer {
			return schema.Column{Type: schema.Double}
		}
	case record.Decimal:
		if t.Scale >= 0 && t.Scale <= schema.MaxDigits && t.Decimal().FitsInPrecision(schema.MaxDigits) {
			return schema.Column{Type: schema.Decimal, Precision: schema.MaxDigits, Scale: int(t.Scale)}
		}
	case record.String, record.Text:
		if at, ok := record.ParseInstant(t.Text); ok && at.HasTime && t.Kind == record.String && !variant {
			return schema.Column{Type: schema.Timestamp}
		}
		if w.model.props.StrictText && strings.Contains(t.Text, "\x00") {
			return schema.Column{Type: schema.Binary}
		}
	case record.Timestamp, record.Naive:
		return schema.Column{Type: schema.Timestamp, Naive: t.Kind == record.Naive}
	case record.Date:
		return schema.Column{Type: schema.Date}
	case record.Time:
		return schema.Column{Type: schema.Time}
	case record.Binary:
		return schema.Column{Type: schema.Binary}
	case record.Object, record.Array, record.JSON:
		if w.model.holdsJSON(w.spell(i)) {
			return schema.Column{Type: schema.JSON}
		}
	}
	return schema.Column{Type: schema.Text}
}

// spell returns a value as a text column holds it. It lasts until the next call.
func (w *Worker) spell(i int) string {
	switch t := &w.row.Tokens[i]; {
	case t.Kind == record.Object || t.Kind == record.Array:
		w.scratch = w.row.AppendJSON(w.scratch[:0], i)
	case t.Kind == record.Decimal || t.Kind == record.Binary || t.Text == "":
		w.scratch = t.AppendValue(w.scratch[:0])
	default:
		return t.Text
	}
	return record.Borrow(w.scratch)
}

func isText(t *record.Token) bool { return t.Kind == record.String || t.Kind == record.Text }

// digits reads a number of any kind, or text that is spelled as one.
func (w *Worker) digits(i int) (record.Digits, bool) {
	switch t := &w.row.Tokens[i]; t.Kind {
	case record.Number, record.String, record.Text:
		return record.ParseNumber(t.Text)
	case record.Int, record.Float, record.Decimal:
		w.scratch = t.AppendValue(w.scratch[:0])
		return record.ParseNumber(record.Borrow(w.scratch))
	}
	return record.Digits{}, false
}

func toText(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	text := t.Text
	if t.Kind == record.Binary {
		return false
	} else if !isText(t) {
		text = w.spell(i)
	}
	if w.model.props.StrictText {
		if limit := c.def.Precision; strings.Contains(text, "\x00") || limit > 0 && len(text) > limit && utf8.RuneCountInString(text) > limit {
			return false
		}
	}
	c.values.AddText(c.table.rows, text)
	return true
}

func toBigint(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	v := t.Int
	switch t.Kind {
	case record.Int:
	case record.Float:
		f := t.Float()
		if v = int64(f); f != math.Trunc(f) || f < -0x1p63 || f >= 0x1p63 {
			return false
		}
	default:
		n, ok := w.digits(i)
		if !ok || isText(t) && !n.Integer {
			return false
		}
		if v, ok = n.Int64(); !ok {
			return false
		}
	}
	if c.def.Precision != 0 {
		if unused := 64 - c.def.Bits(); v<<unused>>unused != v {
			return false
		}
	}
	c.values.AddInt(c.table.rows, v)
	return true
}

func toDouble(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	f, ok := t.Float(), t.Kind == record.Float
	if t.Kind == record.Int && t.Int>>52 == 0 {
		f, ok = float64(t.Int), true
	} else if !ok {
		var n record.Digits
		if n, ok = w.digits(i); ok {
			f, ok = n.Float64()
		}
	}
	if ok {
		c.values.AddFloat(c.table.rows, f)
	}
	return ok
}

func toDecimal(w *Worker, c *column, i int) bool {
	if t := &w.row.Tokens[i]; t.Kind == record.Decimal && int(t.Scale) == c.def.Scale && t.Decimal().FitsInPrecision(int32(c.def.Precision)) {
		c.values.AddDecimal(c.table.rows, t.Decimal())
		return true
	}
	n, ok := w.digits(i)
	if !ok {
		return false
	}
	v, ok := n.Decimal(c.def.Precision, c.def.Scale)
	if ok {
		c.values.AddDecimal(c.table.rows, v)
	}
	return ok
}

var boolWords = map[string]int64{"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}

func toBool(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	v, ok := t.Int, t.Kind == record.Bool
	if isText(t) {
		v, ok = boolWords[strings.ToLower(t.Text)]
	} else if !ok {
		if n, number := w.digits(i); number {
			v, ok = n.Int64()
		}
	}
	if ok = ok && v>>1 == 0; ok {
		c.values.AddInt(c.table.rows, v)
	}
	return ok
}

// The seconds from 1970 to the years 1 and 10000.
const firstSecond, endSecond = -62_135_596_800, 253_402_300_800

// instant reads a timestamp, a date, or seconds since 1970.
func (w *Worker) instant(i int) (at record.Instant, ok bool) {
	t := &w.row.Tokens[i]
	switch t.Kind {
	case record.Timestamp, record.Naive:
		return record.Instant{Micros: t.Int}, true
	case record.Date:
		return record.Instant{Micros: t.Int * record.MicrosPerDay}, true
	case record.String, record.Text:
		// Fewer digits than nine are more likely a year or a compact date.
		if at, ok = record.ParseInstant(t.Text); ok || len(t.Text) < 9 || strings.Contains(t.Text[:9], ".") {
			return at, ok
		}
	}
	n, ok := w.digits(i)
	if !ok {
		return at, false
	}
	finer := max(0, -n.Exp-6)
	exact, ok := n.Decimal(min(18+finer, schema.MaxDigits), 6+finer)
	if !ok || finer > schema.MaxDigits {
		return at, false
	}
	at.Micros = int64(exact.ReduceScaleBy(int32(finer), false).LowBits())
	return at, at.Micros >= firstSecond*1e6 && at.Micros < endSecond*1e6
}

func toTimestamp(w *Worker, c *column, i int) bool {
	at, ok := w.instant(i)
	if ok {
		c.values.AddInt(c.table.rows, at.Micros)
	}
	return ok
}

func toDate(w *Worker, c *column, i int) bool {
	if t := &w.row.Tokens[i]; t.Kind == record.Date {
		c.values.AddInt(c.table.rows, t.Int)
		return true
	}
	at, ok := w.instant(i)
	if ok = ok && at.Offset == 0 && at.Micros%record.MicrosPerDay == 0; ok {
		c.values.AddInt(c.table.rows, at.Micros/record.MicrosPerDay)
	}
	return ok
}

func toTime(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	micros, ok := t.Int, t.Kind == record.Time
	if isText(t) {
		micros, ok = record.ParseTime(t.Text)
	}
	if ok && c.values.Def.Type == schema.Text {
		w.scratch = time.UnixMicro(micros).UTC().AppendFormat(w.scratch[:0], "15:04:05.000000")
		c.values.AddText(c.table.rows, record.Borrow(w.scratch))
	} else if ok {
		c.values.AddInt(c.table.rows, micros)
	}
	return ok
}

func toBinary(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	data := t.Text
	if t.Kind != record.Binary && !isText(t) {
		return false
	}
	if isText(t) && !strings.Contains(data, "\x00") { // text with a NUL is here because text columns refuse it
		var err error
		if digits, ok := strings.CutPrefix(data, "0x"); ok {
			w.scratch, err = hex.AppendDecode(w.scratch[:0], record.Bytes(digits))
		} else {
			w.scratch, err = base64.StdEncoding.AppendDecode(w.scratch[:0], record.Bytes(data))
		}
		if data = record.Borrow(w.scratch); err != nil {
			return false
		}
	}
	c.values.AddText(c.table.rows, data)
	return true
}

func toJSON(w *Worker, c *column, i int) bool {
	t := &w.row.Tokens[i]
	ok := t.Kind == record.Object || t.Kind == record.Array || t.Kind == record.JSON || isText(t) && json.Valid(record.Bytes(t.Text))
	if !ok {
		return false
	}
	document := w.spell(i)
	if ok = w.model.holdsJSON(document); ok {
		c.values.AddText(c.table.rows, document)
	}
	return ok
}

func (m *Model) holdsJSON(document string) bool {
	return !m.props.StrictText || !strings.Contains(document, `\u0000`) || !strings.Contains(strings.ReplaceAll(document, `\\`, ""), `\u0000`)
}
