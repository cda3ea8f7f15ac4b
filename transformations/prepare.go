package transformations

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"silt/cache"
)

// prepare computes what the targets lack, each table by its cheapest exact method, and checks it.
func (t *Transformation) prepare(ctx context.Context, s *cache.Session, e engine, targets []cache.Target) (*cache.Flush, error) {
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
		}
		for _, m := range tables {
			if m.result == nil {
				m.recompute(ctx, results[m.Step])
			}
			m.target.Results[m.Step] = m.result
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
			if !slices.ContainsFunc(tables, isUpdated) {
				wanted = append(wanted, step)
			}
		}
	}
	if wanted == nil {
		return nil, nil
	}
	return e.build(ctx, wanted)
}
