package record

import "time"

// MicrosPerDay converts between a Date and a Timestamp.
const MicrosPerDay = 86_400_000_000

// Instant is an ISO 8601 date, with or without a time.
type Instant struct {
	Micros  int64 // since 1970 in UTC; text without an offset is taken as UTC
	Offset  int32 // seconds east of UTC
	HasTime bool
	HasZone bool
}

// ParseInstant reads a full calendar date, and after a T or a space a time
// whose minutes, seconds and offset are optional. Digits of a second past the
// sixth are dropped.
func ParseInstant(text string) (at Instant, ok bool) {
	var month, day, size int
	switch {
	case len(text) >= 10 && text[4] == '-' && text[7] == '-':
		month, day, size = twoDigits(text, 5), twoDigits(text, 8), 10
	case len(text) >= 11 && text[8] == 'T':
		month, day, size = twoDigits(text, 4), twoDigits(text, 6), 8
	default:
		return at, false
	}
	century, year := twoDigits(text, 0), twoDigits(text, 2)
	days, ok := Days(century*100+year, month, day)
	if !ok || century < 0 || year < 0 {
		return at, false
	}
	at.Micros = days * MicrosPerDay
	if len(text) == size {
		return at, true
	}
	if c := text[size]; c != 'T' && c != ' ' && c != 't' {
		return at, false
	}
	clock, end := scanClock(text, size+1)
	if end == 0 {
		return at, false
	}
	at.HasTime, at.HasZone = true, end < len(text)
	at.Offset, ok = parseOffset(text[end:])
	at.Micros += clock - int64(at.Offset)*1e6
	return at, ok
}

// ParseTime reads a time of day without an offset, as microseconds since midnight.
func ParseTime(text string) (int64, bool) {
	clock, end := scanClock(text, 0)
	return clock, end == len(text) && peek(text, 2) == ':'
}

// Days counts the days from 1970 to a date, if the calendar has it.
func Days(year, month, day int) (int64, bool) {
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > 28 && day > time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day() {
		return 0, false
	}
	if month <= 2 { // count years from March, so that a leap day comes last
		year, month = year-1, month+12
	}
	y := uint32(year)
	return int64(365*y+y/4-y/100+y/400+uint32(153*(month-3)+2)/5+uint32(day)) - 719_469, true
}

// twoDigits returns -1 for anything else.
func twoDigits(text string, i int) int {
	tens, units := peek(text, i)-'0', peek(text, i+1)-'0'
	if tens > 9 || units > 9 {
		return -1
	}
	return int(tens)*10 + int(units)
}

// scanClock returns the position after a time of day, or 0 if there is none.
func scanClock(text string, i int) (micros int64, end int) {
	hour := twoDigits(text, i)
	if hour < 0 || hour > 23 {
		return 0, 0
	}
	micros, i = int64(hour)*3600e6, i+2
	colon := 0
	if peek(text, i) == ':' {
		colon = 1
	}
	for _, unit := range [...]int64{60e6, 1e6} {
		count := twoDigits(text, i+colon)
		if count < 0 || count > 59 || colon == 1 && text[i] != ':' {
			return micros, i
		}
		micros, i = micros+int64(count)*unit, i+colon+2
	}
	if c := peek(text, i); (c == '.' || c == ',') && peek(text, i+1)-'0' <= 9 {
		i++
		for unit := int64(1e5); peek(text, i)-'0' <= 9; unit, i = unit/10, i+1 {
			micros += int64(text[i]-'0') * unit
		}
	}
	return micros, i
}

func parseOffset(text string) (seconds int32, ok bool) {
	if text == "" || text == "Z" || text == "z" {
		return 0, true
	}
	clock, end := scanClock(text, 1)
	if end != len(text) || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	return int32(44-int(text[0])) * int32(clock/1e6), true
}

// appendClock spells a time as Python's isoformat does.
func appendClock(dst []byte, micros int64, date string) []byte {
	layout := date + "15:04:05"
	if micros%1e6 != 0 {
		layout += ".000000"
	}
	return time.UnixMicro(micros).UTC().AppendFormat(dst, layout)
}
