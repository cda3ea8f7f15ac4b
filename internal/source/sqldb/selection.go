package sqldb

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/manifest"
)

// choose narrows the columns of a table to those that are to be read.
func (t *table) choose(all []column) ([]column, error) {
	var names []string
	for _, c := range all {
		if slices.Contains(names, c.Name) {
			return nil, fault.WithHint(fmt.Errorf("two columns are named %q", c.Name), "Give one another name with AS.")
		}
		names = append(names, c.Name)
	}
	// A misspelt exclusion would load what was meant to stay out.
	for _, name := range t.named {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no column %q%s", name, manifest.Suggest(name, names))
		}
	}
	columns := slices.DeleteFunc(slices.Clone(all), func(c column) bool { return !t.reads(c.Name) })
	if len(columns) == 0 {
		return nil, errors.New("no column is left to read")
	}
	for i := range columns {
		if c := &columns[i]; c.Type != schema.Decimal && !t.keepsSizes {
			c.Precision = 0
		}
	}
	return columns, nil
}

func (t *table) reads(name string) bool {
	return (len(t.config.IncludedColumns) == 0 || slices.Contains(t.config.IncludedColumns, name)) && !slices.Contains(t.config.ExcludedColumns, name)
}

// selection builds the query for a table, or for the part of it that meets a condition.
// narrowed says that a cursor restricts or orders its rows.
func (t *table) selection(d dialect, run source.Run, condition string) (q query, narrowed bool, err error) {
	q = query{columns: t.columns, origin: t.name}
	list := make([]string, len(t.columns))
	for i, c := range t.columns {
		list[i] = fmt.Sprintf(cmp.Or(c.expression, "%s"), d.quote(c.Name))
	}
	where, order, err := t.pushCursor(d, run, &q)
	q.sql = "SELECT " + strings.Join(list, ", ") + " FROM " + t.from
	if conditions := slices.DeleteFunc([]string{condition, where}, func(c string) bool { return c == "" }); len(conditions) > 0 {
		q.sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	q.sql += order
	return q, where != "" || order != "", err
}

// pushCursor has the database leave out rows that the pipeline would drop. It
// may let through more, never fewer: both bounds are inclusive, and NULLs pass
// so that on_cursor_value_missing can judge them.
func (t *table) pushCursor(d dialect, run source.Run, q *query) (where, order string, err error) {
	if t.cursor == nil {
		return "", "", nil
	}
	name := strings.TrimPrefix(t.cursor.CursorPath, "$.")
	bounds, err := run.Cursor(t.name, "")
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })
	if err != nil || bounds == nil || i < 0 || t.steps.Writes(name) {
		return "", "", err
	}
	c, quoted := t.columns[i], d.quote(name)
	if t.cursor.RowOrder != "" {
		order = " ORDER BY " + quoted + " " + t.cursor.RowOrder
	}
	low, high := bounds.Bounds()
	if t.cursor.LastValueFunc == "min" {
		low, high = high, low
	}
	var tests []string
	for _, side := range []struct {
		value    any
		operator string
		outward  int
	}{{low, " >= ", -1}, {high, " <= ", 1}} {
		value, asText := boundFor(d, c, side.value, side.outward)
		switch {
		case value == nil:
		case asText:
			tests = append(tests, fmt.Sprintf(d.bytewise, quoted)+side.operator+d.bind(q, value))
		default:
			tests = append(tests, quoted+side.operator+d.bind(q, value))
		}
	}
	if len(tests) == 0 {
		return "", order, nil
	}
	where = strings.Join(tests, " AND ")
	if t.cursor.OnCursorValueMissing != "exclude" {
		where += " OR " + quoted + " IS NULL"
	}
	if d.textTimes && (c.Type == schema.Timestamp || c.Type == schema.Date) { // numbers sort before all text
		where += " OR " + quoted + " < ''"
	}
	return "(" + where + ")", order, nil
}

// boundFor gives a bound in the form that a column can be compared with, or
// nil if the database might order them otherwise than the pipeline does.
func boundFor(d dialect, c column, bound any, outward int) (value any, asText bool) {
	text, _ := bound.(string)
	at, isTime := bound.(time.Time)
	if instant, ok := record.ParseInstant(text); ok {
		at, isTime = time.UnixMicro(instant.Micros), true
	}
	temporal := c.Type == schema.Timestamp || c.Type == schema.Date
	switch number, isNumber := bound.(json.Number); {
	case c.inexact:
	case isTime && (c.Type == schema.Text || d.textTimes && (temporal || c.Type == "")):
		// Such text may carry any offset, so only its date is compared, with days to spare.
		if day := at.UTC().AddDate(0, 0, 2*outward); day.Year() > 0 && day.Year() < 10000 {
			return day.Format(time.DateOnly), true
		}
	case isTime && c.Type == schema.Timestamp:
		return at.UTC().Format("2006-01-02 15:04:05.000000"), false
	case isTime && c.Type == schema.Date:
		return at.UTC().Format(time.DateOnly), false
	case isNumber && (c.Type == schema.Bigint || c.Type == schema.Decimal || c.Type == schema.Double):
		if whole, err := number.Int64(); err == nil {
			return whole, false
		}
		if _, ok := record.ParseNumber(string(number)); ok {
			return number, false
		}
	case text != "" && c.Type == schema.Text:
		return text, true
	}
	return nil, false
}
