package cli

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"silt/internal/result"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// acts reports whether a terminal would obey a character instead of showing it.
func acts(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// escape spells out control characters, so that data cannot drive the terminal.
func escape(text string) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if acts(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// escapeLines is escape for text that may have several lines.
func escapeLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = escape(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n")
}

// printf writes a result.
func (c *call) printf(format string, args ...any) {
	_, _ = io.WriteString(c.stdout, escapeLines(fmt.Sprintf(format, args...)))
}

// notef writes a line that is not a result.
func (c *call) notef(format string, args ...any) {
	c.console.line(escapeLines(fmt.Sprintf(format, args...)))
}

// result prints value under --json, and otherwise calls text.
func (c *call) result(value any, text func()) error {
	if c.json {
		return c.printJSON(value)
	}
	text()
	return nil
}

func (c *call) printJSON(value any) error {
	text, err := encodeJSON(value, "  ")
	if err == nil {
		c.printedJSON = true
		_, err = fmt.Fprintf(c.stdout, "%s\n", text)
	}
	return err
}

func encodeJSON(value any, indent string) ([]byte, error) {
	var text, safe bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	for _, r := range strings.TrimSuffix(text.String(), "\n") {
		if r > '~' && acts(r) { // the encoder leaves these raw
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes(), err
}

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

// count spells a number of things: "1 row", "2 rows".
func count(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprintf("%d %s", n, thing)
}

func size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "kB", "MB", "GB", "TB"}
	for len(units) > 1 && value >= 1000 {
		value, units = value/1000, units[1:]
	}
	if units[0] == "B" {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}
