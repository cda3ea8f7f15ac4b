package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/datasets"
	"silt/manifest"
)

// ExportFormats lists the formats that a dataset can be exported to.
func ExportFormats() []string { return []string{"csv", "parquet", "jsonl", "xlsx"} }

// ExportOptions say what to export, and where to.
type ExportOptions struct {
	Tables []string // none is every data table
	Query  string   // in place of tables
	// Output is a file if it ends in a format's extension, and otherwise a folder. Default: export.
	Output string
	Format string // default: by Output's extension, else csv
	// EscapeFormulas puts ' before CSV text that a spreadsheet would compute.
	EscapeFormulas bool
	// Replace is asked before files that exist are replaced. If it is nil, they are.
	Replace func(paths []string) error
}

// Exported is a file that an export wrote.
type Exported struct {
	Path string `json:"path"`
	Rows int64  `json:"rows"`
}

// Export writes tables or a query to files: one for each, or one workbook.
func (d *Dataset) Export(ctx context.Context, o ExportOptions) ([]Exported, error) {
	exports, err := d.planExport(ctx, o)
	if err != nil {
		return nil, d.project.redact(err)
	}
	var existing []string
	for _, e := range exports {
		if _, err := os.Stat(e.Path); err == nil {
			existing = append(existing, e.Path)
		}
	}
	if len(existing) > 0 && o.Replace != nil {
		if err := o.Replace(existing); err != nil {
			return nil, err
		}
	}
	written := []Exported{}
	for _, e := range exports {
		rows, err := d.reader.Export(ctx, e)
		if err != nil {
			return written, d.project.redact(err)
		}
		written = append(written, Exported{e.Path, rows})
	}
	return written, nil
}

func (d *Dataset) planExport(ctx context.Context, o ExportOptions) ([]datasets.Export, error) {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(o.Output, ".gz")), "."))
	oneFile := slices.Contains(ExportFormats(), extension)
	if oneFile {
		if o.Format = cmp.Or(o.Format, extension); o.Format != extension {
			return nil, fmt.Errorf("%s cannot be in the format %s", o.Output, o.Format)
		}
	}
	e := datasets.Export{Path: cmp.Or(o.Output, "export"), Format: cmp.Or(o.Format, "csv"), EscapeFormulas: o.EscapeFormulas}
	if !slices.Contains(ExportFormats(), e.Format) {
		return nil, unknownName(fmt.Sprintf("unknown format %q%s; use %s", e.Format, manifest.Suggest(e.Format, ExportFormats()), strings.Join(ExportFormats(), ", ")))
	}
	sheets, err := d.sheets(ctx, o)
	switch e.Sheets = sheets; {
	case err != nil:
		return nil, err
	case oneFile && len(sheets) > 1 && e.Format != "xlsx":
		return nil, fmt.Errorf("%s can hold one table, not %d: name the table, or a folder as the output", e.Path, len(sheets))
	case oneFile:
		return []datasets.Export{e}, nil
	case e.Format == "xlsx":
		e.Path = filepath.Join(e.Path, d.stored.Name()+".xlsx")
		return []datasets.Export{e}, nil
	}
	exports := make([]datasets.Export, len(sheets))
	for i, sheet := range sheets {
		if !filepath.IsLocal(sheet.Name) {
			return nil, fmt.Errorf("table %q cannot name a file", sheet.Name)
		}
		exports[i] = e
		exports[i].Path, exports[i].Sheets = filepath.Join(e.Path, sheet.Name+"."+e.Format), sheets[i:i+1]
	}
	return exports, nil
}

func (d *Dataset) sheets(ctx context.Context, o ExportOptions) (sheets []datasets.Sheet, err error) {
	switch {
	case o.Query != "" && len(o.Tables) > 0:
		return nil, errors.New("export takes tables or a query, not both")
	case o.Query != "":
		return []datasets.Sheet{{Name: "query", SQL: o.Query}}, d.reader.Expose(ctx, o.Query)
	case len(o.Tables) == 0:
		o.Tables = d.reader.Head().Tables.Names()
	}
	for i, table := range o.Tables {
		if slices.Contains(o.Tables[:i], table) {
			continue
		}
		if err := d.reader.Has(table); err != nil {
			return nil, err
		}
		query, err := d.reader.Select(ctx, table, nil)
		if err != nil {
			return nil, err
		}
		sheets = append(sheets, datasets.Sheet{Name: table, SQL: query})
	}
	return sheets, d.reader.Exists()
}
