package csv

import (
	"slices"
	"strings"

	"silt/internal/record"
)

// The orders of a date's parts.
const (
	DayFirst   = "day_first"
	MonthFirst = "month_first"
)

// written is a date as a spreadsheet writes it, whose first two numbers may be in either order.
type written struct {
	year, first, second int
	fixed               bool // first is the month, whatever the file's order
	shortYear           bool
	clock               int64
	hasTime             bool
}

var monthNames = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}

// parseWritten reads 31/01/2024, 1.31.2024, 2024/01/31, 31-Jan-2024 or January 31, 2024, with or without a time.
func parseWritten(text string) (w written, ok bool) {
	var numbers, sizes [3]int
	var separators [3]byte
	named := -1
	for part := range 3 {
		size := strings.IndexAny(text, "/.-, ")
		if size < 0 {
			size = len(text)
		}
		if numbers[part], ok = smallNumber(text[:size]); !ok {
			name := text[:size]
			numbers[part] = 1 + slices.IndexFunc(monthNames, func(month string) bool {
				return size >= 3 && size <= len(month) && strings.EqualFold(name, month[:size])
			})
			if numbers[part] == 0 || named >= 0 {
				return w, false
			}
			named = part
		}
		if sizes[part], text = size, text[size:]; text != "" {
			separators[part], text = text[0], strings.TrimLeft(text[1:], " ")
		}
	}
	w.year, w.first, w.second, w.fixed = numbers[2], numbers[0], numbers[1], named >= 0
	w.shortYear = sizes[2] == 2
	switch {
	case named == 2 || named < 0 && (separators[0] != separators[1] || separators[0] == ' ' || separators[0] == ','):
		return w, false
	case sizes[0] == 4 && named != 0 && sizes[2] <= 2:
		w.year, w.first, w.second, w.fixed, w.shortYear = numbers[0], numbers[1], numbers[2], true, false
	case sizes[2] != 4 && (sizes[2] != 2 || named < 0 && separators[0] != '/'):
		return w, false
	case named == 1:
		w.first, w.second = numbers[1], numbers[0]
	}
	if text == "" {
		return w, separators[2] == 0 && w.year >= 1000 || w.shortYear
	}
	w.clock, ok = parseClock(text)
	w.hasTime = true
	return w, ok && (separators[2] == ' ' || separators[2] == ',')
}

func smallNumber(text string) (n int, ok bool) {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 4
}

// parseClock reads 9:05, 09:05:30.5 or 9:05 PM.
func parseClock(text string) (int64, bool) {
	const halfDay = record.MicrosPerDay / 2
	half := ""
	if n := len(text) - 2; n > 0 && (strings.EqualFold(text[n:], "am") || strings.EqualFold(text[n:], "pm")) {
		half, text = strings.ToLower(text[n:]), strings.TrimRight(text[:n], " \u202f")
	}
	if strings.IndexByte(text, ':') == 1 {
		text = "0" + text
	}
	clock, ok := record.ParseTime(text)
	if half != "" {
		if clock %= halfDay; half == "pm" {
			clock += halfDay
		}
	}
	return clock, ok
}

// micros places the date in time, if it exists in that order.
func (w written) micros(order string) (int64, bool) {
	month, day := w.first, w.second
	if !w.fixed && order == DayFirst {
		month, day = day, month
	}
	days, ok := record.Days(w.year, month, day)
	return days*record.MicrosPerDay + w.clock, ok
}

// ambiguous reports whether the two orders give two dates.
func (w written) ambiguous() bool {
	return !w.fixed && w.first != w.second && w.first <= 12 && w.second <= 12
}
