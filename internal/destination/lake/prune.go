package lake

import (
	"context"
	"fmt"
	"slices"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/merge"
	"silt/internal/schema"
)

// worthPruning is the number of local files up to which reading their keys costs less than sorting the match's.
const worthPruning = 8

// candidates returns the numbers of the files that may hold a row which meets the match.
func (s *staging) candidates(ctx context.Context, t *table, def *schema.Table, m *merge.Match) ([]int, error) {
	numbers := make([]int, len(t.files))
	for i := range numbers {
		numbers[i] = i
	}
	if m == nil || len(numbers) == 0 || len(numbers) <= worthPruning && !s.remote() {
		return numbers, nil
	}
	var keys delta.Fields
	for _, name := range m.Columns {
		// A time of day is text in a Delta table, spelled in another way than by a cast.
		c, _ := def.Column(name)
		if f, ok := t.field(name); ok && c.Type != schema.Time {
			keys = append(keys, f)
		}
	}
	stats, err := s.measure(ctx, t, t.files, keys)
	for i := 0; err == nil && i < len(keys); i++ {
		var excluded map[int]bool
		excluded, err = s.exclude(ctx, t, stats, keys[i], m.Keys)
		numbers = slices.DeleteFunc(numbers, func(n int) bool { return excluded[n] })
	}
	return numbers, err
}

// exclude finds the files in whose range of a field no key lies: those where
// the least key from the start of the range is past its end.
func (s *staging) exclude(ctx context.Context, t *table, stats []delta.Stats, f delta.Field, keys string) (map[int]bool, error) {
	var ranges [][3]string
	for n, file := range t.files {
		low, high, ok := stats[n].Range(f)
		if value := file.Partition[f.Name]; value != nil && *value != "" && f.TypeName() != "binary" {
			low, high, ok = *value, *value, true
		}
		if ok {
			ranges = append(ranges, [3]string{fmt.Sprint(n), low, high})
		}
	}
	excluded := map[int]bool{}
	if len(ranges) == 0 {
		return excluded, nil
	}
	key := "CAST(" + duck.Ident(f.Name) + " AS " + f.DuckType() + ")"
	// DuckDB takes the ranges for few, and would compare each with every key.
	query := fmt.Sprintf(`SET asof_loop_join_threshold = 0;
		WITH ranges AS (
			SELECT CAST(r[1] AS INTEGER) AS number, TRY_CAST(r[2] AS %[1]s) AS low, TRY_CAST(r[3] AS %[1]s) AS high
			FROM (SELECT unnest(from_json(%[2]s, '[["VARCHAR"]]')) AS r))
		SELECT number FROM ranges ASOF LEFT JOIN (SELECT %[3]s AS key FROM %[4]s) AS keys ON low <= key
		WHERE low <= high AND (key IS NULL OR key > high)`, f.DuckType(), duck.Literal(string(schema.SortedJSON(ranges))), key, keys)
	var number int
	return excluded, s.query(ctx, query, func() { excluded[number] = true }, &number)
}
