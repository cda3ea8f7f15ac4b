package spark

import (
	"fmt"
	"path"
	"strings"

	"silt/internal/schema"
)

// Ident quotes a name.
func Ident(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Literal quotes text.
func Literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// Location spells a local path or an s3:// URL for Hadoop.
func Location(url string) string {
	if rest, ok := strings.CutPrefix(url, "s3://"); ok {
		return "s3a://" + rest
	}
	if strings.Contains(url, "://") {
		return url
	}
	return "file:" + url
}

// Glob matches exactly these files, which lie in one store.
func Glob(urls []string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`).Replace
	folder, _ := path.Split(urls[0])
	for _, url := range urls {
		for !strings.HasPrefix(url, folder) {
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = escape(strings.TrimPrefix(url, folder))
	}
	return Location(escape(folder)) + "{" + strings.Join(names, ",") + "}"
}

// Type is the Spark type that holds a column, or "" if there is none.
func Type(c schema.Column) string {
	switch c.Type {
	case schema.Text, schema.JSON:
		return "STRING"
	case schema.Bigint:
		return map[int]string{8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}[c.Bits()]
	case schema.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
	case schema.Timestamp:
		if c.Naive {
			return "TIMESTAMP_NTZ"
		}
		return "TIMESTAMP_LTZ"
	}
	return map[schema.Type]string{schema.Double: "DOUBLE", schema.Bool: "BOOLEAN", schema.Date: "DATE", schema.Binary: "BINARY"}[c.Type]
}

// DuckType is the DuckDB type for a type that DESCRIBE gives, or "" if silt cannot store it.
// Nested types are JSON, which to_json must make of them.
func DuckType(described string) string {
	head, _, _ := strings.Cut(strings.ReplaceAll(described, "<", "("), "(")
	switch head {
	case "tinyint", "smallint", "bigint", "double", "boolean", "date", "decimal":
		return strings.ToUpper(described)
	case "string", "char", "varchar", "void":
		return "VARCHAR"
	case "array", "map", "struct", "variant":
		return "JSON"
	}
	return map[string]string{"int": "INTEGER", "float": "DOUBLE", "binary": "BLOB", "timestamp": "TIMESTAMP WITH TIME ZONE", "timestamp_ntz": "TIMESTAMP"}[head]
}
