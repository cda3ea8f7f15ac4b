// Package maintain computes how the result of an operator changes, from how its inputs have.
package maintain

import (
	"context"
	"fmt"

	"silt/cache"
	"silt/internal/duck"
	"silt/transformations/internal/plan"
)

// Workspace gives a run its rows. Each method returns a SELECT.
type Workspace interface {
	// Input is all rows of an input table.
	Input(ctx context.Context, name string) (string, error)
	// Partial is an intermediate result as it was stored.
	Partial(ctx context.Context, index int, columns []duck.Described) (string, error)
	Materialize(ctx context.Context, query string) (string, error)
}

// Run is one computation for one output.
type Run struct {
	DB        *duck.DB
	Workspace Workspace
	Root      plan.Operator
	Columns   func(plan.Operator) []duck.Described

	// RecomputedKeys says that a least or greatest value left, so that its groups were computed again.
	RecomputedKeys bool

	changes  map[plan.Operator]change
	partials map[plan.Operator]*partial
}

// change is the rows that came and left. Each SELECT is empty if there are none.
type change struct{ came, left string }

func (c change) none() bool { return c == change{} }

// partial is the stored result of a Totals or a Keyed, in the columns that it is stored with.
type partial struct {
	cache.Upkeep
	index int
	rows  string // as they are after this run; empty while they are as stored
}

// begin lists the results that are stored. The root's is the output itself, unless it has sums to keep.
func (r *Run) begin(ctx context.Context) (upkeep *cache.Upkeep, err error) {
	r.changes, r.partials = map[plan.Operator]change{}, map[plan.Operator]*partial{}
	upkeep = &cache.Upkeep{Columns: r.Columns(r.Root)}
	for _, op := range plan.Walk(r.Root) {
		p := &partial{index: len(r.partials)}
		if totals, ok := op.(*plan.Totals); ok {
			p.Columns, err = r.DB.Describe(ctx, totals.Groups(duck.NoRows(r.Columns(totals.Values))))
		} else if _, ok := op.(*plan.Keyed); ok && op != r.Root {
			for i, c := range r.Columns(op) {
				p.Columns = append(p.Columns, duck.Described{Name: fmt.Sprint("c", i), Type: c.Type})
			}
		} else {
			continue
		}
		if err != nil {
			return nil, err
		}
		r.partials[op], upkeep.Partials = p, append(upkeep.Partials, &p.Upkeep)
	}
	return upkeep, nil
}

// Whole computes the intermediate results from all rows. If there are none, the step itself is to be written.
func (r *Run) Whole(ctx context.Context) (*cache.Upkeep, error) {
	upkeep, err := r.begin(ctx)
	if err != nil || len(r.partials) == 0 {
		return &cache.Upkeep{}, err
	}
	for _, op := range plan.Walk(r.Root) {
		p := r.partials[op]
		if p == nil {
			continue
		}
		query, err := r.recompute(ctx, op, "true")
		if err != nil {
			return nil, err
		}
		if p.rows, err = r.Workspace.Materialize(ctx, query); err != nil {
			return nil, err
		}
		p.Rows = p.rows
	}
	upkeep.Rows, err = r.now(ctx, r.Root)
	return upkeep, err
}

