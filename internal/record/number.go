package record

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"silt/internal/schema"
)

// Digits is a number as it was written: its significant digits times ten to the Exp.
type Digits struct {
	text     string
	mantissa uint64 // the significant digits, if there are at most 19
	Count    int    // of significant digits, without leading or trailing zeros
	Exp      int
	Negative bool
	Integer  bool // written without a fraction or an exponent
}

// ParseNumber reads text that is spelled as a JSON number, and no other.
func ParseNumber(text string) (Digits, bool) {
	n, size := scanNumber(text)
	return n, size > 0 && size == len(text)
}

// ScanInt reads the JSON integer of up to 18 digits at the start of text, which
// most numbers are. Its size is 0 if text starts with anything else.
func ScanInt(text string) (v int64, size int) {
	first := 0
	if peek(text, 0) == '-' {
		first = 1
	}
	for size = first; size < len(text) && text[size]-'0' <= 9; size++ {
		v = v*10 + int64(text[size]-'0')
	}
	if next := peek(text, size); size == first || size-first > 18 || text[first] == '0' && size > first+1 || next == '.' || next|0x20 == 'e' {
		return 0, 0
	}
	return v * int64(1-2*first), size
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// scanNumber reads the number at the start of text. Its size is 0 if there is none.
func scanNumber(text string) (n Digits, size int) {
	i := 0
	if n.Negative = peek(text, 0) == '-'; n.Negative {
		i++
	}
	first := i
	var mantissa uint64
	for ; peek(text, i)-'0' <= 9; i++ {
		mantissa = mantissa*10 + uint64(text[i]-'0')
	}
	if i == first || text[first] == '0' && i > first+1 {
		return n, 0
	}
	n.Count, n.Integer = i-first, true
	if peek(text, i) == '.' {
		for i++; peek(text, i)-'0' <= 9; i++ {
			mantissa = mantissa*10 + uint64(text[i]-'0')
			n.Exp--
		}
		if n.Exp == 0 {
			return n, 0
		}
		n.Count, n.Integer = n.Count-n.Exp, false
	}
	n.text, n.mantissa = text[first:i], mantissa
	if peek(text, i)|0x20 == 'e' {
		exponent, end := scanExponent(text, i+1)
		if end == 0 {
			return n, 0
		}
		i, n.Exp, n.Integer = end, n.Exp+exponent, false
	}
	if text[first] == '0' || n.Count > 19 {
		n.trim()
	}
	for n.Count <= 19 && n.Count > 0 && n.mantissa%10 == 0 {
		n.mantissa, n.Count, n.Exp = n.mantissa/10, n.Count-1, n.Exp+1
	}
	return n, i
}

func scanExponent(text string, i int) (exponent, end int) {
	sign := 1
	if c := peek(text, i); c == '-' || c == '+' {
		sign, i = 44-int(c), i+1
	}
	for ; peek(text, i)-'0' <= 9; i++ {
		exponent, end = min(exponent*10+int(text[i]-'0'), 1<<30), i+1
	}
	return sign * exponent, end
}

// trim finds the significant digits of a long number, or of one that starts with zeros.
func (n *Digits) trim() {
	n.text = strings.TrimLeft(n.text, "0.")
	kept := strings.TrimRight(n.text, "0.")
	n.Exp += strings.Count(n.text[len(kept):], "0")
	n.text, n.Count, n.mantissa = kept, len(kept)-strings.Count(kept, "."), 0
	for i := 0; i < len(kept) && n.Count <= 19; i++ {
		if kept[i] != '.' {
			n.mantissa = n.mantissa*10 + uint64(kept[i]-'0')
		}
	}
	if n.Count == 0 {
		n.Exp = 0
	}
}

// Int64 returns the number if it is whole and fits.
func (n *Digits) Int64() (int64, bool) {
	if n.Exp < 0 || n.Count+n.Exp > 19 {
		return 0, false
	}
	v := n.mantissa * powersOfTen[n.Exp]
	if n.Negative {
		return -int64(v), v <= 1<<63
	}
	return int64(v), v < 1<<63
}

// Float64 returns the nearest double, unless the number has more digits than
// a double keeps or lies outside its range. An integer must be held exactly.
func (n *Digits) Float64() (float64, bool) {
	var f float64
	switch {
	case n.Count > 17 && (!n.Integer || n.Count > 308):
		return 0, false
	case n.Count <= 15 && n.Exp <= 0 && n.Exp > -len(powersOfTen):
		f = float64(n.mantissa) / float64(powersOfTen[-n.Exp]) // both are exact, so this rounds once
	default:
		var err error
		digits := n.significant()
		if f, err = strconv.ParseFloat(digits+"e"+strconv.Itoa(n.Exp), 64); err != nil || f < 0x1p-1022 && n.Count > 1 || f == 0 {
			return 0, false
		}
		if n.Integer && strings.TrimRight(strconv.FormatFloat(f, 'f', 0, 64), "0") != digits {
			return 0, false
		}
	}
	if n.Negative {
		f = math.Copysign(f, -1)
	}
	return f, true
}

func (n *Digits) significant() string {
	if n.Count <= 19 {
		return strconv.FormatUint(n.mantissa, 10)
	}
	return strings.ReplaceAll(n.text, ".", "")
}

// Decimal returns the number as a decimal of this precision and scale, if that is exact.
func (n *Digits) Decimal(precision, scale int) (decimal128.Num, bool) {
	var v decimal128.Num
	shift := n.Exp + scale
	switch {
	case n.Count == 0:
		return v, true
	case shift < 0 || n.Count+shift > min(precision, schema.MaxDigits):
		return v, false
	case n.Count <= 19 && shift < len(powersOfTen):
		hi, lo := bits.Mul64(n.mantissa, powersOfTen[shift])
		v = decimal128.New(int64(hi), lo)
	default:
		var hi, lo uint64
		for _, digit := range []byte(n.significant() + strings.Repeat("0", shift)) {
			over, product := bits.Mul64(lo, 10)
			var carry uint64
			lo, carry = bits.Add64(product, uint64(digit-'0'), 0)
			hi = hi*10 + over + carry
		}
		v = decimal128.New(int64(hi), lo)
	}
	if n.Negative {
		v = v.Negate()
	}
	return v, true
}

// Compare orders two numbers exactly.
func (n *Digits) Compare(other *Digits) int {
	sign := func(d *Digits) int {
		if d.Negative {
			return -min(d.Count, 1)
		}
		return min(d.Count, 1)
	}
	a, b := sign(n), sign(other)
	if a != b || a == 0 {
		return max(-1, min(1, a-b))
	}
	if size := n.Count + n.Exp - other.Count - other.Exp; size != 0 {
		return a * max(-1, min(1, size))
	}
	if n.Count > 19 || other.Count > 19 {
		return a * strings.Compare(n.significant(), other.significant())
	}
	x, y := n.mantissa*powersOfTen[19-n.Count], other.mantissa*powersOfTen[19-other.Count]
	if x == y {
		return 0
	}
	if x < y {
		return -a
	}
	return a
}

// AppendFloat spells a double as dlt's JSON library does: 1.0, 0.00001, 1e-7, 1e+16.
func AppendFloat(dst []byte, f float64) []byte {
	start, size := len(dst), math.Abs(f)
	if size != 0 && (size < 1e-5 || size >= 1e16) {
		dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
		if n := len(dst); dst[n-2] == '0' && dst[n-3] == '-' {
			dst = append(dst[:n-2], dst[n-1])
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if !strings.ContainsAny(Borrow(dst[start:]), ".N") {
		dst = append(dst, ".0"...)
	}
	return dst
}
