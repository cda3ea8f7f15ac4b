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

const (
	bytesPerRow = 32 // a guess for files without statistics
	rowsPerCore = 50_000
	filterShare = 5 // DuckDB expects a filter to keep one row in five
)

// Scan is local Parquet files as one table. A file may lack some of its columns.
type Scan struct {
	Fields    Fields
	Partition []string
	Paths     []string
	Files     []File // what the log says of each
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
	// Having opened no file, DuckDB takes the table for empty: it would hold all of
	// it in memory for a join, and read a single file on one core. So it is told
	// the size, and a large single file is listed twice with the second left out.
	paths, rows, filter := s.Paths, s.estimateRows(), ""
	if len(paths) == 1 && rows > rowsPerCore {
		paths, rows, filter = []string{paths[0], paths[0]}, rows*filterShare, " WHERE file_index = 0"
	}
	return fmt.Sprintf("SELECT %s, file_index::BIGINT AS %s, file_row_number AS %s FROM read_parquet(%s, hive_partitioning = false, explicit_cardinality = %d, schema = MAP {%s})%s",
		list, FileColumn, RowColumn, duck.Paths(paths), rows, strings.Join(stored, ", "), filter)
}

func (s Scan) estimateRows() (total int64) {
	for _, f := range s.Files {
		rows := f.Size / bytesPerRow
		if _, rest, found := strings.Cut(f.Stats, `"numRecords":`); found {
			_, _ = fmt.Sscanf(rest, "%d", &rows)
		}
		total += max(rows, 1)
	}
	return total
}

func (s Scan) partitionValue(f Field) string {
	values := "[" + duck.List(s.Files, func(file File) string {
		switch value := file.Partition[f.Name]; {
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
	case "timestamp": // without the Z, Spark would read it in its own time zone
		return "strftime(CAST(" + name + " AS TIMESTAMP), '%Y-%m-%dT%H:%M:%S.%fZ')"
	case "timestamp_ntz":
		return "strftime(" + name + ", '%Y-%m-%d %H:%M:%S.%f')"
	case "binary":
		return "decode(" + name + ")"
	case "double", "float":
		return "replace(replace(CAST(" + name + " AS VARCHAR), 'inf', 'Infinity'), 'nan', 'NaN')"
	}
	return "CAST(" + name + " AS VARCHAR)"
}
