package maintain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/cache"
	"silt/internal/duck"
	"silt/transformations/internal/plan"
)

// affectedKeys computes the distinct keys of a change to rows whose first columns are k0, k1….
func (r *Run) affectedKeys(ctx context.Context, rows *plan.Rows, c change, count int) (string, error) {
	keys := "1"
	if count > 0 {
		keys = duck.Idents(plan.Numbered("k", count))
	}
	both := "(" + r.orEmpty(rows, c.came) + ") UNION ALL (" + r.orEmpty(rows, c.left) + ")"
	return r.Workspace.Materialize(ctx, "SELECT DISTINCT "+keys+" FROM ("+both+")")
}

// updateKeys returns the rows that a Keyed now has for the keys of its changed source rows.
func (r *Run) updateKeys(ctx context.Context, keyed *plan.Keyed) (*cache.Update, error) {
	c, err := r.rowChanges(ctx, keyed.Keys)
	if err != nil || c.none() {
		return &cache.Update{}, err
	}
	keys, err := r.affectedKeys(ctx, keyed.Keys, c, len(keyed.Columns))
	if err != nil {
		return nil, err
	}
	among, err := r.DB.Among(ctx, keyed.Expressions, keys)
	if err != nil {
		return nil, err
	}
	rows, err := r.recompute(ctx, keyed, among)
	if err == nil {
		rows, err = r.Workspace.Materialize(ctx, rows)
	}
	return &cache.Update{Came: rows, Keys: keys, KeyColumns: keyed.Columns}, err
}

func (r *Run) keyedChanges(ctx context.Context, keyed *plan.Keyed) (change, error) {
	update, err := r.updateKeys(ctx, keyed)
	if err != nil || update.Came == "" {
		return change{}, err
	}
	update.KeyColumns = nil
	for _, name := range keyed.Columns {
		index := slices.IndexFunc(r.Columns(keyed), func(c duck.Described) bool { return c.Name == name })
		update.KeyColumns = append(update.KeyColumns, r.partials[keyed].Columns[index].Name)
	}
	old, others, err := r.stored(ctx, keyed, update)
	if err != nil {
		return change{}, err
	}
	return r.replace(ctx, keyed, update, old, others)
}

// stored splits a stored result into the rows that have an update's keys, and the others.
func (r *Run) stored(ctx context.Context, op plan.Operator, update *cache.Update) (old, others string, err error) {
	p := r.partials[op]
	all, err := r.Workspace.Partial(ctx, p.index, p.Columns)
	if err != nil {
		return "", "", err
	}
	among, err := r.DB.Among(ctx, update.KeyColumns, update.Keys)
	if err != nil {
		return "", "", err
	}
	old, err = r.Workspace.Materialize(ctx, "FROM ("+all+") WHERE "+among)
	return old, "FROM (" + all + ") WHERE (" + among + ") IS NOT TRUE", err
}

// replace notes an update of a stored result, and returns what it changes for the operators above.
func (r *Run) replace(ctx context.Context, op plan.Operator, update *cache.Update, old, others string) (change, error) {
	p := r.partials[op]
	p.Update, p.rows = update, "("+others+") UNION ALL ("+update.Came+")"
	return r.net(ctx, op, change{r.result(op, update.Came), r.result(op, old)})
}

func (r *Run) totalChanges(ctx context.Context, totals *plan.Totals) (_ change, err error) {
	c := r.changes[totals.Values]
	if c.none() {
		return change{}, nil
	}
	update := &cache.Update{KeyColumns: plan.Numbered("k", totals.Keys)}
	if update.Keys, err = r.affectedKeys(ctx, totals.Values, c, totals.Keys); err != nil {
		return change{}, err
	}
	old, others, err := r.stored(ctx, totals, update)
	if err != nil {
		return change{}, err
	}
	came, left := totals.Groups(r.orEmpty(totals.Values, c.came)), totals.Groups(r.orEmpty(totals.Values, c.left))
	groups := r.combine(totals, old, came, left)
	lost, err := r.lostExtreme(ctx, totals, old, left)
	if err != nil {
		return change{}, err
	}
	if lost {
		r.RecomputedKeys = true
		among, err := r.DB.Among(ctx, update.KeyColumns, update.Keys)
		if err != nil {
			return change{}, err
		}
		if groups, err = r.recompute(ctx, totals, among); err != nil {
			return change{}, err
		}
	}
	if update.Came, err = r.Workspace.Materialize(ctx, groups); err != nil {
		return change{}, err
	}
	return r.replace(ctx, totals, update, old, others)
}

func isExtreme(part plan.Part) bool { return part.Function == "min" || part.Function == "max" }

// combine adds the groups of the rows that came to the stored ones, and subtracts those of the rows that left.
func (r *Run) combine(totals *plan.Totals, old, came, left string) string {
	combined, negated := plan.Numbered("k", totals.Keys), plan.Numbered("k", totals.Keys)
	for i, part := range totals.Parts {
		c, function, opposite := r.partials[totals].Columns[totals.Keys+i], "sum", "-"+fmt.Sprint("p", i)
		if isExtreme(part) {
			function, opposite = part.Function, "NULL"
		}
		combined = append(combined, fmt.Sprintf("CAST(%s(%s) AS %s) AS %[2]s", function, c.Name, c.Type))
		negated = append(negated, opposite)
	}
	query := fmt.Sprintf("SELECT %s FROM ((%s) UNION ALL (%s) UNION ALL (SELECT %s FROM (%s)))%s",
		strings.Join(combined, ", "), old, came, strings.Join(negated, ", "), left, totals.GroupBy())
	if totals.Keys == 0 { // that one group is there even with no rows
		return query
	}
	return "FROM (" + query + ") WHERE p0 > 0"
}

// lostExtreme reports whether a row that left held its group's least or greatest value. Only the other rows can tell the next.
func (r *Run) lostExtreme(ctx context.Context, totals *plan.Totals, old, left string) (lost bool, err error) {
	var held []string
	for i, part := range totals.Parts {
		if isExtreme(part) {
			held = append(held, fmt.Sprintf("gone.p%d = old.p%[1]d", i))
		}
	}
	if len(held) == 0 {
		return false, nil
	}
	sameGroup := "true"
	for _, key := range plan.Numbered("k", totals.Keys) {
		sameGroup += fmt.Sprintf(" AND gone.%s IS NOT DISTINCT FROM old.%[1]s", key)
	}
	query := fmt.Sprintf("SELECT count(*) > 0 FROM (%s) AS old JOIN (%s) AS gone ON %s WHERE %s", old, left, sameGroup, strings.Join(held, " OR "))
	err = r.DB.QueryRowContext(ctx, query).Scan(&lost)
	return lost, err
}
