package transformations

import (
	"context"
	"errors"
	"maps"
	"slices"

	"silt/cache"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/transformations/internal/maintain"
	"silt/transformations/internal/plan"
)

// maintained is an output table that states no write_disposition, with the operators of its step.
type maintained struct {
	cache.Maintained
	session *cache.Session
	target  *cache.Target

	builder *plan.Builder
	root    plan.Operator // nil if the step has a hazard
	inputs  map[string]*cache.Table
	// signature changes with anything that makes the stored rows or partial results mean something else.
	signature string
	ordered   bool // the order of its rows may matter

	method plan.Method
	reason string
	result *cache.Result // nil until it has been worked out
}

// planUpkeep reads the steps of the targets' tables into operators.
func planUpkeep(ctx context.Context, s *cache.Session, e engine, targets []cache.Target) (tables []*maintained) {
	steps, binder := e.sql(), plan.NewBinder(ctx, s.DB)
	for i := range targets {
		for _, stored := range s.Maintained(&targets[i]) {
			m := &maintained{Maintained: stored, session: s, target: &targets[i], inputs: map[string]*cache.Table{}}
			m.builder = &plan.Builder{Binder: binder, Steps: steps, Input: func(name string) ([]duck.Described, error) {
				t, err := s.Table(ctx, lineage.Ref{Schema: lineage.Input, Name: name})
				if err != nil {
					return nil, err
				}
				m.inputs[name] = t
				return s.Described(ctx, t)
			}}
			m.build(steps)
			tables = append(tables, m)
		}
	}
	return tables
}

func (m *maintained) build(steps map[string]plan.Step) {
	if _, ok := steps[m.Step]; !ok {
		m.reason = "its engine computes all rows"
		return
	}
	root, err := m.builder.Build(m.Step)
	if err == nil {
		err = m.builder.CheckTypes(root)
	}
	if err != nil {
		hazard, _ := errors.AsType[plan.Hazard](err)
		m.reason, m.ordered = err.Error(), hazard.Kind == plan.Ordered || hazard.Kind == plan.Limited
		return
	}
	var parts []any
	operators := plan.Walk(root)
	for _, op := range operators {
		parts = append(parts, plan.Text(op), m.builder.Columns(op))
		for _, source := range op.Reads() {
			parts = append(parts, slices.Index(operators, source))
		}
	}
	for _, t := range m.inputs {
		m.session.Follow(t, m.builder.MayRead)
	}
	m.root, m.signature, m.reason = root, cache.Fingerprint(parts), m.Obstacle
	if m.reason == "" && m.Signature != m.signature {
		m.reason = "its steps or their columns have changed"
	}
}

// choose picks the method. For any but recomputing all, it returns the changes of the inputs.
func (m *maintained) choose(ctx context.Context) (map[string]cache.Changes, error) {
	if m.reason != "" {
		return nil, nil
	}
	if table, err := m.session.Altered(ctx, m.Maintained); err != nil {
		return nil, m.giveUp(ctx, err)
	} else if table != "" {
		m.reason = "table " + table + " is not as the last run left it"
		return nil, nil
	}
	inputs, changes := map[string]cache.Changes{}, map[string]plan.Change{}
	for _, name := range slices.Sorted(maps.Keys(m.inputs)) {
		isLarge := func(changed, rows int64) bool { return plan.Change{Rows: changed, Of: rows}.IsLarge() }
		found, err := m.session.Changes(ctx, m.target, m.inputs[name], isLarge)
		if err != nil {
			return nil, m.giveUp(ctx, err)
		}
		inputs[name], changes[name] = found, plan.Change{Rows: max(found.Came, found.Left), Of: found.Rows, Unknown: found.Unknown}
	}
	if m.method, m.reason = plan.Choose(m.root, changes); m.method == plan.RecomputeAll {
		return nil, nil
	}
	return inputs, nil
}

// update works out a result that changes only some rows.
func (m *maintained) update(ctx context.Context, inputs map[string]cache.Changes) error {
	run := m.newRun()
	upkeep, err := run.Update(ctx, inputs)
	if err != nil {
		return m.giveUp(ctx, err)
	}
	if run.RecomputedKeys {
		m.method, m.reason = plan.RecomputeKeys, m.reason+", and a least or greatest value has left"
	}
	upkeep.Method, upkeep.Reason, upkeep.Signature = string(m.method), m.reason, m.signature
	m.result = &cache.Result{Flow: m.Flow(), Upkeep: upkeep}
	return nil
}

// giveUp falls back from an update to computing all rows, and from that to the step's own SQL.
// If the step itself is at fault, that fails with the line of the mistake.
func (m *maintained) giveUp(ctx context.Context, err error) error {
	if err = m.session.Explain(ctx, err); ctx.Err() != nil || errors.Is(err, destination.ErrConflict) {
		return err
	}
	m.session.Env.Log.Debug("changes were not followed", "step", m.Step, "error", err)
	m.reason = "following the changes failed; the log at level DEBUG says why"
	if m.result != nil && m.result.Upkeep.Update == nil {
		m.root = nil
	}
	m.result = nil
	return nil
}

// recompute works out the step's whole result, with what later runs need in order to follow changes.
func (m *maintained) recompute(ctx context.Context, built *cache.Result) {
	if built == nil || built.Flow.Incremental {
		return
	}
	result := *built
	result.Upkeep, result.Ordered = &cache.Upkeep{}, result.Ordered || m.ordered
	repeatable := built.Flow.Outside.Clock == "" && built.Flow.Outside.Chance == ""
	if m.root != nil && repeatable && m.hasColumnsOfStep(ctx) {
		if upkeep, err := m.newRun().Whole(ctx); err == nil {
			result.Upkeep, upkeep.Signature = upkeep, m.signature
		} else {
			m.session.Env.Log.Debug("partial results were not computed", "step", m.Step, "error", err)
		}
	}
	result.Upkeep.Method, result.Upkeep.Reason = string(plan.RecomputeAll), m.reason
	m.result = &result
}

// hasColumnsOfStep compares the operators with the step as DuckDB itself reads it.
func (m *maintained) hasColumnsOfStep(ctx context.Context) bool {
	columns, err := m.session.DB.Describe(ctx, "FROM "+lineage.Ref{Name: m.Step}.SQL())
	return err == nil && slices.Equal(columns, m.builder.Columns(m.root))
}

func (m *maintained) newRun() *maintain.Run {
	return &maintain.Run{DB: m.session.DB, Workspace: m, Root: m.root, Columns: m.builder.Columns}
}

// Input implements maintain.Workspace.
func (m *maintained) Input(ctx context.Context, name string) (string, error) {
	return m.session.Followed(ctx, m.inputs[name])
}

// Partial implements maintain.Workspace.
func (m *maintained) Partial(ctx context.Context, index int, columns []duck.Described) (string, error) {
	return m.session.Partial(ctx, m.Maintained, index, columns)
}

// Materialize implements maintain.Workspace.
func (m *maintained) Materialize(ctx context.Context, query string) (string, error) {
	return m.session.Materialize(ctx, query)
}
