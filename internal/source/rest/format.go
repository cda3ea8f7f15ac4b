package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"silt/internal/record"
)

// spell gives a value as it is sent in a URL or a header.
func spell(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case bool: // as Python does
		if v {
			return "True"
		}
		return "False"
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case map[string]any, []any:
		text, _ := json.Marshal(v)
		return string(text)
	}
	return fmt.Sprint(value)
}

var formatPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(.)?([<>^]))?(\+)?(0)?(\d{0,3})(?:\.(\d{1,2}))?([sdxXobfeEgG])?$`)
})

// formatValue applies one of Python's format specifications, or strftime codes to a date.
func formatValue(value any, format string) (string, error) {
	text := spell(value)
	if format == "" {
		return text, nil
	}
	m := formatPattern().FindStringSubmatch(format)
	if m == nil {
		return strftime(text, format)
	}
	fill, align, sign, zero, precision, verb := m[1], m[2], m[3], m[4], m[6], m[7]
	width, _ := strconv.Atoi(m[5])
	_, isText := value.(string)
	if isText && (verb == "" || verb == "s") {
		if n, err := strconv.Atoi(precision); err == nil {
			text = fmt.Sprintf("%.*s", n, text)
		}
		return pad(text, cmp.Or(fill, zero, " "), cmp.Or(align, "<"), width), nil
	}
	text, err := formatNumber(text, sign, precision, verb)
	if err == nil && zero != "" && align == "" && strings.ContainsAny(text[:1], "+-") {
		return text[:1] + pad(text[1:], "0", ">", width-1), nil
	}
	return pad(text, cmp.Or(fill, zero, " "), cmp.Or(align, ">"), width), err
}

func formatNumber(text, sign, precision, verb string) (string, error) {
	integer, isInteger := new(big.Int).SetString(text, 10)
	float, err := strconv.ParseFloat(text, 64)
	switch {
	case isInteger && precision == "" && strings.Contains("dxXob", verb):
		return fmt.Sprintf("%"+sign+cmp.Or(verb, "d"), integer), nil
	case err == nil && verb == "" && precision == "":
		return fmt.Sprintf("%"+sign+"v", float), nil
	case err == nil && strings.Contains("feEgG", verb):
		return fmt.Sprintf("%"+sign+"."+cmp.Or(precision, "6")+cmp.Or(verb, "g"), float), nil
	}
	return "", fmt.Errorf("the format does not suit %q", text)
}

func pad(text, fill, align string, width int) string {
	missing := max(0, width-utf8.RuneCountInString(text))
	before := map[string]int{">": missing, "^": missing / 2}[align]
	return strings.Repeat(fill, before) + text + strings.Repeat(fill, missing-before)
}

func strftime(text, format string) (string, error) {
	if !strings.Contains(format, "%") {
		return "", errors.New("unknown format")
	}
	instant, ok := record.ParseInstant(text)
	if !ok {
		return "", fmt.Errorf("%q is not a date", text)
	}
	at := time.UnixMicro(instant.Micros).In(time.FixedZone("", int(instant.Offset)))
	layouts := map[byte]string{
		'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'H': "15", 'M': "04", 'S': "05", 'f': ".000000",
		'z': "-0700", 'b': "Jan", 'B': "January", 'a': "Mon", 'A': "Monday", 'j': "002", '%': "%",
	}
	var out strings.Builder
	for i := 0; i < len(format); i++ {
		if format[i] != '%' || i+1 == len(format) {
			out.WriteByte(format[i])
			continue
		}
		i++
		layout, known := layouts[format[i]]
		if !known {
			return "", fmt.Errorf("unknown date code %%%c", format[i])
		}
		out.WriteString(strings.TrimPrefix(at.Format(layout), "."))
	}
	return out.String(), nil
}
