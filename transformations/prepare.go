package transformations

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"silt/cache"
	"silt/internal/lineage"
)

// prepare computes what the targets lack, each table by its cheapest exact method, and checks it.
func (t *Transformation) prepare(ctx context.Context, s *cache.Session, e engine, targets []cache.Target) (*cache.Flush, error) {
	replayed, err := t.replay(ctx, s, targets)
	if err != nil {
		return nil, err
	}
	tables := planUpkeep(ctx, s, e, targets)
	if err := updateAll(ctx, s, tables); err != nil {
		return nil, err
	}
	for {
		results, err := t.buildRest(ctx, e, targets, tables)
		if err != nil {
			return nil, err
		}
		for i := range targets {
			targets[i].Results = map[string]*cache.Result{}
			for _, step := range targets[i].Replayed {
				targets[i].Results[step] = replayed[step]
			}
		}
		for _, m := range tables {
			built := cmp.Or(m.target.Results[m.Step], results[m.Step])
			if m.result == nil {
				m.recompute(ctx, built)
			}
			m.target.Results[m.Step] = cmp.Or(m.result, built)
		}
		flush, err := s.Prepare(ctx, results, e.need)
		failed, ok := errors.AsType[*cache.UpkeepError](err)
		if !ok {
			return flush, explain(ctx, e, err)
		}
		for _, m := range tables {
			if !m.is(failed.Output, failed.Step) {
				continue
			}
			if err := m.giveUp(ctx, failed.Err); err != nil {
				return nil, err
			}
		}
	}
}

func (m *maintained) is(output int, step string) bool {
	return m.target.Output == output && m.Step == step
}

// replay computes, over all loads, the steps of tables that are made again while their neighbours take only the new loads.
func (t *Transformation) replay(ctx context.Context, s *cache.Session, targets []cache.Target) (map[string]*cache.Result, error) {
	var steps []string
	for _, target := range targets {
		steps = append(steps, target.Replayed...)
	}
	if steps == nil {
		return nil, nil
	}
	replayed := map[string]*cache.Result{}
	return replayed, s.OverAllLoads(ctx, func() error {
		e, err := t.engine(ctx, s)
		if err != nil {
			return err
		}
		defer e.close()
		results, err := e.build(ctx, steps)
		if err != nil {
			return err
		}
		for _, step := range steps {
			replayed[step] = results[step]
			if results[step].Nothing {
				continue
			}
			if results[step].Rows, err = s.Materialize(ctx, "FROM "+lineage.Ref{Name: step}.SQL()); err != nil {
				return explain(ctx, e, &cache.StepError{Step: step, Err: err})
			}
		}
		return nil
	})
}

// updateAll works out an update for each table that can have one. Each is many small queries, so they run side by side.
func updateAll(ctx context.Context, s *cache.Session, tables []*maintained) (err error) {
	inputs := make([]map[string]cache.Changes, len(tables))
	for i, m := range tables {
		if inputs[i], err = m.choose(ctx); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(s.Env.Workers())
	for i, m := range tables {
		if inputs[i] != nil {
			group.Go(func() error { return m.update(ctx, inputs[i]) })
		}
	}
	return group.Wait()
}

// buildRest runs the steps of the tables that get no update.
func (t *Transformation) buildRest(ctx context.Context, e engine, targets []cache.Target, tables []*maintained) (map[string]*cache.Result, error) {
	var wanted []string
	for _, target := range targets {
		for _, step := range t.outputs(target) {
			isUpdated := func(m *maintained) bool {
				return m.is(target.Output, step) && m.result != nil && m.result.Upkeep.Update != nil
			}
			if !slices.ContainsFunc(tables, isUpdated) && !slices.Contains(target.Replayed, step) {
				wanted = append(wanted, step)
			}
		}
	}
	if wanted == nil {
		return nil, nil
	}
	return e.build(ctx, wanted)
}
