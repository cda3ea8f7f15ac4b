package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Value returns a copy of the value at i: nil, bool, int64, float64, string,
// []byte, time.Time, []any, map[string]any, or json.Number for a Number or a
// Decimal. It is for the few values that need it, not for every row.
func (r *Row) Value(i int) any {
	switch t := &r.Tokens[i]; t.Kind {
	case Null:
		return nil
	case Bool:
		return t.Int != 0
	case Int:
		return t.Int
	case Float:
		return t.Float()
	case Number, Decimal:
		return json.Number(t.AppendValue(nil))
	case Timestamp, Naive:
		return time.UnixMicro(t.Int).UTC()
	case Date:
		return time.Unix(t.Int*86_400, 0).UTC()
	case Binary:
		return []byte(t.Text)
	case Object:
		members := map[string]any{}
		for j := i + 1; j < int(t.End); j = r.Next(j) {
			members[strings.Clone(r.Tokens[j].Key)] = r.Value(j)
		}
		return members
	case Array:
		items := []any{}
		for j := i + 1; j < int(t.End); j = r.Next(j) {
			items = append(items, r.Value(j))
		}
		return items
	case JSON:
		var inner Row
		if inner.AddJSON("", t.Text) == nil {
			return inner.Value(0)
		}
	}
	return string(r.Tokens[i].AppendValue(nil))
}

// AddValue appends a Go value. Types that Value does not return go through encoding/json.
func (r *Row) AddValue(key string, v any) error { return r.addValue(key, v, 0) }

func (r *Row) addValue(key string, value any, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("the value is nested more than %d levels deep, which is the limit", MaxDepth)
	}
	switch v := value.(type) {
	case nil:
		r.Push(key, Null)
	case bool:
		if t := r.Push(key, Bool); v {
			t.Int = 1
		}
	case int:
		r.Push(key, Int).Int = int64(v)
	case int64:
		r.Push(key, Int).Int = v
	case float64:
		r.AddFloat(key, v)
	case string:
		r.Push(key, String).Text = v
	case []byte:
		r.Push(key, Binary).Text = string(v)
	case time.Time:
		r.Push(key, Timestamp).Int = v.UnixMicro()
	case json.Number:
		return r.AddJSON(key, string(v))
	case []any:
		defer r.Close(r.Open(key, Array))
		for _, item := range v {
			if err := r.addValue("", item, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		defer r.Close(r.Open(key, Object))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if err := r.addValue(name, v[name], depth+1); err != nil {
				return err
			}
		}
	default:
		document, err := json.Marshal(v)
		if err != nil {
			return err
		}
		return r.AddJSON(key, Borrow(document))
	}
	return nil
}
