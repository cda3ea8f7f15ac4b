package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Method is a way to bring a result up to date. Each is exact.
type Method string

// The methods, from the cheapest on.
const (
	Unchanged     Method = "unchanged"
	RowByRow      Method = "row by row"
	AddSubtract   Method = "add and subtract"
	RecomputeKeys Method = "recompute the affected keys"
	RecomputeAll  Method = "recompute all"
)

// Change is what has happened to an input since the result was stored.
type Change struct {
	Rows    int64  // that came or left
	Of      int64  // the rows that it has now
	Unknown string // why that is not known, if it is not
}

// IsLarge reports whether following so many rows would cost more than starting again. For a few thousand it never matters.
func (c Change) IsLarge() bool { return c.Rows > 10_000 && c.Rows > c.Of/4 }

// maxDrivers bounds the changed tables in one join, whose terms number three to that power.
const maxDrivers = 3

// Choose picks the cheapest exact method for an operator, and says why. changes has every input that it reads.
func Choose(root Operator, changes map[string]Change) (Method, string) {
	changed, method := map[Operator]bool{}, Unchanged
	var names []string
	for _, op := range Walk(root) {
		changed[op] = slices.ContainsFunc(op.Reads(), func(below Operator) bool { return changed[below] })
		needs := RowByRow
		switch op := op.(type) {
		case *Input:
			change := changes[op.Name]
			if change.Unknown != "" {
				return RecomputeAll, fmt.Sprintf("the changes to input.%s are not known: %s", op.Name, change.Unknown)
			}
			if change.IsLarge() {
				return RecomputeAll, fmt.Sprintf("much of input.%s has changed", op.Name)
			}
			if changed[op] = change.Rows > 0; changed[op] {
				names = append(names, "input."+op.Name)
			}
		case *Rows:
			if reason := op.obstacle(changed); reason != "" {
				return RecomputeAll, reason
			}
		case *Totals:
			needs = AddSubtract
		case *Keyed:
			needs = RecomputeKeys
		}
		if order := []Method{Unchanged, RowByRow, AddSubtract, RecomputeKeys}; changed[op] {
			method = order[max(slices.Index(order, method), slices.Index(order, needs))]
		}
	}
	if method == Unchanged {
		return method, "no column that it reads has changed"
	}
	slices.Sort(names)
	return method, "rows of " + strings.Join(names, " and ") + " have changed"
}

// obstacle says why a SELECT cannot follow the changes to its sources, if it cannot.
func (r *Rows) obstacle(changed map[Operator]bool) string {
	drivers := 0
	for _, source := range r.Sources {
		switch {
		case !changed[source.Operator]:
		case source.Role == Whole:
			return source.Hazard.Error()
		case source.Role == Driver:
			drivers++
		}
	}
	if drivers > maxDrivers {
		return fmt.Sprintf("%s joins more than %d tables that have changed", r.Step, maxDrivers)
	}
	return ""
}
