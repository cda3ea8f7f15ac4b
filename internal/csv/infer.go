package csv

import (
	"errors"
	"fmt"
	"strings"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
)

// sampleCells bounds the work of finding a file's types.
const sampleCells = 250_000

// column is how a column's cells are read.
type column struct {
	schema.Column
	mark  byte   // the decimal mark, if cells need respelling
	order string // of day and month, if it is known
}

// evidence is what the first cells of a column have in common.
type evidence struct {
	cells        int
	notBool      bool
	point, comma numberFit
	marked       string // a cell with a point or a comma, for messages

	notDates, times, shortYears bool
	notDayFirst, notMonthFirst  bool
	ambiguous                   string // a date that could be either
}

func (e *evidence) add(cell string) {
	if cell = strings.TrimSpace(cell); cell == "" {
		return
	}
	e.cells++
	_, isBool := parseBool(cell)
	e.notBool = e.notBool || !isBool
	e.point.add(cell, '.')
	e.comma.add(cell, ',')
	if e.marked == "" && strings.ContainsAny(cell, ".,") {
		e.marked = strings.Clone(cell)
	}
	if e.notDates {
		return
	}
	if at, ok := record.ParseInstant(cell); ok {
		e.times = e.times || at.HasTime
		return
	}
	w, ok := parseWritten(cell)
	if e.shortYears = e.shortYears || w.shortYear; w.shortYear {
		w.year = 2000
	}
	_, dayFirst := w.micros(DayFirst)
	_, monthFirst := w.micros(MonthFirst)
	e.notDates, e.times = !ok || !dayFirst && !monthFirst, e.times || w.hasTime
	e.notDayFirst, e.notMonthFirst = e.notDayFirst || !dayFirst, e.notMonthFirst || !monthFirst
	if e.ambiguous == "" && w.ambiguous() {
		e.ambiguous = strings.Clone(cell)
	}
}

func parseBool(cell string) (value int64, ok bool) {
	if len(cell) == 4 && strings.EqualFold(cell, "true") {
		return 1, true
	}
	return 0, len(cell) == 5 && strings.EqualFold(cell, "false")
}

// infer finds the columns' types from the first records. A later cell that
// does not fit is kept as text, which the normalizer puts in a variant column.
func infer(l *layout, text, origin string, o Options) ([]column, error) {
	found := make([]evidence, len(l.header))
	s := l.splitter(text, l.dataAt, 0, &record.Row{})
	for cells := 0; s.at < len(text) && cells < sampleCells; cells += len(found) {
		if s.row.Reset(); s.next() == nil && len(s.cells) >= len(found) || o.PadShortRows {
			for i, cell := range s.cells[:min(len(s.cells), len(found))] {
				found[i].add(cell)
			}
		}
	}
	for i, name := range l.header {
		if o.IsText != nil && o.IsText(name) {
			found[i] = evidence{cells: 1, notBool: true, notDates: true, point: numberFit{failed: true}, comma: numberFit{failed: true}}
		}
	}
	file := conventionsOf(found, l.delimiter, o)
	columns := make([]column, len(found))
	for i := range found {
		var err error
		if columns[i], err = file.column(l.header[i], &found[i]); err != nil {
			return nil, fmt.Errorf("%s: column %q: %w", origin, l.header[i], err)
		}
		if found[i].shortYears && !found[i].notDates && o.Log != nil {
			o.Log.Warn("dates with two-digit years are kept as text, because their century is not known", "file", origin, "column", l.header[i])
		}
	}
	return columns, nil
}

// conventions are a file's decimal mark and date order, where they are known.
type conventions struct {
	mark   byte
	stated bool // the mark is not to be doubted
	order  string
	forced bool // nor is the order
}

// conventionsOf takes each from the options, or from columns that can be read in only one way.
func conventionsOf(found []evidence, delimiter byte, o Options) conventions {
	var points, commas, dayFirst, monthFirst bool
	for i := range found {
		e := &found[i]
		points = points || !e.point.failed && e.comma.failed && e.point.fractions
		commas = commas || !e.comma.failed && e.point.failed && e.comma.fractions
		if !e.notDates && e.notDayFirst != e.notMonthFirst {
			dayFirst, monthFirst = dayFirst || e.notMonthFirst, monthFirst || e.notDayFirst
		}
	}
	c := conventions{mark: o.Decimal, stated: o.Decimal != 0, order: o.DateOrder, forced: o.DateOrder != ""}
	switch {
	case c.stated:
	case points && (!commas || delimiter == ','):
		c.mark, c.stated = '.', delimiter == ',' // there "1,2" is more likely a list
	case commas && !points:
		c.mark = ','
	}
	if !c.forced && dayFirst != monthFirst {
		c.order = MonthFirst
		if dayFirst {
			c.order = DayFirst
		}
	}
	return c
}

func (file conventions) column(name string, e *evidence) (column, error) {
	c := column{Name: name, Type: schema.Text, order: file.order}
	switch {
	case e.cells == 0:
		c.Type = ""
	case !e.notBool:
		c.Type = schema.Bool
	case !e.point.failed || !e.comma.failed:
		return file.numberColumn(c, e)
	case e.notDates || e.shortYears:
	default:
		return file.dateColumn(c, e)
	}
	return c, nil
}

func (file conventions) numberColumn(c column, e *evidence) (column, error) {
	c.mark = file.mark
	switch {
	case file.stated:
	case e.point.failed:
		c.mark = ','
	case e.comma.failed:
		c.mark = '.'
	case c.mark == 0 && strings.Contains(e.marked, ","):
		return c, fault.WithHint(fmt.Errorf("in %q the comma could mark decimals or thousands", e.marked),
			"Set `decimal: \",\"` or `decimal: \".\"`, or hint the column as text.")
	}
	fit := e.point
	if c.mark == ',' {
		fit = e.comma
	}
	switch {
	case fit.failed || fit.fractions && fit.inexact || !fit.fractions && fit.vast || fit.grouped && c.mark == ',' && file.mark != ',':
	case fit.fractions:
		c.Type = schema.Double
	case fit.wide:
		c.Type, c.Precision = schema.Decimal, schema.MaxDigits
	default:
		c.Type = schema.Bigint
	}
	return c, nil
}

func (file conventions) dateColumn(c column, e *evidence) (column, error) {
	if c.Type = schema.Date; e.times {
		c.Type = schema.Timestamp
	}
	switch {
	case e.notDayFirst && e.notMonthFirst:
		return c, fault.WithHint(errors.New("some of its dates are day-first and some month-first"), "Write them in one order, or hint the column as text.")
	case file.forced && (e.notDayFirst && c.order == DayFirst || e.notMonthFirst && c.order == MonthFirst):
		return c, fault.WithHint(fmt.Errorf("its dates are not %s", c.order), "Change date_order, or hint the column as text.")
	case e.notDayFirst:
		c.order = MonthFirst
	case e.notMonthFirst:
		c.order = DayFirst
	case c.order == "" && e.ambiguous != "":
		return c, ambiguousDate(e.ambiguous)
	}
	return c, nil
}

func ambiguousDate(cell string) error {
	return fault.WithHint(fmt.Errorf("the date %q is ambiguous: it could be day-first or month-first", cell),
		"Set date_order to day_first or month_first, or hint the column as text.")
}
