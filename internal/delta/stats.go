package delta

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"silt/internal/schema"
)

const (
	textPrefix  = 32 // characters of a text bound
	exactDigits = 15 // of a decimal bound, which some readers pass through a float
)

// Stats describe the rows of a file. A bound may be loose or missing, but never
// excludes a value. Floats get none: Parquet's own leave out NaN.
type Stats struct {
	Rows  *int64         `json:"numRecords,omitempty"`
	Min   map[string]any `json:"minValues"`
	Max   map[string]any `json:"maxValues"`
	Nulls map[string]any `json:"nullCount"`
}

// ParseStats reads a file's statistics. Broken ones count as none.
func (f File) ParseStats() Stats {
	var s Stats
	if schema.Unmarshal([]byte(f.Stats), &s) != nil {
		return Stats{}
	}
	return s
}

func (s Stats) String() string { return string(schema.SortedJSON(s)) }

// Footer is the description at the end of a Parquet file.
type Footer struct{ meta *metadata.FileMetaData }

// ReadFooter reads it, and none of the rows.
func ReadFooter(r parquet.ReaderAtSeeker) (Footer, error) {
	reader, err := file.NewParquetReader(r)
	if err != nil {
		return Footer{}, err
	}
	return Footer{reader.MetaData()}, nil
}

// Rows counts the file's rows.
func (f Footer) Rows() int64 { return f.meta.NumRows }

// Has reports whether the file has a column.
func (f Footer) Has(name string) bool { return f.meta.Schema.Root().FieldIndexByName(name) >= 0 }

// Stats gathers the statistics of these fields.
func (f Footer) Stats(fields Fields) Stats {
	rows := f.Rows()
	s := Stats{&rows, map[string]any{}, map[string]any{}, map[string]any{}}
	for _, field := range fields {
		if !f.Has(field.Name) {
			s.Nulls[field.Name] = rows
		} else if column := f.meta.Schema.ColumnIndexByName(field.Name); column >= 0 {
			f.gather(s, field, column)
		}
	}
	return s
}

func (f Footer) gather(s Stats, field Field, column int) {
	var low, high *bound
	nulls, bounded := int64(0), true
	for i := range f.meta.NumRowGroups() {
		chunk, err := f.meta.RowGroup(i).ColumnChunk(column)
		if err != nil {
			return
		}
		stats, err := chunk.Statistics()
		if err != nil || stats == nil || !stats.HasNullCount() {
			return
		}
		if nulls += stats.NullCount(); stats.NullCount() == chunk.NumValues() {
			continue
		}
		if bounded = bounded && stats.HasMinMax(); !bounded {
			continue
		}
		if b := boundOf(stats, stats.EncodeMin()); low == nil || b.compare(low) < 0 {
			low = b
		}
		if b := boundOf(stats, stats.EncodeMax()); high == nil || b.compare(high) > 0 {
			high = b
		}
	}
	s.Nulls[field.Name] = nulls
	if bounded && low != nil {
		logical := f.meta.Schema.Column(column).LogicalType()
		if least, most := low.spell(field, logical, false), high.spell(field, logical, true); least != nil && most != nil {
			s.Min[field.Name], s.Max[field.Name] = least, most
		}
	}
}

// bound is a minimum or maximum as Parquet holds it: an integer or bytes.
type bound struct {
	number *big.Int
	text   []byte
}

func boundOf(stats metadata.TypedStatistics, plain []byte) *bound {
	_, isDecimal := stats.Descr().LogicalType().(pqschema.DecimalLogicalType)
	switch {
	case stats.Type() == parquet.Types.Int32:
		return &bound{number: big.NewInt(int64(int32(binary.LittleEndian.Uint32(plain))))}
	case stats.Type() == parquet.Types.Int64:
		return &bound{number: big.NewInt(int64(binary.LittleEndian.Uint64(plain)))}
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
	return bytes.Compare(b.text, other.text)
}

// spell returns the bound as the log holds it, or nil if it cannot.
func (b *bound) spell(field Field, logical pqschema.LogicalType, upper bool) any {
	if b.number == nil {
		if field.TypeName() != "string" {
			return nil
		}
		return textBound(b.text, upper)
	}
	n := b.number.Int64()
	switch t := logical.(type) {
	case pqschema.DecimalLogicalType:
		digits := new(big.Rat).SetFrac(b.number, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale())), nil)).FloatString(int(t.Scale()))
		if len(strings.Trim(strings.NewReplacer("-", "", ".", "").Replace(digits), "0")) > exactDigits || b.number.CmpAbs(big.NewInt(1e18)) > 0 {
			return nil
		}
		return json.Number(digits)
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
	for i := len(kept) - 1; i >= 0; i-- {
		if utf8.ValidRune(kept[i] + 1) {
			return string(append(kept[:i], kept[i]+1))
		}
	}
	return nil
}

// Range returns bounds of a field as text that DuckDB can cast, for the types
// whose statistics can be trusted from any writer. It widens them by what
// other writers may have cut off.
func (s Stats) Range(field Field) (low, high string, ok bool) {
	text := func(value any) (string, bool) {
		if number, ok := value.(json.Number); ok {
			return string(number), true
		}
		text, ok := value.(string)
		return text, ok
	}
	low, hasLow := text(s.Min[field.Name])
	high, hasHigh := text(s.Max[field.Name])
	switch field.TypeName() {
	case "long", "integer", "short", "byte", "date":
	case "string":
		if utf8.RuneCountInString(high) >= textPrefix {
			high = string([]rune(high)[:textPrefix-1]) + string(utf8.MaxRune) + string(utf8.MaxRune)
		}
	case "timestamp", "timestamp_ntz":
		at, err := time.Parse(time.RFC3339, high)
		if err != nil {
			at, err = time.Parse(time.RFC3339, strings.Replace(high, " ", "T", 1)+"Z")
		}
		high, hasHigh = at.Add(time.Millisecond).UTC().Format("2006-01-02 15:04:05.000000"), hasHigh && err == nil
	default:
		return "", "", false
	}
	return low, high, hasLow && hasHigh
}
