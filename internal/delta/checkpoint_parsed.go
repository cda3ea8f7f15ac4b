package delta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"silt/internal/schema"
)

// A checkpoint may hold a file's statistics and partition values in their columns' own types.
const (
	parsedStats     = "stats_parsed"
	parsedPartition = "partitionValues_parsed"
)

// addLayout is the form that a table asks of the add actions in its checkpoints.
type addLayout struct {
	jsonStats bool
	parsed    []arrow.Field
}

func (s *Snapshot) addLayout(actions []action) addLayout {
	settings := s.Metadata.Configuration
	layout := addLayout{jsonStats: !strings.EqualFold(settings["delta.checkpoint.writeStatsAsJson"], "false")}
	if !strings.EqualFold(settings["delta.checkpoint.writeStatsAsStruct"], "true") {
		return layout
	}
	var partition Fields
	for _, name := range s.Metadata.Partition {
		partition = append(partition, s.Fields[s.Fields.Index()[strings.ToLower(name)]])
	}
	described := describedFields(s.Fields, actions)
	bounds := structOf(described, boundType)
	stats := []arrow.Field{{Name: "numRecords", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}
	stats = withField(stats, "minValues", bounds)
	stats = withField(stats, "maxValues", bounds)
	stats = withField(stats, "nullCount", structOf(described, func(Field) arrow.DataType { return arrow.PrimitiveTypes.Int64 }))
	layout.parsed = withField(layout.parsed, parsedPartition, structOf(partition, arrowType))
	layout.parsed = withField(layout.parsed, parsedStats, arrow.StructOf(stats...))
	return layout
}

// describedFields are those of which some file has statistics.
func describedFields(fields Fields, actions []action) Fields {
	described := map[string]bool{}
	for _, a := range actions {
		if a.Add == nil {
			continue
		}
		stats := a.Add.ParseStats()
		for _, values := range []map[string]any{stats.Min, stats.Max, stats.Nulls} {
			for name := range values {
				described[name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !described[f.Name] })
}

// structOf mirrors fields and the structs among them. It leaves out those to which leaf gives no type, and is nil if none remain.
func structOf(fields Fields, leaf func(Field) arrow.DataType) arrow.DataType {
	var members []arrow.Field
	for _, f := range fields {
		if nested := f.nested(); nested.Type == "struct" {
			members = withField(members, f.Name, structOf(nested.Fields, leaf))
		} else {
			members = withField(members, f.Name, leaf(f))
		}
	}
	if members == nil {
		return nil
	}
	return arrow.StructOf(members...)
}

func withField(fields []arrow.Field, name string, t arrow.DataType) []arrow.Field {
	if t == nil {
		return fields
	}
	return append(fields, arrow.Field{Name: name, Type: t, Nullable: true})
}

var arrowTypes = map[string]arrow.DataType{
	"byte": arrow.PrimitiveTypes.Int8, "short": arrow.PrimitiveTypes.Int16, "integer": arrow.PrimitiveTypes.Int32,
	"long": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
	"string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary, "boolean": arrow.FixedWidthTypes.Boolean,
	"date": arrow.FixedWidthTypes.Date32, "timestamp": arrow.FixedWidthTypes.Timestamp_us,
	"timestamp_ntz": &arrow.TimestampType{Unit: arrow.Microsecond},
}

// arrowType is nil for a nested type.
func arrowType(f Field) arrow.DataType {
	if c := f.Column(); c.Type == schema.Decimal {
		return &arrow.Decimal128Type{Precision: int32(c.Precision), Scale: int32(c.Scale)}
	}
	return arrowTypes[f.TypeName()]
}

func boundType(f Field) arrow.DataType {
	if !f.isOrdered() {
		return nil
	}
	return arrowType(f)
}

// typeOf is the layout's type, given that of a plain add action.
func (l addLayout) typeOf(plain *arrow.StructType) *arrow.StructType {
	kept := slices.DeleteFunc(plain.Fields(), func(f arrow.Field) bool { return f.Name == "stats" && !l.jsonStats })
	return arrow.StructOf(append(kept, l.parsed...)...)
}

// arrange gives the plain add column of some actions the layout.
func (l addLayout) arrange(plain *array.Struct, actions []action) arrow.Array {
	plainType := plain.DataType().(*arrow.StructType)
	arranged := l.typeOf(plainType)
	var members []arrow.ArrayData
	for _, f := range arranged.Fields() {
		if i, ok := plainType.FieldIdx(f.Name); ok {
			members = append(members, plain.Field(i).Data())
			continue
		}
		builder := array.NewBuilder(memory.DefaultAllocator, f.Type)
		for _, a := range actions {
			appendParsed(builder, parsedValue(a.Add, f.Name))
		}
		members = append(members, builder.NewArray().Data())
	}
	return array.MakeFromData(array.NewData(arranged, plain.Len(), plain.Data().Buffers(), members, plain.NullN(), 0))
}

// parsedValue is what a file has for a parsed field, as JSON would decode it.
func parsedValue(f *File, field string) (value any) {
	switch {
	case f == nil:
	case field == parsedStats:
		_ = schema.Unmarshal([]byte(f.Stats), &value) // broken statistics count as none
	default:
		values := map[string]any{}
		for name, text := range f.Partition {
			if text != nil && *text != "" {
				values[name] = *text
			}
		}
		return values
	}
	return value
}

// appendParsed adds a value that JSON held, or NULL if it is not of the builder's type.
func appendParsed(builder array.Builder, value any) {
	before := builder.Len()
	switch b := builder.(type) {
	case *array.StructBuilder:
		if members, ok := value.(map[string]any); ok {
			b.Append(true)
			for i, f := range b.Type().(*arrow.StructType).Fields() {
				appendParsed(b.FieldBuilder(i), members[f.Name])
			}
		}
	case interface{ AppendString(string) }: // of text or bytes
		if text, ok := value.(string); ok {
			b.AppendString(text)
		}
	default:
		if value != nil {
			_ = b.AppendValueFromString(fmt.Sprint(value))
		}
	}
	if builder.Len() == before {
		builder.AppendNull()
	}
}

// recoverStats gives statistics to the files of a checkpoint's rows that have them only in the parsed form.
func recoverStats(rows *array.Struct, actions []action) {
	parsed := member(member(rows, "add"), parsedStats)
	for i, a := range actions {
		if parsed != nil && a.Add != nil && a.Add.Stats == "" && parsed.IsValid(i) {
			a.Add.Stats = string(schema.SortedJSON(jsonValue(parsed, i)))
		}
	}
}

func member(column arrow.Array, name string) arrow.Array {
	if rows, ok := column.(*array.Struct); ok {
		if i, ok := rows.DataType().(*arrow.StructType).FieldIdx(name); ok {
			return rows.Field(i)
		}
	}
	return nil
}

// jsonValue is a parsed statistic as the log spells it, or nil if it has no spelling.
func jsonValue(column arrow.Array, i int) any {
	if column.IsNull(i) {
		return nil
	}
	switch a := column.(type) {
	case *array.Struct:
		members := map[string]any{}
		for j, f := range a.DataType().(*arrow.StructType).Fields() {
			if value := jsonValue(a.Field(j), i); value != nil {
				members[f.Name] = value
			}
		}
		return members
	case *array.Timestamp:
		t, layout := a.DataType().(*arrow.TimestampType), "2006-01-02T15:04:05.000000Z"
		if t.TimeZone == "" {
			layout = strings.TrimSuffix(layout, "Z")
		}
		return timeBound(a.Value(i).ToTime(t.Unit), layout)
	case *array.Date32:
		return timeBound(a.Value(i).ToTime(), time.DateOnly)
	case *array.Decimal128:
		return json.Number(a.Value(i).ToString(a.DataType().(arrow.DecimalType).GetScale()))
	case *array.Float32:
		return finite(float64(a.Value(i)))
	case *array.Float64:
		return finite(a.Value(i))
	case *array.String, *array.Boolean, *array.Int8, *array.Int16, *array.Int32, *array.Int64:
		return a.GetOneForMarshal(i)
	}
	return nil
}
