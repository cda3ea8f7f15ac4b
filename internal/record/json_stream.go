package record

import (
	"bytes"
	"fmt"
	"io"
)

// ReadJSONLines cuts a stream of JSON Lines into batches.
func ReadJSONLines(r io.Reader, origin string, emit func(Batch) error) error {
	return readJSON(NewCutter(r, origin), lines, emit)
}

// ReadJSON cuts an array, or values one after another, into batches. An array
// of any size is streamed.
func ReadJSON(r io.Reader, origin string, emit func(Batch) error) error {
	return readJSON(NewCutter(r, origin), sequence, emit)
}

func readJSON(c *Cutter, form layout, emit func(Batch) error) error {
	for {
		if err := c.Fill(); err != nil {
			return err
		}
		cut := len(c.Data)
		if !c.AtEnd {
			cut = lastGap(c.Data)
		}
		if cut == 0 && !c.AtEnd {
			_, cut, _ = walk(Borrow(c.Data))
		}
		first := skipSpace(Borrow(c.Data), 0)
		var err error
		switch {
		case cut > 0:
			err = emit(take(c, cut, form))
		case c.AtEnd:
			return nil
		case first == len(c.Data):
			c.Skip(first)
		case c.Data[first] == '[':
			c.Skip(first + 1)
			err = readArray(c, emit)
		case form == lines && c.Data[first] != '{':
			if cut = bytes.LastIndexByte(c.Data, '\n') + 1; cut > first {
				err = emit(take(c, cut, form))
			}
		}
		if err != nil {
			return err
		}
	}
}

func take(c *Cutter, n int, form layout) Batch {
	data, line := c.Take(n)
	return &jsonBatch{data: data, origin: c.origin, firstLine: line, layout: form, pooled: true}
}

// readArray streams items up to the bracket that closes their array.
func readArray(c *Cutter, emit func(Batch) error) error {
	for {
		if err := c.Fill(); err != nil {
			return err
		}
		cut, _, closer := walk(Borrow(c.Data))
		if closer >= 0 && c.Data[closer] == ']' {
			cut = closer
		} else if closer >= 0 || c.AtEnd {
			line := c.Line + int64(bytes.Count(c.Data, []byte{'\n'}))
			if err := emit(take(c, len(c.Data), items)); err != nil { // its decoder knows the exact place
				return err
			}
			return fmt.Errorf("%s:%d: invalid JSON: the array is not closed", c.origin, line)
		}
		if cut < 0 {
			continue
		}
		if err := emit(take(c, cut, items)); err != nil {
			return err
		}
		if c.Skip(1); closer >= 0 {
			return nil
		}
	}
}

// lastGap finds a line break between } and {, or returns 0. No string holds a
// line break and no container lacks a comma there, so two records meet at it.
func lastGap(data []byte) int {
	for end := len(data); ; {
		if end = bytes.LastIndexByte(data[:end], '\n'); end < 0 {
			return 0
		}
		before := bytes.TrimRight(data[:end], " \t\r\n")
		if bytes.HasSuffix(before, []byte{'}'}) && peek(Borrow(data), skipSpace(Borrow(data), end)) == '{' {
			return end + 1
		}
		end = len(before)
	}
}

// walk follows the nesting of text. Outside any container, it finds the last
// comma (or -1), the end of the last container (or 0), and a bracket that
// closes what text did not open (or -1).
func walk(text string) (comma, end, closer int) {
	comma = -1
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i = plainEnd(text, i+1); peek(text, i) == '\\'; {
				i = plainEnd(text, min(i+2, len(text)))
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return comma, end, i
			} else if depth == 0 {
				end = i + 1
			}
		case ',':
			if depth == 0 {
				comma = i
			}
		}
	}
	return comma, end, -1
}
