// Package result turns the rows of a DuckDB query into values that print and encode without loss.
package result

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Rows yields each row as nil, bool, json.Number, string, []any or map[string]any values.
func Rows(rows *sql.Rows) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		types, err := rows.ColumnTypes()
		for err == nil && rows.Next() {
			row, targets := make([]any, len(types)), make([]any, len(types))
			for i := range row {
				targets[i] = &row[i]
			}
			if err = rows.Scan(targets...); err != nil {
				break
			}
			for i, value := range row {
				row[i] = plain(value, types[i].DatabaseTypeName())
			}
			if !yield(row, nil) {
				return
			}
		}
		if err == nil {
			err = rows.Err()
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

var timeLayouts = map[string]string{
	"DATE": time.DateOnly, "TIME": "15:04:05.999999", "TIMETZ": "15:04:05.999999Z07:00", "TIMESTAMPTZ": "2006-01-02 15:04:05.999999-07:00",
}

func plain(value any, duckType string) any {
	switch v := value.(type) {
	case nil, bool, string:
		return v
	case float32:
		return float(float64(v), 32)
	case float64:
		return float(v, 64)
	case time.Time:
		if layout, ok := timeLayouts[duckType]; ok {
			return v.Format(layout)
		}
		return v.Format("2006-01-02 15:04:05.999999999")
	case []byte:
		if duckType == "UUID" && len(v) == 16 {
			return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
		return "0x" + hex.EncodeToString(v)
	case []any:
		for i, item := range v {
			v[i] = plain(item, strings.TrimSuffix(duckType, "[]"))
		}
		return v
	case map[string]any:
		for key, item := range v {
			v[key] = plain(item, "")
		}
		return v
	}
	text := fmt.Sprint(value)
	if _, err := strconv.ParseFloat(text, 64); err == nil && duckType != "BIT" {
		return json.Number(text)
	}
	if encoded, err := json.Marshal(value); err == nil && reflect.TypeOf(value).Kind() == reflect.Struct {
		return string(encoded)
	}
	return text
}

func float(v float64, bits int) any {
	format := byte('f')
	if size := math.Abs(v); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'g'
	}
	text := strconv.FormatFloat(v, format, -1, bits)
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return text
	}
	return json.Number(text)
}

// Text spells one of the values that Rows yields.
func Text(value any) string {
	switch value.(type) {
	case nil:
		return "NULL"
	case []any, map[string]any:
		encoded, _ := json.Marshal(value)
		return string(encoded)
	}
	return fmt.Sprint(value)
}
