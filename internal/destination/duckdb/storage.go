package duckdb

import (
	"fmt"

	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

const (
	defaultGroupRows = 122_880
	// groupCells bounds a row group of a wide table. A thread holds a whole
	// group in memory, and only separate groups are compressed in parallel.
	groupCells = 16 << 20
	// telling is how many cells a table's first load needs to show what its columns are like.
	telling = 1 << 20
)

// rowGroupSize is the option under which a package's widest table is written.
func rowGroupSize(pkg *load.Package) string {
	rows := defaultGroupRows
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			rows = min(rows, max(groupCells/max(len(t.Def.Columns), 1)&^2047, 2048))
		}
	}
	return fmt.Sprint("ROW_GROUP_SIZE ", rows)
}

// Storage names each column's compression where the first rows leave no doubt.
// Left to itself DuckDB tries every method on every row group, which is a third of a load's time.
func (dialect) Storage(t *load.Table) map[string]string {
	if t.Rows()*int64(len(t.Def.Columns)) < telling {
		return nil
	}
	varied, methods := parquet.Varied(t.Files[0].Path), map[string]string{}
	for _, c := range t.Def.Columns {
		isVaried, known := varied[c.Name]
		switch text := c.Type == schema.Text || c.Type == schema.JSON; {
		case !known || c.Type == schema.Binary || c.Type == schema.Decimal && c.Precision > 18:
		case text && isVaried:
			methods[c.Name] = "USING COMPRESSION fsst"
		case text:
			methods[c.Name] = "USING COMPRESSION dictionary"
		case c.Type == schema.Double:
		default:
			methods[c.Name] = "USING COMPRESSION bitpacking"
		}
	}
	return methods
}
