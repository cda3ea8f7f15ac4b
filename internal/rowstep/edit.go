package rowstep

import (
	"slices"
	"strings"

	"silt/internal/record"
)

// locate appends the indexes, in rising order, of the values that a name
// reaches from the container at i. A name is a key, or keys joined by dots; it
// passes through lists.
func locate(found []int, row *record.Row, i int, name string) []int {
	kind := row.Tokens[i].Kind
	if kind != record.Object && kind != record.Array {
		return found
	}
	for j, end := i+1, int(row.Tokens[i].End); j < end; j = row.Next(j) {
		key := row.Tokens[j].Key
		switch {
		case kind == record.Array:
			found = locate(found, row, j, name)
		case key == name:
			found = append(found, j)
		case len(name) > len(key) && name[len(key)] == '.' && strings.HasPrefix(name, key):
			found = locate(found, row, j, name[len(key)+1:])
		}
	}
	return found
}

// remove deletes the values at indexes, which rise and do not contain each other.
// With replace, a scalar takes the place of each.
func remove(row *record.Row, indexes []int, replace func(i int) record.Token, moved *[]int32) {
	if len(indexes) == 0 {
		return
	}
	at := slices.Grow((*moved)[:0], len(row.Tokens)+1)[:len(row.Tokens)+1] // the new place of each index
	n := 0
	for i := 0; i < len(row.Tokens); {
		at[i] = int32(n)
		token, next := row.Tokens[i], i+1
		if len(indexes) > 0 && indexes[0] == i {
			indexes, next = indexes[1:], row.Next(i)
			if replace == nil {
				i = next
				continue
			}
			token = replace(i)
		}
		row.Tokens[n], n, i = token, n+1, next
	}
	at[len(row.Tokens)] = int32(n)
	row.Tokens, *moved = row.Tokens[:n], at
	for i := range row.Tokens {
		if t := &row.Tokens[i]; t.Kind == record.Object || t.Kind == record.Array {
			t.End = at[t.End]
		}
	}
}

// members appends the indexes of the row's top-level values under key, before end.
func members(found []int, row *record.Row, key string, end int) []int {
	for j := 1; j < end; j = row.Next(j) {
		if row.Tokens[j].Key == key {
			found = append(found, j)
		}
	}
	return found
}
