package cli

import (
	"bufio"
	"bytes"
	"database/sql"
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"silt/internal/result"
)

// table prints aligned columns. header may be nil.
func (c *call) table(header []string, rows [][]string) {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	out := bufio.NewWriter(c.stdout)
	writeAligned(out, rows, widthsOf(rows))
	_ = out.Flush()
}

// fields prints labelled values, and leaves out the empty ones.
func (c *call) fields(pairs ...string) {
	var rows [][]string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []string{pairs[i] + ":", pairs[i+1]})
		}
	}
	c.table(nil, rows)
}

// widestColumn keeps one long value from padding every row.
const widestColumn = 60

func widthsOf(rows [][]string) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = min(max(widths[i], runewidth.StringWidth(escape(cell))), widestColumn)
		}
	}
	return widths
}

func writeAligned(out *bufio.Writer, rows [][]string, widths []int) {
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = runewidth.FillRight(escape(cell), widths[i])
		}
		_, _ = out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
}

// printRows streams a query's result as a table, or as a JSON array of objects, and closes it.
func (c *call) printRows(rows *sql.Rows) error {
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.stdout)
	if c.json {
		return c.printRowsAsJSON(out, names, rows)
	}
	const measured = 1000 // the rows that decide the widths
	page, widths := [][]string{names}, []int(nil)
	flush := func() error {
		if widths == nil {
			widths = widthsOf(page)
		}
		writeAligned(out, page, widths)
		page = page[:0]
		return out.Flush()
	}
	for row, err := range result.Rows(rows) {
		if err == nil && len(page) == measured {
			err = flush()
		}
		if err != nil {
			return err
		}
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = result.Text(value)
		}
		page = append(page, cells)
	}
	return flush()
}

func (c *call) printRowsAsJSON(out *bufio.Writer, names []string, rows *sql.Rows) error {
	keys, seen := make([][]byte, len(names)), map[string]bool{}
	for i, name := range names {
		for n := 1; seen[name]; n++ { // or a reader would keep only one of them
			name = fmt.Sprintf("%s_%d", names[i], n)
		}
		seen[name] = true
		keys[i], _ = encodeJSON(name, "")
	}
	c.printedJSON = true
	_ = out.WriteByte('[')
	separator := "\n  "
	for row, err := range result.Rows(rows) {
		entries := make([][]byte, len(row))
		for i := 0; i < len(row) && err == nil; i++ {
			entries[i], err = encodeJSON(row[i], "")
			entries[i] = fmt.Appendf(nil, "%s: %s", keys[i], entries[i])
		}
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s{%s}", separator, bytes.Join(entries, []byte(", ")))
		separator = ",\n  "
	}
	_, _ = out.WriteString("\n]\n")
	return out.Flush()
}
