package transformations

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"silt/internal/duck"
	"silt/internal/schema"
)

// computed is a column that takes its type from its values.
type computed struct {
	*formula
	field   string // its name in the step's files
	guess   schema.Type
	current schema.Type
	seen    bool
}

// newComputed tries the formula on made-up values, so that a run in which it
// gives only NULLs, or only whole numbers, agrees with the others on its type.
func newComputed(f *formula, field string, columns map[string]duck.Described) *computed {
	c := &computed{formula: f, field: field}
	value, err := f.expr.Eval(func(name string) any {
		switch duck.Column(name, columns[name].Type).Type {
		case schema.Bigint:
			return 1
		case schema.Double, schema.Decimal:
			return 1.5
		case schema.Bool:
			return true
		case schema.Timestamp, schema.Date:
			return time.Unix(0, 0).UTC()
		}
		return "1"
	})
	if err == nil {
		value, _ = storable(value)
		c.guess = typeOf(value)
	}
	return c
}

// storable turns a result of expr into one of the values that typeOf knows, and owns its text.
func storable(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, int, float64, time.Time:
		return v, nil
	case string:
		return strings.Clone(v), nil
	case json.Number:
		return strings.Clone(string(v)), nil
	case int64:
		return int(v), nil
	case time.Duration:
		return v.Seconds(), nil
	case time.Month:
		return int(v), nil
	case time.Weekday:
		return int(v), nil
	}
	text, err := json.Marshal(value)
	return json.RawMessage(text), err
}

func typeOf(value any) schema.Type {
	switch value.(type) {
	case bool:
		return schema.Bool
	case int:
		return schema.Bigint
	case float64:
		return schema.Double
	case string:
		return schema.Text
	case time.Time:
		return schema.Timestamp
	case json.RawMessage:
		return schema.JSON
	}
	return ""
}

func (c *computed) finalType() schema.Type {
	if c.current == schema.Bigint && c.guess == schema.Double {
		return schema.Double
	}
	return cmp.Or(c.current, c.guess, schema.Text)
}

// array builds a batch of the column. Whole numbers may be followed by fractions; other changes of type are an error.
func (c *computed) array(values []any) (arrow.Array, error) {
	for _, value := range values {
		switch t := typeOf(value); {
		case t == "" || t == c.current || t == schema.Bigint && c.current == schema.Double:
		case c.current == "" || t == schema.Double && c.current == schema.Bigint:
			c.current, c.seen = t, true
		default:
			return nil, fmt.Errorf("column %s is %s in one row and %s in another", c.name, c.current, t)
		}
	}
	pool := memory.DefaultAllocator
	switch c.current {
	case schema.Bool:
		return fill(array.NewBooleanBuilder(pool), values, func(v any) bool { return v == true }), nil
	case schema.Bigint:
		return fill(array.NewInt64Builder(pool), values, func(v any) int64 { return int64(v.(int)) }), nil
	case schema.Double:
		return fill(array.NewFloat64Builder(pool), values, func(v any) float64 {
			if n, whole := v.(int); whole {
				return float64(n)
			}
			return v.(float64)
		}), nil
	case schema.Timestamp:
		builder := array.NewTimestampBuilder(pool, &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"})
		return fill(builder, values, func(v any) arrow.Timestamp { return arrow.Timestamp(v.(time.Time).UnixMicro()) }), nil
	case schema.Text:
		return fill(array.NewStringBuilder(pool), values, func(v any) string { return strings.ToValidUTF8(v.(string), "\uFFFD") }), nil
	case schema.JSON:
		return fill(array.NewStringBuilder(pool), values, func(v any) string { return string(v.(json.RawMessage)) }), nil
	}
	return array.NewNull(len(values)), nil
}

func fill[T any](builder interface {
	array.Builder
	Append(T)
}, values []any, convert func(any) T,
) arrow.Array {
	defer builder.Release()
	builder.Reserve(len(values))
	for _, value := range values {
		if value == nil {
			builder.AppendNull()
		} else {
			builder.Append(convert(value))
		}
	}
	return builder.NewArray()
}
