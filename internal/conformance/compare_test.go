package conformance

import (
	"crypto/sha256"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"silt/internal/schema"
)

var idColumns = []string{schema.ID, schema.ParentID, schema.RootID}

// history tells which run made a load, and when each ran.
type history struct {
	windows [][2]time.Time
	runOf   map[string]string
	stable  map[string]bool // runs whose root ids are not random
}

func (h *history) add(started time.Time, loads []string, stableIDs bool) {
	if h.windows = append(h.windows, [2]time.Time{started, time.Now()}); h.runOf == nil {
		h.runOf, h.stable = map[string]string{}, map[string]bool{}
	}
	name := fmt.Sprint("run ", len(h.windows))
	h.stable[name] = stableIDs
	for _, id := range loads {
		if h.runOf[id] == "" {
			h.runOf[id] = name
		}
	}
}

// spell gives a value one spelling, whether it comes from a case or from a database.
func (h *history) spell(column, kind, value string) string {
	switch {
	case column == schema.LoadID && h.runOf[value] != "":
		return h.runOf[value]
	case kind == "double":
		number, _ := strconv.ParseFloat(value, 64)
		return fmt.Sprint(number)
	case kind == "json":
		var doc any
		if schema.Unmarshal([]byte(value), &doc) == nil {
			return string(schema.SortedJSON(evenNumbers(doc)))
		}
	case kind == "time" || strings.HasPrefix(kind, "timestamp"):
		for _, layout := range []string{time.TimeOnly, time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00"} {
			at, err := time.Parse(layout, strings.Replace(value, "T", " ", 1))
			if i := slices.IndexFunc(h.windows, func(w [2]time.Time) bool { return !at.Before(w[0]) && !at.After(w[1]) }); err == nil && i >= 0 {
				return fmt.Sprint("time of run ", i+1)
			} else if err == nil {
				return at.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	return value
}

// evenNumbers spells fractions alike, and keeps them apart from integers.
func evenNumbers(doc any) any {
	switch v := doc.(type) {
	case json.Number:
		if number, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			return json.Number(strconv.FormatFloat(number, 'e', -1, 64))
		}
	case []any:
		for i := range v {
			v[i] = evenNumbers(v[i])
		}
	case object:
		for key := range v {
			v[key] = evenNumbers(v[key])
		}
	}
	return doc
}

type placedRow struct {
	table string
	row
}

// canonical respells every value, and renames random ids: a root's by all that
// it holds, and a child's, if it follows dlt's formula, by its place.
func (h *history) canonical(d dataset, recorded bool) {
	var roots []placedRow
	children := map[string][]placedRow{}
	for name, t := range d {
		for _, r := range t.rows {
			for column, value := range r {
				r[column] = h.spell(column, t.columns[column], value)
			}
			if parent, ok := r[schema.ParentID]; ok {
				children[parent] = append(children[parent], placedRow{name, r})
			} else {
				roots = append(roots, placedRow{name, r})
			}
		}
	}
	var content func(placedRow) string
	content = func(r placedRow) string {
		var parts []string
		for _, child := range children[r.row[schema.ID]] {
			parts = append(parts, content(child))
		}
		slices.Sort(parts)
		return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, r.table, r.without(idColumns), parts)))
	}
	labels := map[string]string{}
	var label func(id, name string)
	label = func(id, name string) {
		labels[id] = name
		for _, child := range children[id] {
			formula := base64.RawStdEncoding.EncodeToString(sha3.SumSHAKE128([]byte(id+"_"+child.table+"_"+child.row[schema.ListIdx]), 10))
			if recorded || child.row[schema.ID] == formula {
				label(child.row[schema.ID], name+"/"+child.table+"["+child.row[schema.ListIdx]+"]")
			}
		}
	}
	for _, r := range roots {
		if id := r.row[schema.ID]; h.stable[r.row[schema.LoadID]] {
			label(id, id)
		} else {
			label(id, "#"+content(r))
		}
	}
	for _, t := range d {
		for _, r := range t.rows {
			for _, column := range idColumns {
				if id, ok := r[column]; ok {
					r[column] = labels[id]
				}
			}
		}
	}
}

func (r row) without(columns []string) string {
	kept := maps.Clone(r)
	for _, column := range columns {
		delete(kept, column)
	}
	return string(schema.SortedJSON(kept))
}

// difference describes the first way in which a dataset is not as wanted, or is "".
func difference(want, got dataset) string {
	if a, b := slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)); !slices.Equal(a, b) {
		return fmt.Sprintf("got tables %v, want %v", b, a)
	}
	for _, ignored := range [][]string{idColumns, nil} { // values first: a wrong one changes ids too
		for name, t := range want {
			if !maps.Equal(t.columns, got[name].columns) {
				return fmt.Sprintf("%s:\n got %v\nwant %v", name, got[name].columns, t.columns)
			}
			surplus := map[string]int{}
			for _, r := range got[name].rows {
				surplus[r.without(ignored)]++
			}
			for _, r := range t.rows {
				surplus[r.without(ignored)]--
			}
			if maps.DeleteFunc(surplus, func(_ string, count int) bool { return count == 0 }); len(surplus) > 0 {
				return fmt.Sprintf("%s has rows too many or too few: %.1500s", name, fmt.Sprint(surplus))
			}
		}
	}
	return ""
}
