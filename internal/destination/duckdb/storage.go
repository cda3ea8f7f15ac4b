package duckdb

import (
	"context"

	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

const (
	// A thread holds two blocks for each column, so a new file for a wide table gets
	// smaller ones. In any smaller than these, DuckDB does not pack integers.
	usualBlock, smallBlock = 256 << 10, 64 << 10
	wideTable              = 128 // columns
	// telling is how many cells a table's first load needs to show what its columns are like.
	telling = 1 << 20
)

// widest counts the columns of the widest table of a package.
func widest(pkg *load.Package) int {
	columns := 1
	for t := range tablesOf(pkg) {
		columns = max(columns, len(t.Def.Columns))
	}
	return columns
}

func blockSizeFor(columns int) int {
	if columns > wideTable {
		return smallBlock
	}
	return usualBlock
}

// Storage names each column's compression where the first rows leave no doubt.
// Left to itself DuckDB tries every method on every row group, which is a third of a load's time.
func (d dialect) Storage(t *load.Table) map[string]string {
	if t.Rows()*int64(len(t.Def.Columns)) < telling {
		return nil
	}
	varied, methods := parquet.Varied(t.Files[0].Path), map[string]string{}
	textMethods := d.hasTextMethods()
	for _, c := range t.Def.Columns {
		isVaried, known := varied[c.Name]
		switch text := c.Type == schema.Text || c.Type == schema.JSON; {
		case !known || c.Type == schema.Binary || c.Type == schema.Decimal && c.Precision > 18:
		case text && !textMethods:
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

// hasTextMethods reports whether the file takes fsst and dictionary. Storage version 1.3 has one method in place of both.
// A file whose version cannot be read gets no hint, which is never wrong.
func (d dialect) hasTextMethods() bool {
	const query = "SELECT tags['storage_version'] IN ('v1.0.0+', 'v1.2.0+') FROM duckdb_databases() WHERE database_name = ?"
	var older bool
	return d.conn.QueryRowContext(context.Background(), query, d.catalog).Scan(&older) == nil && older
}
