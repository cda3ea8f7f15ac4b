package datasets

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"silt/internal/duck"
)

// Sheet is a query to export, with the name of its file or worksheet.
type Sheet struct{ Name, SQL string }

// Export describes one file to write.
type Export struct {
	Path   string
	Format string  // csv, parquet, jsonl or xlsx
	Sheets []Sheet // only xlsx takes more than one
	// EscapeFormulas puts ' before CSV text that a spreadsheet would compute.
	EscapeFormulas bool
}

var copyOptions = map[string]string{
	"csv": "FORMAT csv, HEADER", "parquet": "FORMAT parquet, COMPRESSION zstd", "jsonl": "FORMAT json",
}

// Export writes a file, whole or not at all, and returns the number of rows.
func (r *Reader) Export(ctx context.Context, e Export) (rows int64, err error) {
	if err := os.MkdirAll(filepath.Dir(e.Path), 0o777); err != nil {
		return 0, err
	}
	partial := filepath.Join(filepath.Dir(e.Path), "."+rand.Text()+"."+e.Format)
	defer func() { _ = os.Remove(partial) }()
	if e.Format == "xlsx" {
		rows, err = r.writeWorkbook(ctx, partial, e.Sheets)
	} else {
		rows, err = r.copyTo(ctx, partial, e)
	}
	if err != nil {
		return 0, fmt.Errorf("export to %s: %w", e.Path, err)
	}
	return rows, os.Rename(partial, e.Path)
}

func (r *Reader) copyTo(ctx context.Context, path string, e Export) (rows int64, err error) {
	query := strings.TrimRight(e.Sheets[0].SQL, "; \t\r\n")
	if e.EscapeFormulas && e.Format == "csv" {
		columns, err := r.DB.Describe(ctx, query)
		if err != nil {
			return 0, err
		}
		query = "SELECT " + duck.List(columns, func(c duck.Described) string {
			if c.Type != "VARCHAR" {
				return duck.Ident(c.Name)
			}
			return fmt.Sprintf(`regexp_replace(%s, '^([=+\-@\t\r])', '''\1') AS %[1]s`, duck.Ident(c.Name))
		}) + " FROM (" + query + "\n)"
	}
	options := copyOptions[e.Format]
	if strings.HasSuffix(e.Path, ".gz") && e.Format != "parquet" {
		options += ", COMPRESSION gzip"
	}
	err = r.DB.QueryRowContext(ctx, "COPY ("+query+"\n) TO "+duck.Literal(path)+" ("+options+")").Scan(&rows)
	return rows, err
}
