package duck

import (
	"fmt"
	"strings"
	"time"

	"silt/internal/schema"
)

// Ident quotes a name, or joins the quoted parts of a qualified one. Postgres accepts it too.
func Ident(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// Literal quotes text. Postgres accepts it too.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// List joins items with commas after spelling each, as with Literal.
func List[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

// Idents quotes names and joins them with commas.
func Idents(names []string) string { return List(names, func(n string) string { return Ident(n) }) }

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// Paths spells local files for read_parquet and its kin, which would take them as globs.
func Paths(paths []string) string {
	return "[" + List(paths, func(p string) string { return Literal(globEscaper.Replace(p)) }) + "]"
}

// Parquet spells a relation of local files, with the columns that any of them has.
func Parquet(paths []string) string {
	return "read_parquet(" + Paths(paths) + ", union_by_name = true, hive_partitioning = false)"
}

// ParquetOptions are those of a COPY to Parquet. They keep its dictionaries in
// the processor's cache, and their memory the same for any number of columns.
func ParquetOptions(columns int) string {
	return fmt.Sprintf("FORMAT parquet, DICTIONARY_SIZE_LIMIT %d, STRING_DICTIONARY_PAGE_SIZE_LIMIT %d, WRITE_BLOOM_FILTER false",
		min(2<<20/columns, 4096), min(32<<20/columns, 1<<20))
}

// Serial makes a query's rows come in order from one thread. To keep their order
// on several, DuckDB buffers whole row groups, which is too much for a wide table.
func Serial(query string) string {
	return "SELECT * EXCLUDE (_silt_serial) FROM (SELECT *, row_number() OVER () AS _silt_serial FROM (" + query + ")) WHERE _silt_serial > 0"
}

// Instant spells a moment, or NULL for nil. Postgres accepts it too.
func Instant(t *time.Time) string {
	if t == nil {
		return "CAST(NULL AS TIMESTAMPTZ)"
	}
	return "CAST('" + t.UTC().Format("2006-01-02 15:04:05.000000") + "+00' AS TIMESTAMPTZ)"
}

// Project spells a table's columns with their types, for a SELECT over a
// relation that has only the columns for which has is true.
func Project(columns []schema.Column, has func(name string) bool) string {
	return List(columns, func(c schema.Column) string {
		value := "NULL"
		if has(c.Name) {
			value = Ident(c.Name)
		}
		return "CAST(" + value + " AS " + Type(c) + ") AS " + Ident(c.Name)
	})
}

var typeNames = map[schema.Type]string{
	schema.Text: "VARCHAR", schema.Double: "DOUBLE", schema.Bool: "BOOLEAN", schema.Date: "DATE",
	schema.Time: "TIME", schema.Binary: "BLOB", schema.JSON: "JSON", schema.Timestamp: "TIMESTAMP WITH TIME ZONE",
}

var integerNames = map[int]string{8: "TINYINT", 16: "SMALLINT", 32: "INTEGER", 64: "BIGINT"}

// Type is the DuckDB type that holds a column.
func Type(c schema.Column) string {
	switch {
	case c.Type == schema.Bigint:
		return integerNames[c.Bits()]
	case c.Type == schema.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
	case c.Type == schema.Timestamp && c.Naive:
		return "TIMESTAMP"
	}
	return typeNames[c.Type]
}

// Column is the column that holds a DuckDB type. Casting to its Type loses
// nothing but digits of a second past the sixth; nested types become JSON.
func Column(name, duckType string) schema.Column {
	c := schema.Column{Name: name, Type: schema.Text}
	for t, spelled := range typeNames {
		if spelled == duckType {
			c.Type = t
		}
	}
	for bits, spelled := range integerNames {
		if spelled == duckType {
			c.Type, c.Precision = schema.Bigint, bits%64
		}
	}
	head, _, _ := strings.Cut(duckType, "(")
	switch {
	case strings.HasSuffix(duckType, "]") || head == "STRUCT" || head == "MAP" || head == "UNION" || head == "VARIANT":
		c.Type = schema.JSON
	case head == "DECIMAL":
		c.Type = schema.Decimal
		_, _ = fmt.Sscanf(duckType, "DECIMAL(%d,%d)", &c.Precision, &c.Scale)
	case head == "HUGEINT" || head == "UHUGEINT" || head == "UBIGINT":
		c.Type, c.Precision = schema.Decimal, schema.MaxDigits
	case head == "UINTEGER" || head == "USMALLINT" || head == "UTINYINT":
		c.Type = schema.Bigint
	case head == "FLOAT":
		c.Type = schema.Double
	case head == "TIMESTAMP" || strings.HasPrefix(head, "TIMESTAMP_"):
		c.Type, c.Naive = schema.Timestamp, true
	}
	return c
}
