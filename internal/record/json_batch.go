package record

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"silt/internal/pool"
	"silt/internal/schema"
)

// layout is how the values of a batch follow each other.
type layout uint8

const (
	lines    layout = iota // JSON Lines: a broken record ends with its line
	sequence               // values one after another; an array's items are records
	items                  // a part of an array, with commas between
	values                 // with or without commas
)

type jsonBatch struct {
	data      []byte
	origin    string
	firstLine int64
	layout    layout
	pooled    bool
}

// JSONValues makes a batch of values that white space or commas separate,
// such as the inside of an array. It takes over data.
func JSONValues(data []byte, origin string, firstLine int64) Batch {
	return &jsonBatch{data: data, origin: origin, firstLine: firstLine, layout: values}
}

// JSONLines makes a batch of whole lines, each a record. It takes over data.
func JSONLines(data []byte, origin string, firstLine int64) Batch {
	return &jsonBatch{data: data, origin: origin, firstLine: firstLine, layout: lines}
}

func (b *jsonBatch) Fields() []schema.Column { return nil }
func (b *jsonBatch) Origin() string          { return b.origin }
func (b *jsonBatch) Size() int               { return len(b.data) }

func (b *jsonBatch) Release() {
	if b.pooled {
		pool.Put(b.data)
	}
}

func (b *jsonBatch) Decode(row *Row, v Visitor) error {
	if len(b.data) > LargeBatch && row.MaxValues > 0 {
		b.reserve(row)
	}
	d := jsonDecoder{jsonBatch: b, text: Borrow(b.data), row: row, visitor: v, line: b.firstLine, allValid: utf8.Valid(b.data)}
	if b.layout == items {
		end, err := d.items(0)
		if err == nil && end < len(d.text) {
			return d.broken(d.fail(end, "',' or ']'"))
		}
		return err
	}
	for i := skipSpace(d.text, 0); i < len(d.text); i = skipSpace(d.text, i) {
		var err error
		if d.text[i] == '[' && (b.layout == sequence || b.layout == lines && d.isWhole(i)) {
			i, err = d.array(i)
		} else {
			i, err = d.record(i, b.layout != values)
		}
		if err != nil {
			return err
		}
		if i = skipSpace(d.text, i); b.layout == values && peek(d.text, i) == ',' {
			i++
		}
	}
	return nil
}

// reserve gives a row room for the most values that the batch can hold. Growing it step by step would take three times the memory.
func (b *jsonBatch) reserve(row *Row) {
	text := Borrow(b.data)
	values := strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
	row.Tokens = slices.Grow(row.Tokens[:0], min(values, row.MaxValues+MaxDepth)+1)
}

type jsonDecoder struct {
	*jsonBatch
	scanner
	visitor  Visitor
	allValid bool
	line     int64 // of the position counted
	counted  int
}

func (d *jsonDecoder) lineAt(i int) int64 {
	d.line, d.counted = d.line+int64(strings.Count(d.text[d.counted:i], "\n")), i
	return d.line
}

func (d *jsonDecoder) broken(int) error {
	return fmt.Errorf("%s:%d: %w", d.origin, d.lineAt(max(d.counted, min(d.errAt, len(d.text)))), d.err)
}

// isWhole looks ahead, so that a line such as "[INFO] done" is one bad record.
func (d *jsonDecoder) isWhole(i int) bool {
	d.row.Reset()
	return d.value("", i, 0) >= 0
}

func (d *jsonDecoder) array(i int) (end int, err error) {
	if i = skipSpace(d.text, i+1); peek(d.text, i) != ']' {
		if i, err = d.items(i); err != nil {
			return 0, err
		}
	}
	if peek(d.text, i) != ']' {
		return 0, d.broken(d.fail(i, "',' or ']'"))
	}
	return i + 1, nil
}

func (d *jsonDecoder) items(i int) (end int, err error) {
	for ; ; i++ {
		if i, err = d.record(skipSpace(d.text, i), false); err != nil {
			return 0, err
		}
		if i = skipSpace(d.text, i); peek(d.text, i) != ',' {
			return i, nil
		}
	}
}

// record visits the value at start. One that stands alone can be skipped if it is broken.
func (d *jsonDecoder) record(start int, alone bool) (end int, err error) {
	d.row.Reset()
	d.row.Line = d.lineAt(start)
	end = d.value("", start, 0)
	if alone && end >= 0 {
		end = d.boundary(end)
	}
	switch {
	case end >= 0 && (d.allValid || utf8.ValidString(d.text[start:end])):
		return end, d.visitor.Row(d.row)
	case end >= 0:
		return end, d.visitor.Bad(&BadRow{d.origin, d.row.Line, d.text[start:end], ErrNotUTF8})
	case !alone:
		return 0, d.broken(end)
	}
	next, line := "\n", d.row.Line
	if d.layout == sequence {
		next = "\n{"
	}
	end = len(d.text)
	if size := strings.Index(d.text[start:], next); size >= 0 {
		end = start + size
	}
	if d.errAt < end {
		line = d.lineAt(d.errAt)
	}
	return end, d.visitor.Bad(&BadRow{d.origin, line, strings.TrimSpace(d.text[start:end]), d.err})
}

// boundary checks that nothing but another record follows on a record's line,
// so that the start of a damaged line is not taken for a row.
func (d *jsonDecoder) boundary(end int) int {
	next := skipSpace(d.text, end)
	kind := d.row.Tokens[0].Kind
	if next == len(d.text) || strings.Contains(d.text[end:next], "\n") || kind == Object && d.text[next] == '{' || d.layout == sequence && next > end {
		return end
	}
	return d.fail(next, "the end of the line")
}