// Update follows the changes of the inputs up to the root.
func (r *Run) Update(ctx context.Context, inputs map[string]cache.Changes) (*cache.Upkeep, error) {
	upkeep, err := r.begin(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range r.partials {
		p.Update = &cache.Update{}
	}
	for _, op := range plan.Walk(r.Root) {
		if keyed, ok := op.(*plan.Keyed); ok && op == r.Root {
			upkeep.Update, err = r.updateKeys(ctx, keyed)
			return upkeep, err
		}
		if r.changes[op], err = r.changeOf(ctx, op, inputs); err != nil {
			return nil, err
		}
	}
	upkeep.Update = &cache.Update{}
	if c := r.changes[r.Root]; !c.none() {
		upkeep.Update = &cache.Update{Came: r.orEmpty(r.Root, c.came), Left: c.left}
	}
	return upkeep, nil
}

func (r *Run) changeOf(ctx context.Context, op plan.Operator, inputs map[string]cache.Changes) (change, error) {
	switch op := op.(type) {
	case *plan.Input:
		changes := inputs[op.Name]
		return split(changes.Difference, changes.Came > 0, changes.Left > 0), nil
	case *plan.Rows:
		if r.isKeys(op) {
			return change{}, nil // updateKeys needs the keys of rows that cancel out too
		}
		gross, err := r.rowChanges(ctx, op)
		if err != nil {
			return change{}, err
		}
		return r.net(ctx, op, gross)
	case *plan.Union:
		return r.unionChanges(op), nil
	case *plan.Totals:
		return r.totalChanges(ctx, op)
	case *plan.Keyed:
		return r.keyedChanges(ctx, op)
	}
	return change{}, fmt.Errorf("unknown operator %T", op)
}

func (r *Run) isKeys(rows *plan.Rows) bool {
	for _, op := range plan.Walk(r.Root) {
		if keyed, ok := op.(*plan.Keyed); ok && keyed.Keys == rows {
			return true
		}
	}
	return false
}

func split(difference string, anyCame, anyLeft bool) (c change) {
	if anyCame {
		c.came = duck.Came(difference)
	}
	if anyLeft {
		c.left = duck.Left(difference)
	}
	return c
}

// net computes a change, and takes out the rows that both came and left.
func (r *Run) net(ctx context.Context, op plan.Operator, gross change) (change, error) {
	if gross.none() {
		return gross, nil
	}
	difference, err := r.Workspace.Materialize(ctx, duck.Difference(r.orEmpty(op, gross.came), gross.left))
	if err != nil {
		return change{}, err
	}
	var anyCame, anyLeft bool
	query := fmt.Sprintf("SELECT count_if(%[1]s > 0) > 0, count_if(%[1]s < 0) > 0 FROM (%s)", duck.Times, difference)
	err = duck.Each(ctx, r.DB, query+" HAVING count(*) > 0", []any{&anyCame, &anyLeft}, func() error { return nil })
	return split(difference, anyCame, anyLeft), err
}

func (r *Run) orEmpty(op plan.Operator, rows string) string {
	if rows == "" {
		return duck.NoRows(r.Columns(op))
	}
	return rows
}

// now spells all rows that an operator has after this run's changes.
func (r *Run) now(ctx context.Context, op plan.Operator) (string, error) {
	if p := r.partials[op]; p != nil {
		rows, err := p.rows, error(nil)
		if rows == "" {
			rows, err = r.Workspace.Partial(ctx, p.index, p.Columns)
		}
		return r.result(op, rows), err
	}
	switch op := op.(type) {
	case *plan.Input:
		return r.Workspace.Input(ctx, op.Name)
	case *plan.Rows:
		sources, err := r.allNow(ctx, op.Reads())
		return op.SQL.With(sources...), err
	case *plan.Union:
		branches, err := r.allNow(ctx, op.Branches)
		return op.SQL(branches), err
	}
	return r.recompute(ctx, op, "true")
}

func (r *Run) allNow(ctx context.Context, operators []plan.Operator) (queries []string, err error) {
	queries = make([]string, len(operators))
	for i, op := range operators {
		if queries[i], err = r.now(ctx, op); err != nil {
			return nil, err
		}
	}
	return queries, nil
}

// result spells an operator's rows, given some of its stored ones.
func (r *Run) result(op plan.Operator, stored string) string {
	if totals, ok := op.(*plan.Totals); ok {
		return totals.Result.With(stored)
	}
	return renamed(stored, r.Columns(op))
}

func renamed(query string, columns []duck.Described) string {
	return "FROM (" + query + ") AS renamed(" + duck.List(columns, func(c duck.Described) string { return duck.Ident(c.Name) }) + ")"
}

// recompute spells the stored form of a Totals or a Keyed, over the source rows that meet a condition.
func (r *Run) recompute(ctx context.Context, op plan.Operator, condition string) (string, error) {
	if totals, ok := op.(*plan.Totals); ok {
		values, err := r.now(ctx, totals.Values)
		return totals.Groups("FROM (" + values + ") WHERE " + condition), err
	}
	keyed := op.(*plan.Keyed)
	sources, err := r.allNow(ctx, keyed.Keys.Reads())
	if p := r.partials[op]; p != nil {
		return renamed(keyed.SQL(sources, condition), p.Columns), err
	}
	return keyed.SQL(sources, condition), err
}
