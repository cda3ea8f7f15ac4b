package cursor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"silt/internal/record"
)

// The prefixes with which dlt's state marks values that are not JSON's own.
const (
	decimalMark   = "\uf026"
	timestampMark = "\uf027"
	dateMark      = "\uf028"
)

// value is a cursor value. Its token keeps the source's form.
type value struct {
	record.Token
	micros    int64
	isInstant bool
}

func valueOf(row *record.Row, i int) value {
	v := value{Token: row.Tokens[i]}
	switch v.Kind {
	case record.String, record.Text:
		at, ok := record.ParseInstant(v.Text)
		v.micros, v.isInstant = at.Micros, ok
	case record.Timestamp, record.Naive:
		v.micros, v.isInstant = v.Int, true
	case record.Date:
		v.micros, v.isInstant = v.Int*record.MicrosPerDay, true
	}
	return v
}

// restore reads a value from the state or the manifest. It is nil for nil.
func restore(stored any) (*value, error) {
	if stored == nil {
		return nil, nil
	}
	var row record.Row
	if err := row.AddValue("", stored); err != nil {
		return nil, err
	}
	t := &row.Tokens[0]
	if text, ok := strings.CutPrefix(t.Text, decimalMark); ok {
		t.Kind, t.Text = record.Number, text
	}
	for mark, kind := range map[string]record.Kind{timestampMark: record.Timestamp, dateMark: record.Date} {
		text, marked := strings.CutPrefix(t.Text, mark)
		if at, ok := record.ParseInstant(text); marked && ok {
			*t = record.Token{Kind: kind, Int: at.Micros}
			if kind == record.Date {
				t.Int /= record.MicrosPerDay
			} else if !at.HasZone {
				t.Kind = record.Naive
			}
		}
	}
	v := valueOf(&row, 0)
	return &v, v.check()
}

func (v *value) check() error {
	if v.Kind == record.Object || v.Kind == record.Array || v.Kind == record.JSON || v.Kind == record.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return errors.New("a cursor must be a finite number, a time or text")
	}
	return nil
}

func (v *value) isText() bool { return v.Kind == record.String || v.Kind == record.Text }

func (v *value) isNumber() bool {
	return v.Kind == record.Int || v.Kind == record.Number || v.Kind == record.Float || v.Kind == record.Decimal
}

func (v *value) String() string {
	if v.isText() || v.Kind == record.Number {
		return v.Text
	}
	return string(v.AppendValue(nil))
}

// stored is the value's form in the state.
func (v *value) stored() any {
	switch {
	case v == nil:
		return nil
	case v.Kind == record.Decimal:
		return decimalMark + v.String()
	case v.isNumber():
		return json.Number(v.String())
	case v.Kind == record.Date:
		return dateMark + v.String()
	case v.isInstant && !v.isText():
		return timestampMark + v.String()
	}
	return v.String()
}

// bound is the value's form for a source.
func (v *value) bound() any {
	switch {
	case v == nil:
		return nil
	case v.isNumber():
		return json.Number(v.String())
	case v.isInstant && !v.isText():
		return time.UnixMicro(v.micros).UTC()
	}
	return v.String()
}

// compare orders a row's value against another.
func (v *value) compare(other *value) (int, error) {
	switch {
	case v.isInstant && other.isInstant:
		return cmp.Compare(v.micros, other.micros), nil
	case v.Kind == other.Kind && (v.Kind == record.Int || v.Kind == record.Time || v.Kind == record.Bool):
		return cmp.Compare(v.Int, other.Int), nil
	case v.Kind == record.Float && other.Kind == record.Float:
		return cmp.Compare(v.Float(), other.Float()), nil
	case v.isNumber() || other.isNumber() || v.Kind == record.String && allDigits(v.Text) && allDigits(other.Text):
		// APIs often give ids as text, and "10" must follow "9".
		a, okA := record.ParseNumber(v.String())
		b, okB := record.ParseNumber(other.String())
		if okA && okB {
			return a.Compare(&b), nil
		}
		if v.isNumber() || other.isNumber() {
			break
		}
		fallthrough
	case v.isText() && other.isText() && (v.isInstant == other.isInstant || v.isInstant && startOfDate(other.Text)) || !v.isInstant && !v.isText():
		return strings.Compare(v.String(), other.String()), nil
	}
	return 0, fmt.Errorf("%.60q cannot be compared with %.60q", v.String(), other.String())
}

// startOfDate reports whether text is such as "2021" or "2021-05", as an initial value may be.
func startOfDate(text string) bool {
	return len(text) < 8 && allDigits(strings.Replace(text, "-", "", 1))
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// shifted moves a value by seconds, days or units, and keeps its form.
func (v *value) shifted(by float64) (*value, error) {
	moved := *v
	at, _ := record.ParseInstant(v.Text)
	switch {
	case v.Kind == record.Date || v.isInstant && v.isText() && !at.HasTime:
		days := int64(math.Copysign(math.Ceil(math.Abs(by)), by))
		moved.Int, moved.micros = v.Int+days, v.micros+days*record.MicrosPerDay
		moved.Text = time.UnixMicro(moved.micros).UTC().Format(time.DateOnly)
	case v.isInstant:
		moved.micros += int64(by * 1e6)
		moved.Int, moved.Text = moved.micros, respell(v.Text, moved.micros, at)
	default:
		start, ok := new(big.Rat).SetString(v.String())
		if _, isNumber := record.ParseNumber(v.String()); !ok || !isNumber {
			return nil, fmt.Errorf("lag needs a number, a date or a timestamp, and the cursor is %.60q", v.String())
		}
		step, _ := new(big.Rat).SetString(strconv.FormatFloat(by, 'f', -1, 64))
		digits, _ := start.Add(start, step).FloatPrec()
		if v.isText() {
			return restore(start.FloatString(digits))
		}
		return restore(json.Number(start.FloatString(digits)))
	}
	return &moved, nil
}

// respell writes an instant in the manner of an earlier one, which an API has accepted.
func respell(model string, micros int64, at record.Instant) string {
	if len(model) < 11 || model[4] != '-' {
		return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
	}
	clock, zone := model[11:], ""
	if i := strings.IndexAny(clock, "Zz+-"); i >= 0 {
		clock, zone = clock[:i], clock[i:]
	}
	layout := "15:04:05.999999"
	if _, fraction, ok := strings.Cut(clock, "."); ok && len(fraction) <= 9 {
		layout = "15:04:05." + strings.Repeat("0", len(fraction))
	}
	local := time.UnixMicro(micros + int64(at.Offset)*1e6).UTC()
	return local.Format(time.DateOnly) + model[10:11] + local.Format(layout) + zone
}
