package rowstep

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"silt/internal/record"
)

// Value gives the token at i in the form that expressions compute with. Its
// text is borrowed from the row.
func Value(row *record.Row, i int) any {
	t := &row.Tokens[i]
	switch t.Kind {
	case record.Null:
		return nil
	case record.Bool:
		return t.Int != 0
	case record.Int:
		return int(t.Int)
	case record.Float:
		return t.Float()
	case record.String, record.Text:
		return t.Text
	case record.Number, record.Decimal:
		return Number(json.Number(spell(row, i)))
	case record.Timestamp, record.Naive:
		return time.UnixMicro(t.Int).UTC()
	case record.Date:
		return time.Unix(t.Int*86400, 0).UTC()
	case record.Object:
		object := map[string]any{}
		for j := i + 1; j < int(t.End); j = row.Next(j) {
			object[row.Tokens[j].Key] = Value(row, j)
		}
		return object
	case record.Array:
		items := []any{}
		for j := i + 1; j < int(t.End); j = row.Next(j) {
			items = append(items, Value(row, j))
		}
		return items
	case record.JSON:
		var document record.Row
		if record.Parse(&document, []byte(t.Text)) == nil {
			return Value(&document, 0)
		}
	}
	return spell(row, i)
}

// Number makes an int or a float64 of n. An integer past 64 bits stays as it
// is, so that arithmetic on it fails and does not round.
func Number(n json.Number) any {
	if integer, err := strconv.Atoi(string(n)); err == nil {
		return integer
	}
	if float, err := n.Float64(); err == nil && strings.ContainsAny(string(n), ".eE") {
		return float
	}
	return n
}

// spell gives text as it is, and any other value as in JSON without quotes.
func spell(row *record.Row, i int) string {
	t := &row.Tokens[i]
	if t.Kind == record.String || t.Kind == record.Text || t.Kind == record.Number {
		return t.Text
	}
	return strings.Trim(string(row.AppendJSON(nil, i)), `"`)
}
