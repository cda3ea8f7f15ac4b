package lake

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/schema"
)

// format is a kind of plain file, and its extension.
type format string

const (
	parquetFormat format = "parquet"
	csvFormat     format = "csv"
	jsonlFormat   format = "jsonl"

	longestLine = 32 << 20
)

func formatOf(key string) format {
	if strings.HasPrefix(key, removedDir) {
		key = strings.TrimSuffix(key, removedSuffix)
	}
	switch f := format(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(key, ".gz")), ".")); f {
	case parquetFormat, csvFormat, jsonlFormat:
		return f
	}
	return ""
}

// copyStatement writes a query's rows as CSV or JSON Lines, spelled as dlt spells them.
func (f format) copyStatement(def *schema.Table, query, path string) string {
	if f == csvFormat {
		columns := duck.List(def.Columns, func(c schema.Column) string { return csvValue(c) + " AS " + duck.Ident(c.Name) })
		return fmt.Sprintf("COPY (SELECT %s FROM (%s)) TO %s (FORMAT csv, HEADER)", columns, query, duck.Literal(path))
	}
	// concat_ws leaves out the members that are NULL.
	members := duck.List(def.Columns, func(c schema.Column) string {
		return duck.Literal(string(schema.SortedJSON(c.Name))+":") + " || CAST(" + jsonValue(c) + " AS VARCHAR)"
	})
	return fmt.Sprintf("COPY (SELECT '{' || concat_ws(',', %s) || '}' FROM (%s)) TO %s (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')",
		members, query, duck.Literal(path))
}

func csvValue(c schema.Column) string {
	name := duck.Ident(c.Name)
	if c.Type == schema.Timestamp && !c.Naive { // by way of microseconds, which needs no calendar
		return fmt.Sprintf("coalesce(CAST(make_timestamp(epoch_us(%[1]s)) AS VARCHAR) || '+00:00', CAST(%[1]s AS VARCHAR))", name)
	}
	return name
}

func jsonValue(c schema.Column) string {
	name := duck.Ident(c.Name)
	switch c.Type {
	case schema.Bigint, schema.Bool:
		return name
	case schema.JSON:
		return "json(" + name + ")" // on one line
	case schema.Binary:
		return "to_json(to_base64(" + name + "))"
	case schema.Double:
		return fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN to_json(%[1]s) ELSE to_json(CAST(%[1]s AS VARCHAR)) END", name)
	case schema.Timestamp:
		return "to_json(regexp_replace(CAST(" + csvValue(c) + " AS VARCHAR), ' (\\d)', 'T\\1'))"
	}
	return "to_json(CAST(" + name + " AS VARCHAR))"
}

// compress replaces a file with its gzip, which is several times quicker here than in DuckDB.
func compress(ctx context.Context, path string) (string, error) {
	in, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = in.Close() }()
	defer context.AfterFunc(ctx, func() { _ = in.Close() })()
	out, err := os.Create(path + ".gz")
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(out, 1<<20)
	packer := gzip.NewWriter(buffered)
	_, err = io.Copy(packer, in)
	return out.Name(), errors.Join(context.Cause(ctx), err, packer.Close(), buffered.Flush(), out.Close(), os.Remove(path))
}

// dialect is what must be known of a text file to read it. Files of one dialect are read together.
type dialect struct {
	format      format
	compression string
	header      string // a CSV file's names, joined by line breaks
	byDlt       bool   // dlt quotes a CSV's header, and writes NULL as ""
}

// dialectOf looks into the file, because older versions of dlt named gzip files without .gz.
func dialectOf(path string, f format) (dialect, error) {
	d := dialect{format: f, compression: "uncompressed"}
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer func() { _ = file.Close() }()
	content := bufio.NewReader(file)
	if magic, _ := content.Peek(2); string(magic) == "\x1f\x8b" {
		if d.compression = "gzip"; f == csvFormat {
			unpacked, err := gzip.NewReader(content)
			if err != nil {
				return d, fmt.Errorf("%s: %w", path, err)
			}
			content = bufio.NewReader(unpacked)
		}
	}
	if f == csvFormat {
		first, _ := content.Peek(1)
		d.byDlt = string(first) == `"`
		names, err := csv.NewReader(content).Read()
		if err != nil {
			return d, fmt.Errorf("%s: header: %w", path, err)
		}
		d.header = strings.Join(names, "\n")
	}
	return d, nil
}

// scan is a SELECT of the fields from files of the dialect.
func (d dialect) scan(def *schema.Table, fields delta.Fields, paths []string) string {
	present, columns := map[string]bool{}, []string{}
	declare := func(name, duckType string) {
		present[name], columns = true, append(columns, duck.Literal(name)+": "+duck.Literal(duckType))
	}
	var reader string
	if d.format == csvFormat {
		for name := range strings.SplitSeq(d.header, "\n") {
			declare(name, "VARCHAR")
		}
		reader = fmt.Sprintf(`read_csv(%s, header = true, delim = ',', quote = '"', escape = '"', allow_quoted_nulls = %t, max_line_size = %d, buffer_size = %[3]d`,
			duck.Paths(paths), d.byDlt, longestLine)
	} else {
		for _, c := range def.Columns {
			if c.Type == schema.JSON {
				declare(c.Name, "JSON")
			} else {
				declare(c.Name, "VARCHAR")
			}
		}
		reader = fmt.Sprintf("read_json(%s, format = 'newline_delimited', records = true, maximum_object_size = %d", duck.Paths(paths), longestLine)
	}
	values := duck.List(fields, func(f delta.Field) string {
		value := duck.Ident(f.Name)
		switch isBinary := f.TypeName() == "binary"; {
		case !present[f.Name]:
			value = "NULL"
		case isBinary && d.format == jsonlFormat:
			value = "from_base64(" + value + ")"
		case isBinary && d.byDlt:
			value = "encode(" + value + ")"
		}
		return "CAST(" + value + " AS " + f.DuckType() + ") AS " + duck.Ident(f.Name)
	})
	return fmt.Sprintf("SELECT %s FROM %s, auto_detect = false, hive_partitioning = false, compression = '%s', columns = {%s})",
		values, reader, d.compression, strings.Join(columns, ", "))
}
