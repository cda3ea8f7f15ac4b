package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"silt/internal/schema"
)

// maxBound is the length to which a text's minimum and maximum are cut.
const maxBound = 64

// bounds finds the least and the greatest of some of a column's values.
func (c *Column) bounds(data []byte) (stats metadata.EncodedStatistics) {
	if len(data) == 0 {
		return stats
	}
	var low, high []byte
	switch {
	case c.width == 0:
		low, high = textBounds(data)
		low, high = low[:cutAt(low)], roundUp(high)
	case c.width == 16:
		low, high = decimalBounds(data)
	case c.Def.Type == schema.Double:
		low, high = floatBounds(data)
	default:
		least, greatest := intBounds(data, c.width)
		low = binary.LittleEndian.AppendUint64(nil, uint64(least))[:c.width]
		high = binary.LittleEndian.AppendUint64(nil, uint64(greatest))[:c.width]
	}
	if low != nil && high != nil {
		stats.SetMin(bytes.Clone(low)).SetMax(bytes.Clone(high))
	}
	stats.Signed = c.width > 1
	return stats
}

func intAt(data []byte, i, width int) int64 {
	switch width {
	case 8:
		return int64(binary.LittleEndian.Uint64(data[i:]))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data[i:])))
	}
	return int64(data[i])
}

func intBounds(data []byte, width int) (low, high int64) {
	low, high = math.MaxInt64, math.MinInt64
	for i := 0; i < len(data); i += width {
		v := intAt(data, i, width)
		low, high = min(low, v), max(high, v)
	}
	return low, high
}

// floatBounds gives none beside a NaN, which engines order differently.
func floatBounds(data []byte) (low, high []byte) {
	least, greatest := math.Inf(1), math.Inf(-1)
	for i := 0; i < len(data); i += 8 {
		switch v := math.Float64frombits(binary.LittleEndian.Uint64(data[i:])); {
		case v >= least && v <= greatest:
		case math.IsNaN(v):
			return nil, nil
		default:
			least, greatest = min(least, v), max(greatest, v)
		}
	}
	if least == 0 { // the format asks for bounds that take in both zeros
		least = math.Copysign(0, -1)
	}
	if greatest == 0 {
		greatest = 0
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(least)), binary.LittleEndian.AppendUint64(nil, math.Float64bits(greatest))
}

func decimalBounds(data []byte) (low, high []byte) {
	less := func(a, b []byte) bool { return int8(a[0]) < int8(b[0]) || a[0] == b[0] && bytes.Compare(a, b) < 0 }
	low, high = data[:16], data[:16]
	for ; len(data) > 0; data = data[16:] {
		if v := data[:16]; less(v, low) {
			low = v
		} else if less(high, v) {
			high = v
		}
	}
	return low, high
}

func textBounds(data []byte) (low, high []byte) {
	low = data[4 : 4+binary.LittleEndian.Uint32(data)]
	high = low
	for len(data) > 0 {
		end := 4 + binary.LittleEndian.Uint32(data)
		v := data[4:end]
		data = data[end:]
		if len(v) > 0 && len(low) > 0 && v[0] > low[0] && v[0] < high[0] {
			continue // most values are settled by their first byte
		}
		if bytes.Compare(v, high) > 0 {
			high = v
		} else if bytes.Compare(v, low) < 0 {
			low = v
		}
	}
	return low, high
}

func cutAt(text []byte) int {
	n := min(len(text), maxBound)
	for n > 0 && n < len(text) && !utf8.RuneStart(text[n]) {
		n--
	}
	return n
}

// roundUp returns a short text that is not less than a long one, or nil if there is none.
func roundUp(text []byte) []byte {
	n := cutAt(text)
	if n == len(text) {
		return text
	}
	for n > 0 {
		r, size := utf8.DecodeLastRune(text[:n])
		if n -= size; r != utf8.RuneError && utf8.ValidRune(r+1) {
			return utf8.AppendRune(bytes.Clone(text[:n]), r+1)
		}
	}
	return nil
}
