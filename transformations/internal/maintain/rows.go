package maintain

import (
	"context"
	"slices"
	"strings"

	"silt/transformations/internal/plan"
)

// terms gathers the SELECTs whose rows came, and those whose rows left.
type terms struct{ came, left []string }

func (t *terms) add(query string, came bool) {
	if came {
		t.came = append(t.came, "("+query+")")
	} else {
		t.left = append(t.left, "("+query+")")
	}
}

func (t *terms) change() change {
	return change{strings.Join(t.came, " UNION ALL "), strings.Join(t.left, " UNION ALL ")}
}

// rowChanges returns rows that came and left, some of which may cancel out.
//
// It goes from the sources as they are now back to the sources as they were.
// First each lookup that changed goes back, one at a time. Then the drivers do, all at once.
func (r *Run) rowChanges(ctx context.Context, rows *plan.Rows) (change, error) {
	var changedDrivers, changedLookups []int
	for i, source := range rows.Sources {
		if r.changes[source.Operator].none() {
			continue
		}
		if source.Role == plan.Driver {
			changedDrivers = append(changedDrivers, i)
		} else {
			changedLookups = append(changedLookups, i)
		}
	}
	changed := len(changedDrivers) + len(changedLookups)
	sources := make([]string, len(rows.Sources))
	for i, source := range rows.Sources {
		// A source that alone has changed is read only in its changes, so its other rows are never fetched.
		if changed == 0 || changed == 1 && slices.Contains(changedDrivers, i) {
			continue
		}
		var err error
		if sources[i], err = r.now(ctx, source.Operator); err != nil {
			return change{}, err
		}
	}
	var all terms
	for _, i := range changedLookups {
		source := rows.Sources[i]
		c := r.changes[source.Operator]
		came, left := r.orEmpty(source.Operator, c.came), r.orEmpty(source.Operator, c.left)
		touched := "(" + came + ") UNION ALL (" + left + ")"
		all.add(source.Narrowed.With(append(slices.Clone(sources), touched)...), true)
		sources[i] = "((" + sources[i] + ") EXCEPT ALL (" + came + ")) UNION ALL (" + left + ")"
		all.add(source.Narrowed.With(append(slices.Clone(sources), touched)...), false)
	}
	r.expand(rows, sources, changedDrivers, &all, false, true)
	return all.change(), nil
}

// expand adds the terms for the drivers. A driver's old rows are its rows now,
// minus those that came, plus those that left. Multiplying that out gives the old
// result as the new one and a term for each other choice, and those terms are the change.
func (r *Run) expand(rows *plan.Rows, sources []string, drivers []int, all *terms, anyChosen, inOld bool) {
	if len(drivers) == 0 {
		if anyChosen {
			all.add(rows.SQL.With(sources...), !inOld)
		}
		return
	}
	i, rest := drivers[0], drivers[1:]
	with := func(source string) []string {
		chosen := slices.Clone(sources)
		chosen[i] = source
		return chosen
	}
	c := r.changes[rows.Sources[i].Operator]
	r.expand(rows, sources, rest, all, anyChosen, inOld)
	if c.came != "" {
		r.expand(rows, with(c.came), rest, all, true, !inOld)
	}
	if c.left != "" {
		r.expand(rows, with(c.left), rest, all, true, inOld)
	}
}

// unionChanges keeps the branches that have not changed, with no rows, since all decide the union's types.
func (r *Run) unionChanges(union *plan.Union) change {
	side := func(rowsOf func(change) string) string {
		branches, anyRows := make([]string, len(union.Branches)), false
		for i, branch := range union.Branches {
			rows := rowsOf(r.changes[branch])
			branches[i], anyRows = r.orEmpty(branch, rows), anyRows || rows != ""
		}
		if !anyRows {
			return ""
		}
		return union.SQL(branches)
	}
	return change{side(func(c change) string { return c.came }), side(func(c change) string { return c.left })}
}
