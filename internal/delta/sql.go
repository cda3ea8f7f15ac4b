package delta

import (
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
)

// The columns that a Scan adds: a row's file, by its place in Paths, and its place in that file.
const (
	FileColumn = "_silt_file"
	RowColumn  = "_silt_row"
)

// Scan is local Parquet files as one table. A file may lack some of its columns.
type Scan struct {
	Fields    Fields
	Partition []string
	Paths     []string
	Values    []map[string]*string // each file's partition values
}

// SQL is a SELECT for DuckDB of the fields, FileColumn and RowColumn.
func (s Scan) SQL() string {
	var columns, stored []string
	for i, f := range s.Fields {
		value := "NULL"
		switch {
		case len(s.Paths) == 0:
		case slices.Contains(s.Partition, f.Name):
			value = s.partitionValue(f)
		default:
			// Naming the columns spares DuckDB from opening every file to bind the
			// query. The aliases keep them apart from its own file_index.
			value = fmt.Sprint("c", i)
			stored = append(stored, fmt.Sprintf("%s: {name: '%s', type: %s, default_value: NULL}", duck.Literal(f.Name), value, duck.Literal(f.DuckType())))
		}
		columns = append(columns, "CAST("+value+" AS "+f.DuckType()+") AS "+duck.Ident(f.Name))
	}
	list := strings.Join(columns, ", ")
	if len(s.Paths) == 0 {
		return fmt.Sprintf("SELECT %s, 0::BIGINT AS %s, 0::BIGINT AS %s WHERE false", list, FileColumn, RowColumn)
	}
	return fmt.Sprintf("SELECT %s, file_index::BIGINT AS %s, file_row_number AS %s FROM read_parquet(%s, hive_partitioning = false, schema = MAP {%s})",
		list, FileColumn, RowColumn, duck.Paths(s.Paths), strings.Join(stored, ", "))
}

func (s Scan) partitionValue(f Field) string {
	values := "[" + duck.List(s.Values, func(values map[string]*string) string {
		switch value := values[f.Name]; {
		case value == nil || *value == "":
			return "NULL"
		case f.TypeName() == "binary":
			return "encode(" + duck.Literal(*value) + ")"
		default:
			return duck.Literal(*value)
		}
	}) + "]"
	return "CAST(" + values + " AS " + f.DuckType() + "[])[file_index::BIGINT + 1]"
}

// PartitionText is an expression that spells a field's value as a partition value.
func PartitionText(f Field) string {
	name := duck.Ident(f.Name)
	switch f.TypeName() {
	case "timestamp", "timestamp_ntz":
		return "strftime(CAST(" + name + " AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f')"
	case "binary":
		return "decode(" + name + ")"
	case "double", "float":
		return "replace(replace(CAST(" + name + " AS VARCHAR), 'inf', 'Infinity'), 'nan', 'NaN')"
	}
	return "CAST(" + name + " AS VARCHAR)"
}
