package delta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"silt/internal/schema"
)

// bound is a minimum or maximum as Parquet holds it: an integer, a float or bytes.
type bound struct {
	number *big.Int
	float  *float64
	text   []byte
}

func boundOf(stats metadata.TypedStatistics, plain []byte) *bound {
	_, isDecimal := stats.Descr().LogicalType().(pqschema.DecimalLogicalType)
	switch {
	case stats.Type() == parquet.Types.Int32:
		return &bound{number: big.NewInt(int64(int32(binary.LittleEndian.Uint32(plain))))}
	case stats.Type() == parquet.Types.Int64:
		return &bound{number: big.NewInt(int64(binary.LittleEndian.Uint64(plain)))}
	case stats.Type() == parquet.Types.Float:
		return &bound{float: new(float64(math.Float32frombits(binary.LittleEndian.Uint32(plain))))}
	case stats.Type() == parquet.Types.Double:
		return &bound{float: new(math.Float64frombits(binary.LittleEndian.Uint64(plain)))}
	case isDecimal && len(plain) > 0:
		n := new(big.Int).SetBytes(plain)
		if plain[0] >= 0x80 { // two's complement
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(plain))))
		}
		return &bound{number: n}
	}
	return &bound{text: bytes.Clone(plain)}
}

func (b *bound) compare(other *bound) int {
	if b.number != nil && other.number != nil {
		return b.number.Cmp(other.number)
	}
	if b.float != nil && other.float != nil {
		return cmp.Compare(*b.float, *other.float)
	}
	return bytes.Compare(b.text, other.text)
}

// spell returns the bound as the log holds it, or nil if it cannot.
func (b *bound) spell(field Field, logical pqschema.LogicalType, upper bool) any {
	if b.float != nil {
		return finite(*b.float)
	}
	if b.number == nil {
		if field.TypeName() != "string" {
			return nil
		}
		return textBound(b.text, upper)
	}
	n := b.number.Int64()
	switch t := logical.(type) {
	case pqschema.DecimalLogicalType:
		return decimalBound(b.number, int(t.Precision()), int(t.Scale()), upper)
	case pqschema.DateLogicalType:
		return timeBound(time.Unix(n*86400, 0), time.DateOnly)
	case pqschema.TimestampLogicalType:
		if t.TimeUnit() != pqschema.TimeUnitMicros {
			return nil
		}
		at, layout := time.UnixMicro(n), "2006-01-02T15:04:05.000Z"
		if upper { // the log holds milliseconds
			at = at.Add(time.Millisecond - time.Microsecond)
		}
		if field.TypeName() == "timestamp_ntz" {
			layout = strings.TrimSuffix(layout, "Z")
		}
		return timeBound(at, layout)
	}
	if field.Column().Type != schema.Bigint {
		return nil
	}
	return json.Number(strconv.FormatInt(n, 10))
}

// finite returns nil for a number that JSON cannot hold.
func finite(number float64) any {
	if math.IsInf(number, 0) || math.IsNaN(number) {
		return nil
	}
	return number
}

// decimalBound rounds outwards, to as many digits as survive a float.
func decimalBound(unscaled *big.Int, precision, scale int, upper bool) any {
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	step := power(max(0, len(new(big.Int).Abs(unscaled).String())-exactDigits))
	excess := new(big.Int).Mod(unscaled, step)
	rounded := new(big.Int).Sub(unscaled, excess)
	if upper && excess.Sign() != 0 {
		rounded.Add(rounded, step)
	}
	if rounded.CmpAbs(power(precision)) >= 0 {
		return nil
	}
	return json.Number(new(big.Rat).SetFrac(rounded, power(scale)).FloatString(scale))
}

func timeBound(t time.Time, layout string) any {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return nil
	}
	return t.Format(layout)
}

// textBound cuts long text, and raises the last character of a cut maximum.
func textBound(text []byte, upper bool) any {
	var kept []rune
	for len(text) > 0 && len(kept) < textPrefix {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			break
		}
		kept, text = append(kept, r), text[size:]
	}
	if len(text) == 0 || !upper {
		return string(kept)
	}
	for i, k := range slices.Backward(kept) {
		if utf8.ValidRune(k + 1) {
			return string(append(kept[:i], k+1))
		}
	}
	return nil
}
