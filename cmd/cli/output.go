package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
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
