package record

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// AppendJSON appends the value at i as compact JSON, with its keys in their
// order and its numbers as written.
func (r *Row) AppendJSON(dst []byte, i int) []byte { return r.appendJSON(dst, i, false, "") }

// AppendCanonical appends the value at i in the form that dlt hashes: keys
// sorted, and one spelling for each float. If omit is not empty, the value's
// own keys that start with it are left out.
func (r *Row) AppendCanonical(dst []byte, i int, omit string) []byte {
	return r.appendJSON(dst, i, true, omit)
}

func (r *Row) appendJSON(dst []byte, i int, canonical bool, omit string) []byte {
	t := &r.Tokens[i]
	switch t.Kind {
	case Null:
		return append(dst, "null"...)
	case Bool:
		return strconv.AppendBool(dst, t.Int != 0)
	case Int:
		return strconv.AppendInt(dst, t.Int, 10)
	case Number:
		if n, _ := ParseNumber(t.Text); canonical && !n.Integer {
			if f, ok := n.Float64(); ok {
				return AppendFloat(dst, f)
			}
		}
		return append(dst, t.Text...)
	case JSON:
		return append(dst, t.Text...)
	case String, Text:
		return AppendQuoted(dst, t.Text)
	case Object, Array:
		return r.appendContainer(dst, i, canonical, omit)
	case Float:
		if f := t.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return AppendFloat(dst, f)
		}
	}
	return append(t.AppendValue(append(dst, '"')), '"')
}

func (r *Row) appendContainer(dst []byte, i int, canonical bool, omit string) []byte {
	object, start := r.Tokens[i].Kind == Object, len(r.order)
	for j := i + 1; j < int(r.Tokens[i].End); j = r.Next(j) {
		if omit == "" || !strings.HasPrefix(r.Tokens[j].Key, omit) {
			r.order = append(r.order, j)
		}
	}
	end, brackets := len(r.order), "[]"
	if object {
		brackets = "{}"
	}
	if object && canonical {
		slices.SortStableFunc(r.order[start:], func(a, b int) int { return strings.Compare(r.Tokens[a].Key, r.Tokens[b].Key) })
	}
	dst = append(dst, brackets[0])
	for k := start; k < end; k++ {
		if k > start {
			dst = append(dst, ',')
		}
		if object {
			dst = append(AppendQuoted(dst, r.Tokens[r.order[k]].Key), ':')
		}
		dst = r.appendJSON(dst, r.order[k], canonical, "")
	}
	r.order = r.order[:start]
	return append(dst, brackets[1])
}

// AppendQuoted appends text as a JSON string, with no needless escapes.
func AppendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := 0; ; i++ {
		end := plainEnd(text, i)
		dst, i = append(dst, text[i:end]...), end
		if i == len(text) {
			return append(dst, '"')
		}
		if at := strings.IndexByte("\"\\\b\f\n\r\t", text[i]); at >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[at])
		} else {
			const hex = "0123456789abcdef"
			dst = append(dst, '\\', 'u', '0', '0', hex[text[i]>>4], hex[text[i]&15])
		}
	}
}

// AppendValue spells a scalar's value without quotes, as dlt spells it in text.
func (t *Token) AppendValue(dst []byte) []byte {
	switch t.Kind {
	case Bool:
		return append(dst, [...]string{"False", "True"}[t.Int&1]...)
	case Int:
		return strconv.AppendInt(dst, t.Int, 10)
	case Float:
		return AppendFloat(dst, t.Float())
	case Decimal:
		return appendDecimal(dst, t.Decimal(), int(t.Scale))
	case Timestamp:
		return append(appendClock(dst, t.Int, "2006-01-02T"), "+00:00"...)
	case Naive:
		return appendClock(dst, t.Int, "2006-01-02T")
	case Date:
		return time.Unix(t.Int*86_400, 0).UTC().AppendFormat(dst, time.DateOnly)
	case Time:
		return appendClock(dst, t.Int, "")
	case Binary:
		return base64.StdEncoding.AppendEncode(dst, Bytes(t.Text))
	}
	return append(dst, t.Text...)
}

// Decimal returns the digits of a Decimal token.
func (t *Token) Decimal() decimal128.Num {
	b := Bytes(t.Text)
	return decimal128.New(int64(binary.LittleEndian.Uint64(b[8:])), binary.LittleEndian.Uint64(b))
}

func appendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst, v = append(dst, '-'), v.Negate()
	}
	start := len(dst)
	if v.HighBits() == 0 {
		dst = strconv.AppendUint(dst, v.LowBits(), 10)
	} else {
		dst = v.BigInt().Append(dst, 10)
	}
	if scale < 0 {
		return strconv.AppendInt(append(dst, 'e'), int64(-scale), 10)
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	if scale > 0 {
		dst = slices.Insert(dst, len(dst)-scale, '.')
	}
	return dst
}
