package csv

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"unicode/utf8"

	"silt/internal/fault"
	"silt/internal/pool"
	"silt/internal/record"
	"silt/internal/schema"
)

// Options say what is known of a file. The rest is found from its first records.
type Options struct {
	Delimiter    byte
	Usual        byte // the delimiter that the file's name suggests
	Decimal      byte
	DateOrder    string
	HeaderRow    int
	PadShortRows bool
	IsText       func(header string) bool // the column is to be kept as written
	Log          *slog.Logger
}

// file is what all the batches of one file share.
type file struct {
	*layout
	origin  string
	pad     bool
	columns []column
	fields  []schema.Column
}

// Read cuts UTF-8 text into batches of typed records.
func Read(r io.Reader, origin string, o Options, emit func(record.Batch) error) error {
	ends := &lineEnds{Reader: r}
	c := record.NewCutter(ends, origin)
	if err := c.Fill(); err != nil {
		return err
	}
	if !bytes.Contains(c.Data, []byte{'\n'}) && bytes.Contains(c.Data, []byte{'\r'}) {
		ends.returns = true
		ends.convert(c.Data)
	}
	top := record.Borrow(c.Data)
	if !c.AtEnd {
		top = top[:strings.LastIndexByte(top, '\n')+1]
	}
	l, err := findLayout(top, origin, o)
	if l == nil {
		if err == nil && !c.AtEnd {
			return fmt.Errorf("%s: no header in the first %d MB", origin, record.BatchBytes>>20)
		}
		return err
	}
	f := &file{layout: l, origin: origin, pad: o.PadShortRows}
	if f.columns, err = infer(l, top, origin, o); err != nil {
		return err
	}
	for _, column := range f.columns {
		f.fields = append(f.fields, column.Column)
	}
	for c.Skip(l.dataAt); len(c.Data) > 0 || !c.AtEnd; {
		cut := len(c.Data)
		if !c.AtEnd {
			cut = l.lastRecordEnd(c.Data)
		}
		if cut > 0 {
			data, line := c.Take(cut)
			if c.AtEnd && o.Log != nil && l.endsWithTotal(data) {
				o.Log.Warn("the last row looks like a total, and is loaded as data; a filter in processing_steps can drop it", "file", origin)
			}
			if err := emit(&batch{f, data, line}); err != nil {
				return err
			}
		}
		if err := c.Fill(); err != nil {
			return err
		}
	}
	return nil
}

// lineEnds turns the carriage returns of a file that has no line feeds into them.
type lineEnds struct {
	io.Reader
	returns bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.convert(p[:n])
	return n, err
}

func (l *lineEnds) convert(data []byte) {
	for i := 0; l.returns && i < len(data); i++ {
		if data[i] == '\r' {
			data[i] = '\n'
		}
	}
}

type batch struct {
	*file
	data      []byte
	firstLine int64
}

func (b *batch) Fields() []schema.Column { return b.fields }
func (b *batch) Origin() string          { return b.origin }
func (b *batch) Size() int               { return len(b.data) }
func (b *batch) Release()                { pool.Put(b.data) }

func (b *batch) Decode(row *record.Row, v record.Visitor) error {
	s := b.splitter(record.Borrow(b.data), 0, b.firstLine, row)
	for allValid := utf8.Valid(b.data); s.at < len(s.text); {
		row.Reset()
		row.Line = s.line
		start := s.at
		err := s.next()
		switch {
		case err == nil && blank(s.cells):
			continue
		case !allValid && !utf8.ValidString(s.text[start:s.at]):
			err = errEncoding
		case err == nil:
			err = b.fill(row, s.cells)
		}
		if err != nil {
			err = v.Bad(&record.BadRow{Origin: b.origin, Line: row.Line, Raw: strings.TrimRight(s.text[start:s.at], "\r\n"), Err: err})
		} else {
			err = v.Row(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *file) fill(row *record.Row, cells []string) error {
	if width := len(f.columns); len(cells) < width && !f.pad {
		return fault.WithHint(fmt.Errorf("the row has %d fields, and the header has %d", len(cells), width),
			"Fix the row, or set pad_short_rows: true to fill its end with NULL.")
	} else if len(cells) > width {
		if filled(cells[width:]) > 0 {
			return fault.WithHint(fmt.Errorf("the row has %d fields, and the header has %d", len(cells), width),
				"Quote any field that holds %q. If the header or the separator was misjudged, set header_row or delimiter.", f.delimiter)
		}
		cells = cells[:width]
	}
	opened := row.Open("", record.Object)
	for i, cell := range cells {
		c := &f.columns[i]
		t := row.Push(c.Name, record.Text)
		if t.Text = cell; cell == "" {
			t.Kind = record.Null
		} else if c.Type != schema.Text {
			if err := c.read(row, t); err != nil {
				return fmt.Errorf("column %q: %w", c.Name, err)
			}
		}
	}
	row.Close(opened)
	return nil
}

// read gives a cell its column's type, and leaves it as text if it does not fit.
func (c *column) read(row *record.Row, t *record.Token) error {
	cell := t.Text
	if cell[0] <= ' ' || cell[len(cell)-1] <= ' ' {
		if cell = strings.TrimSpace(cell); cell == "" {
			t.Kind, t.Text = record.Null, ""
			return nil
		}
	}
	switch c.Type {
	case schema.Bigint, schema.Double, schema.Decimal:
		c.readNumber(row, t, cell)
	case schema.Date, schema.Timestamp:
		return c.readDate(t, cell)
	case schema.Bool:
		if value, ok := parseBool(cell); ok {
			t.Kind, t.Int = record.Bool, value
		}
	default: // the first records had no value here, so each cell speaks for itself
		if value, ok := parseBool(cell); ok {
			t.Kind, t.Int = record.Bool, value
		} else if c.readNumber(row, t, cell); t.Kind == record.Text {
			return c.readDate(t, cell)
		}
	}
	return nil
}

func (c *column) readNumber(row *record.Row, t *record.Token, cell string) {
	if v, size := record.ScanInt(cell); size == len(cell) {
		t.Kind, t.Int = record.Int, v
		return
	}
	n, ok := record.ParseNumber(cell)
	if !ok && c.mark != 0 || c.mark == ',' && !n.Integer {
		spelled, respelled := respellNumber(row.Scratch(), cell, c.mark)
		if ok = respelled; ok {
			cell = row.Keep(spelled)
			n, _ = record.ParseNumber(cell)
		}
	}
	if !ok {
		return
	}
	if v, fits := n.Int64(); fits && n.Integer {
		t.Kind, t.Int = record.Int, v
	} else {
		t.Kind, t.Text = record.Number, cell
	}
}

func (c *column) readDate(t *record.Token, cell string) error {
	at, ok := record.ParseInstant(cell)
	if !ok {
		w, parsed := parseWritten(cell)
		if !parsed || w.shortYear {
			return nil
		}
		if c.order == "" && w.ambiguous() {
			return ambiguousDate(cell)
		}
		order := c.order
		if order == "" && w.first > 12 {
			order = DayFirst
		}
		at.HasTime = w.hasTime
		if at.Micros, ok = w.micros(order); !ok {
			return nil
		}
	}
	if t.Kind, t.Int = record.Timestamp, at.Micros; !at.HasTime {
		t.Kind, t.Int = record.Date, at.Micros/record.MicrosPerDay
	}
	return nil
}
