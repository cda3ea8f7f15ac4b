package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"silt/internal/fault"
	"silt/internal/record"
)

// probeRecords is how far a delimiter and a header are looked for.
const probeRecords = 200

// layout is how a file is arranged.
type layout struct {
	delimiter byte
	spaced    bool
	header    []string
	dataAt    int // the offset of the first record after the header
}

// probed is a record near the top of a file.
type probed struct {
	cells      []string
	line       int64
	start, end int
	afterBlank bool
	broken     bool
}

func probe(text string, from int, line int64, delimiter byte) (records []probed) {
	s := splitter{text: text, at: from, line: line, delimiter: delimiter, row: &record.Row{}}
	for afterBlank := false; s.at < len(text) && len(records) < probeRecords; {
		line, start := s.line, s.at
		err := s.next()
		if err != nil || !blank(s.cells) {
			records = append(records, probed{slices.Clone(s.cells), line, start, s.at, afterBlank, err != nil})
		}
		afterBlank = err == nil && blank(s.cells)
	}
	return records
}

// findLayout returns nil for a file with nothing in it.
func findLayout(text, origin string, o Options) (*layout, error) {
	from, line, candidates := 0, int64(1), string(o.Usual)+",;\t|"
	if first := strings.Trim(text[:lineEnd(text, 0)], "\r\""); len(first) == 5 && strings.EqualFold(first[:4], "sep=") { // Excel's own line
		from, line, candidates = min(lineEnd(text, 0)+1, len(text)), 2, first[4:]
	}
	if o.Delimiter != 0 {
		candidates = string(o.Delimiter)
	}
	for ; line < int64(o.HeaderRow) && from < len(text); line++ {
		from = min(lineEnd(text, from)+1, len(text))
	}
	var best []probed
	found, bestScore := &layout{}, -1.0
	for _, delimiter := range []byte(strings.TrimLeft(candidates, "\x00")) {
		records := probe(text, from, line, delimiter)
		if len(records) == 0 {
			return nil, nil
		}
		titles := 0
		if o.HeaderRow == 0 {
			titles = headerIndex(records)
		}
		if score := fitness(records, titles); score > bestScore {
			best, bestScore, found.delimiter = records[titles:], score, delimiter
		}
	}
	header := best[0]
	found.header, found.dataAt = header.cells, header.end
	found.spaced = spacedOut(header.cells)
	if found.spaced { // its quotes are only now seen as quotes
		s := found.splitter(text, header.start, header.line, &record.Row{})
		header.broken = s.next() != nil
		found.header, found.dataAt = s.cells, s.at
	}
	if bestScore == 0 && o.Delimiter == 0 && len(header.cells) == 1 && !slices.ContainsFunc(best[1:], isNotCommaNumber) {
		found.delimiter = ';' // one column of numbers with decimal commas
	}
	where := fmt.Sprintf("%s:%d", origin, header.line)
	if len(found.header) > maxFields {
		return nil, fault.WithHint(fmt.Errorf("%s: %w", where, errTooLong), "Fix the line, or set header_row or delimiter.")
	}
	if header.broken {
		return nil, fault.WithHint(errors.New(where+": the header's quotes do not match"), "Fix the line, or set header_row.")
	}
	if width := len(header.cells); o.HeaderRow == 0 && len(best) > 1 && filled(header.cells) < width-1 &&
		filled(best[1].cells) == width && !slices.ContainsFunc(best[1].cells, looksLikeData) {
		return nil, fault.WithHint(errors.New(where+": the header seems to take two rows"),
			"Set header_row to the line that names the columns: %d or %d.", header.line, best[1].line)
	}
	for i, name := range found.header {
		if !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			return nil, fmt.Errorf("%s: %w", where, errEncoding)
		}
		found.header[i] = strings.Clone(strings.TrimSpace(name))
	}
	return found, nil
}

// spacedOut reports whether a header is written as `a, b, c`.
func spacedOut(header []string) bool {
	return len(header) > 1 && !slices.ContainsFunc(header[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
}

func (l *layout) splitter(text string, at int, line int64, row *record.Row) splitter {
	return splitter{text: text, at: at, line: line, delimiter: l.delimiter, spaced: l.spaced, row: row}
}

var errEncoding = fault.WithHint(record.ErrNotUTF8, "Set the file's `encoding`, such as windows-1252, or save it as UTF-8.")

func isNotCommaNumber(r probed) bool {
	_, ok := respellNumber(nil, strings.Join(r.cells, ","), ',')
	return !ok
}

// headerIndex skips a title: rows with a single cell, or a block of short
// rows that a blank one ends, above a row that names the columns.
func headerIndex(records []probed) int {
	widths := map[int]int{}
	width := 0
	for _, r := range records[len(records)/2:] {
		n := len(r.cells)
		if widths[n]++; widths[n] > widths[width] || widths[n] == widths[width] && n > width {
			width = n
		}
	}
	onlyTitles := true
	for i, r := range records {
		count := filled(r.cells)
		title := count == 1 && strings.TrimSpace(r.cells[0]) != "" || strings.HasPrefix(r.cells[0], "#") && len(r.cells) != width
		if !title && len(r.cells) >= width && 2*count >= width && (onlyTitles || r.afterBlank) && !slices.ContainsFunc(r.cells, looksLikeData) {
			// A header that is only followed by a blank row is not a title.
			if i == 0 && count < width && len(records) > 2 && records[1].afterBlank && filled(records[1].cells) == width && !slices.ContainsFunc(records[1].cells, looksLikeData) && 2*count <= width {
				return 1
			}
			return i
		}
		if !title && count >= width || i > 30 {
			break
		}
		onlyTitles = onlyTitles && title
	}
	// A header may hold numbers, such as years. Then only a blank row sets a title apart.
	if len(records) > 2 && width > 2 && filled(records[0].cells) == 1 && filled(records[1].cells) >= width && (records[1].afterBlank || len(records[0].cells) == 1 && !looksLikeData(records[1].cells[0])) {
		return 1
	}
	return 0
}

func looksLikeData(cell string) bool {
	cell = strings.TrimSpace(cell)
	_, number := record.ParseNumber(cell)
	_, instant := record.ParseInstant(cell)
	return number || instant
}

// fitness scores a delimiter by how many rows have the header's width.
func fitness(records []probed, titles int) float64 {
	width, even := len(records[titles].cells), 0
	if width < 2 {
		return 0
	}
	for _, r := range records[titles:] {
		if !r.broken && len(r.cells) == width {
			even++
		}
	}
	return float64(even)/float64(len(records)) + float64(min(width, 1000))*1e-6
}

func (l *layout) endsWithTotal(data []byte) bool {
	text := strings.TrimRight(record.Borrow(data), "\r\n "+string(l.delimiter))
	first, _, _ := strings.Cut(text[strings.LastIndexByte(text, '\n')+1:], string(l.delimiter))
	return slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(strings.Trim(first, `": `)))
}
