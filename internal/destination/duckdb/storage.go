package duckdb

import (
	"math/bits"

	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

const (
	// A thread holds two blocks for each column, so a new file for a wide table gets smaller ones.
	blockBytes = 32 << 20 // for all the columns of a table
	// telling is how many cells a table's first load needs to show what its columns are like.
	telling = 1 << 20
)

// layout is how a package's widest table is best written.
type layout struct{ groupRows, blockSize int }

func layoutOf(pkg *load.Package) layout {
	columns := 1
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			columns = max(columns, len(t.Def.Columns))
		}
	}
	return layout{
		groupRows: parquet.GroupRows(columns),
		blockSize: min(max(1<<(bits.Len(uint(blockBytes/columns))-1), 16<<10), 256<<10),
	}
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
