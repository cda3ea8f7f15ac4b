package manifest

import (
	"math"
	"reflect"
	"strconv"
	"strings"
)

// scalar reads a value from its text, so that a variable or an environment setting can give any type.
func (d *decoder) scalar(v reflect.Value, n *Node, path string) {
	want, ok := "text", n.IsScalar()
	text := strings.TrimSpace(n.Text)
	switch {
	case v.Kind() == reflect.String:
		v.SetString(n.Text)
		n.Secret = n.Secret || v.Type() == reflect.TypeFor[Secret]()
	case v.Type() == reflect.TypeFor[Bytes]():
		var size Bytes
		size, ok = parseBytes(text)
		want = `a size such as "512MB"`
		v.SetInt(int64(size))
	case v.Kind() == reflect.Bool:
		var value bool
		value, ok = booleans[strings.ToLower(text)]
		want = "true or false"
		v.SetBool(value)
	case v.CanInt():
		value, err := strconv.ParseInt(text, 10, v.Type().Bits())
		want, ok = "a whole number", err == nil
		v.SetInt(value)
	case v.CanFloat():
		value, err := strconv.ParseFloat(text, 64)
		want, ok = "a number", err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
		v.SetFloat(value)
	}
	switch {
	case ok || n.Unset:
	case n.IsScalar():
		d.malformed(n.Pos, path, "expected %s, found %q", want, n.Text)
	default:
		d.expected(n, path, want)
		if len(n.Entries()) == 1 && n.Children[0].IsNull() {
			d.problems[len(d.problems)-1].Hint = "Quote text that starts with {."
		}
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

var byteUnits = map[string]float64{
	"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

func parseBytes(text string) (Bytes, bool) {
	text = strings.TrimSuffix(strings.ToLower(text), "b")
	digits := strings.TrimRight(text, "kmgti")
	unit, known := byteUnits[text[len(digits):]]
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	size := number * unit
	return Bytes(size), known && err == nil && size >= 0 && size < 1<<62
}
