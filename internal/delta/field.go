package delta

import (
	"encoding/json"
	"fmt"
	"strings"

	"silt/internal/duck"
	"silt/internal/schema"
)

// Field is a column of a Delta table.
type Field struct {
	Name     string                     `json:"name"`
	Type     json.RawMessage            `json:"type"` // a quoted name, or an object for a nested type
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// Fields are a table's columns, in order.
type Fields []Field

// dataType is a nested type, or a table's whole schema.
type dataType struct {
	Type    string          `json:"type"`
	Fields  Fields          `json:"fields"`
	Element json.RawMessage `json:"elementType,omitempty"`
	Key     json.RawMessage `json:"keyType,omitempty"`
	Value   json.RawMessage `json:"valueType,omitempty"`

	NullElements *bool `json:"containsNull,omitempty"`
	NullValues   *bool `json:"valueContainsNull,omitempty"`
}

var (
	deltaTypes = map[schema.Type]string{
		schema.Text: "string", schema.JSON: "string", schema.Time: "string", schema.Double: "double",
		schema.Bool: "boolean", schema.Date: "date", schema.Binary: "binary", schema.Timestamp: "timestamp",
	}
	integerTypes = map[int]string{8: "byte", 16: "short", 32: "integer", 64: "long"}
	duckTypes    = map[string]string{
		"string": "VARCHAR", "long": "BIGINT", "integer": "INTEGER", "short": "SMALLINT", "byte": "TINYINT",
		"float": "FLOAT", "double": "DOUBLE", "boolean": "BOOLEAN", "binary": "BLOB", "date": "DATE",
		"timestamp": "TIMESTAMP WITH TIME ZONE", "timestamp_ntz": "TIMESTAMP", "void": "VARCHAR", "time": "TIME",
	}
)

// FieldOf is the field that stores a column.
func FieldOf(c schema.Column) Field {
	name := deltaTypes[c.Type]
	switch {
	case c.Type == schema.Bigint:
		name = integerTypes[c.Bits()]
	case c.Type == schema.Decimal:
		name = c.TypeName()
	case c.Type == schema.Timestamp && c.Naive:
		name = "timestamp_ntz"
	}
	return Field{Name: c.Name, Type: json.RawMessage(`"` + name + `"`), Nullable: !c.NotNull, Metadata: map[string]json.RawMessage{}}
}

// ParquetField is the field that a column has in a Parquet file outside Delta,
// which unlike Delta has a type for the time of day.
func ParquetField(c schema.Column) Field {
	f := FieldOf(c)
	if c.Type == schema.Time {
		f.Type = json.RawMessage(`"time"`)
	}
	return f
}

// TypeName is the name of a primitive type, or the JSON of a nested one.
func (f Field) TypeName() string { return strings.Trim(string(f.Type), `"`) }

// nested describes the field's type if that is nested, and is empty otherwise.
func (f Field) nested() (t dataType) {
	if !strings.HasPrefix(string(f.Type), "{") || json.Unmarshal(f.Type, &t) != nil {
		return dataType{}
	}
	return t
}

// isOrdered is false for the primitive types that have no bounds in statistics.
func (f Field) isOrdered() bool { return f.TypeName() != "boolean" && f.TypeName() != "binary" }

// DuckType is the DuckDB type of the field's values, or "" if it has none.
func (f Field) DuckType() string {
	var precision, scale int
	if n, _ := fmt.Sscanf(strings.ReplaceAll(f.TypeName(), " ", ""), "decimal(%d,%d)", &precision, &scale); n == 2 {
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	}
	nested := f.nested()
	if nested.Type == "" {
		return duckTypes[f.TypeName()]
	}
	known := true
	inner := func(t json.RawMessage) string {
		name := Field{Type: t}.DuckType()
		known = known && name != ""
		return name
	}
	var name string
	switch nested.Type {
	case "array":
		name = inner(nested.Element) + "[]"
	case "map":
		name = "MAP(" + inner(nested.Key) + ", " + inner(nested.Value) + ")"
	case "struct":
		name = "STRUCT(" + duck.List(nested.Fields, func(f Field) string { return duck.Ident(f.Name) + " " + inner(f.Type) }) + ")"
	}
	if !known {
		return ""
	}
	return name
}

// Column is the column that holds the field's values.
func (f Field) Column() schema.Column {
	c := duck.Column(f.Name, f.DuckType())
	c.NotNull = !f.Nullable
	return c
}

// Index maps each field's name, in lower case, to its place. Delta ignores case.
func (fields Fields) Index() map[string]int {
	index := make(map[string]int, len(fields))
	for i, f := range fields {
		index[strings.ToLower(f.Name)] = i
	}
	return index
}

func (fields Fields) encode() string {
	return string(schema.SortedJSON(dataType{Type: "struct", Fields: fields}))
}

func decodeFields(text string) (Fields, error) {
	var table dataType
	if err := json.Unmarshal([]byte(text), &table); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	for i, f := range table.Fields {
		if f.Metadata == nil {
			table.Fields[i].Metadata = map[string]json.RawMessage{}
		}
	}
	return table.Fields, nil
}
