// Package csv reads delimited text as people save it, into typed records.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"silt/internal/record"
)

// maxFields bounds the memory of a row. It is far above a table's columns, since a row may end in empty fields.
const maxFields = 100_000

// splitter takes text apart into records and cells.
type splitter struct {
	text      string
	at        int
	line      int64 // of at
	delimiter byte
	spaced    bool        // a space follows each delimiter
	row       *record.Row // lends the memory for cells that must be unescaped
	cells     []string
}

var (
	errOpenQuote  = errors.New("a quoted field is not closed")
	errAfterQuote = errors.New(`text follows a closing quote; a quote inside a quoted field is written ""`)
	errTooLong    = fmt.Errorf("the row has more than %d fields, which is the limit", maxFields)
)

// next reads one record into cells. After an error it has moved to the next line.
func (s *splitter) next() error {
	err := s.split()
	if len(s.cells) > maxFields {
		return errTooLong
	}
	return err
}

// add keeps one cell past the limit and no more. The record is still read to its end, where the next one starts.
func (s *splitter) add(cell string) {
	if len(s.cells) <= maxFields {
		s.cells = append(s.cells, cell)
	}
}

func (s *splitter) split() error {
	s.cells = s.cells[:0]
	text, i, start := s.text, s.at, s.at
	end := lineEnd(text, i)
	for {
		for s.spaced && i < end && text[i] == ' ' {
			i++
		}
		if i < end && text[i] == '"' {
			cell, after, err := s.quoted(i + 1)
			if after > end {
				end = lineEnd(text, after)
			}
			for after < end && text[after] != s.delimiter && (text[after] == ' ' || text[after] == '\r') {
				after++
			}
			if err == nil && after < end && text[after] != s.delimiter {
				err = errAfterQuote
			}
			s.add(cell)
			if i = after + 1; err != nil || after >= end {
				s.finish(start, end)
				return err
			}
			continue
		}
		size := strings.IndexByte(text[i:end], s.delimiter)
		if size < 0 {
			s.add(strings.TrimRight(text[i:end], "\r"))
			s.finish(start, end)
			return nil
		}
		s.add(text[i : i+size])
		i += size + 1
	}
}

func lineEnd(text string, i int) int {
	if size := strings.IndexByte(text[i:], '\n'); size >= 0 {
		return i + size
	}
	return len(text)
}

func (s *splitter) finish(start, end int) {
	s.at = min(end+1, len(s.text))
	s.line += 1 + int64(strings.Count(s.text[start:end], "\n"))
}

// quoted reads a cell from just after its opening quote.
func (s *splitter) quoted(i int) (cell string, after int, err error) {
	var built []byte
	for from := i; ; {
		size := strings.IndexByte(s.text[from:], '"')
		if size < 0 {
			return "", i, errOpenQuote
		}
		quote := from + size
		escaped := quote+1 < len(s.text) && s.text[quote+1] == '"'
		if !escaped && from == i {
			return s.text[i:quote], quote + 1, nil
		}
		if from == i {
			built = s.row.Scratch()
		}
		if built = append(built, s.text[from:quote]...); !escaped {
			return s.row.Keep(built), quote + 1, nil
		}
		built, from = append(built, '"'), quote+2
	}
}

// filled counts the cells that hold more than white space.
func filled(cells []string) (count int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

func blank(cells []string) bool {
	return (cells[0] == "" || cells[0][0] <= ' ') && filled(cells) == 0
}

// lastRecordEnd finds the end of the last whole record, or returns 0. It
// visits only quotes, which open a field at its start and are text elsewhere.
func (l *layout) lastRecordEnd(data []byte) int {
	end, from := 0, 0
	for {
		size := bytes.IndexByte(data[from:], '"')
		open := from + size
		if size < 0 {
			open = len(data)
		}
		if i := bytes.LastIndexByte(data[from:open], '\n'); i >= 0 {
			end = from + i + 1
		}
		if from = open + 1; size < 0 {
			return end
		}
		for l.spaced && open > 0 && data[open-1] == ' ' {
			open--
		}
		for inside := open == 0 || data[open-1] == l.delimiter || data[open-1] == '\n'; inside; {
			if size = bytes.IndexByte(data[from:], '"'); size < 0 {
				return end
			}
			from += size + 1
			if inside = from < len(data) && data[from] == '"'; inside {
				from++
			}
		}
	}
}
