package delta

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"silt/internal/schema"
)

const (
	textPrefix  = 32 // characters of a text bound
	exactDigits = 15 // of a decimal bound, which some readers pass through a float
)

// Stats describe the rows of a file. A bound may be loose or missing, but never
// excludes a value.
type Stats struct {
	partial bool // a field that could have bounds has none

	Rows  *int64         `json:"numRecords,omitempty"`
	Min   map[string]any `json:"minValues,omitempty"`
	Max   map[string]any `json:"maxValues,omitempty"`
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

// String spells the statistics for the log, with every bound or with none:
// where only some are missing, delta-rs finds no row that meets a filter on those.
func (s Stats) String() string {
	if s.partial {
		s.Min, s.Max = nil, nil
	}
	return string(schema.SortedJSON(s))
}

// Indexed is how many of the first columns readers expect statistics of.
func (s *Snapshot) Indexed() int {
	count, err := strconv.Atoi(cmp.Or(s.Metadata.Configuration["delta.dataSkippingNumIndexedCols"], "32"))
	if err != nil || count < 0 || s.Metadata.Configuration["delta.dataSkippingStatsColumns"] != "" {
		return math.MaxInt32
	}
	return count
}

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

// IsTime reports whether the file has a column of times of day, a type that Delta lacks.
func (f Footer) IsTime(name string) bool {
	column := f.meta.Schema.ColumnIndexByName(name)
	return column >= 0 && f.meta.Schema.Column(column).PhysicalType() != parquet.Types.ByteArray
}

// Stats gathers the statistics of these fields. Those of floats hold only for a
// writer that gives no bounds beside a NaN, as silt's own and DuckDB do.
func (f Footer) Stats(fields Fields) Stats {
	rows := f.Rows()
	s := Stats{Rows: &rows, Min: map[string]any{}, Max: map[string]any{}, Nulls: map[string]any{}}
	for _, field := range fields {
		if !f.Has(field.Name) {
			s.Nulls[field.Name] = rows
		} else if column := f.meta.Schema.ColumnIndexByName(field.Name); column >= 0 {
			f.gather(s, field, column)
			s.partial = s.partial || field.isOrdered() && s.Min[field.Name] == nil && s.Nulls[field.Name] != any(rows)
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
