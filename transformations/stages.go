package transformations

import (
	"context"
	"errors"
	"maps"
	"slices"

	"silt/cache"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/manifest"
)

// Populate copies what the steps read into the cache; with everything, every input table too.
func (t *Transformation) Populate(ctx context.Context, o Options, everything bool) (*Report, error) {
	return t.locked(ctx, func(report *Report) error { return t.populate(ctx, o, everything, report) })
}

// Transform makes the table of every step in a populated cache.
func (t *Transformation) Transform(ctx context.Context) (*Report, error) {
	return t.locked(ctx, func(report *Report) error { return t.transform(ctx, report) })
}

// Flush writes what Transform has made to the outputs.
func (t *Transformation) Flush(ctx context.Context) (*Report, error) {
	return t.locked(ctx, func(report *Report) error {
		err := t.resumed(ctx, report, func(s *cache.Session, e engine, stage *cache.Stage) error {
			if len(stage.Plan.Targets) == 0 {
				return nil
			}
			if stage.Results == nil {
				return fault.WithHint(errors.New("the steps have not run"), "Run `silt transformation %s transform` first.", t.Config.Name)
			}
			flush, err := s.Prepare(ctx, stage.Results, e.need)
			if report.Checks = append(report.Checks, s.Checks()...); err != nil {
				return explain(ctx, e, err)
			}
			if err := commit(ctx, s, flush, report); err != nil {
				return err
			}
			if err := s.Forget(ctx, func(ref lineage.Ref) bool {
				return ref.Schema == lineage.New || slices.Contains(cache.Bookkeeping(), ref)
			}); err != nil {
				return err
			}
			stage.Plan.Targets, stage.Plan.Active = nil, nil
			return s.Save(ctx, stage)
		})
		if errors.Is(err, destination.ErrConflict) {
			return fault.WithHint(err, "The cache is out of date. Run `silt transformation %s run`, or populate it again.", t.Config.Name)
		}
		return err
	})
}

func (t *Transformation) populate(ctx context.Context, o Options, everything bool, report *Report) error {
	return t.within(ctx, cache.Staged, func(s *cache.Session, e engine) (err error) {
		stage := &cache.Stage{Transformation: t.Config.Name, Steps: e.fingerprints()}
		if everything && t.requireOutputs(e) != nil { // inputs can be looked at before there are steps
			stage = nil
			_, err = s.Preview(ctx)
		} else {
			stage.Plan, err = t.plan(ctx, s, e, o, nil, report)
		}
		if err == nil {
			err = s.Clear(ctx)
		}
		if err == nil && everything {
			err = s.CopyInputs(ctx)
		}
		if err == nil && stage != nil {
			err = copyReads(ctx, s, e, stage, report.NoData)
		}
		if err == nil {
			report.Tables, err = s.Held(ctx)
		}
		return err
	})
}

func copyReads(ctx context.Context, s *cache.Session, e engine, stage *cache.Stage, noData bool) error {
	if !noData {
		refs, err := e.inputs(ctx)
		if err != nil {
			return err
		}
		for _, ref := range slices.Concat(refs, cache.Bookkeeping()) {
			if err := s.Provide(ctx, ref); err != nil {
				return err
			}
		}
	}
	return s.Save(ctx, stage)
}

func (t *Transformation) resumed(ctx context.Context, report *Report, work func(*cache.Session, engine, *cache.Stage) error) error {
	return t.within(ctx, cache.Staged, func(s *cache.Session, e engine) error {
		stage, err := s.Resume(ctx)
		if err != nil {
			return err
		}
		report.ActiveLoads, report.More = stage.Plan.ActiveLoads(), stage.Plan.More
		return work(s, e, stage)
	})
}

func (t *Transformation) transform(ctx context.Context, report *Report) error {
	return t.resumed(ctx, report, func(s *cache.Session, e engine, stage *cache.Stage) (err error) {
		if err := t.requireOutputs(e); err != nil || report.NoData {
			return err
		}
		// The plan was for other steps, which matters unless it makes the outputs from all loads anyway.
		partial := slices.ContainsFunc(stage.Plan.Targets, func(target cache.Target) bool {
			return target.Base != "" && target.Rebuild == ""
		})
		if partial && t.Config.OnChange != "keep" && !maps.EqualFunc(stage.Steps, e.fingerprints(), cache.SameFingerprint) {
			return fault.WithHint(errors.New("the steps have changed since the cache was populated"), "Run `silt transformation %s populate` again.", t.Config.Name)
		}
		old, steps := stage.Results, e.steps()
		stage.Results = nil
		if err := s.Save(ctx, stage); err != nil {
			return err
		}
		err = s.Forget(ctx, func(ref lineage.Ref) bool {
			return ref.Schema == "" && (old[ref.Name] != nil || slices.ContainsFunc(steps, func(step StepInfo) bool { return step.Name == ref.Name }))
		})
		if err != nil {
			return err
		}
		if stage.Results, err = e.build(ctx, nil); err != nil {
			return err
		}
		if report.Tables, err = s.Held(ctx); err != nil {
			return err
		}
		return s.Save(ctx, stage)
	})
}

// PopulateCache copies every input table into a cache that no transformation runs in.
func PopulateCache(ctx context.Context, c *cache.Cache) (*Report, error) {
	return alone(ctx, c, cache.Staged, func(s *cache.Session, report *Report) error {
		plan, err := s.Preview(ctx)
		if err != nil {
			return err
		}
		if err := s.Clear(ctx); err != nil {
			return err
		}
		if err := s.CopyInputs(ctx); err != nil {
			return err
		}
		report.Tables, err = s.Held(ctx)
		report.ActiveLoads, report.NoData = plan.ActiveLoads(), len(report.Tables) == 0
		return err
	})
}

// FlushCache writes to the outputs the tables that a user has made in such a cache.
func FlushCache(ctx context.Context, c *cache.Cache) (*Report, error) {
	return alone(ctx, c, cache.InFile, func(s *cache.Session, report *Report) error {
		flushed, warnings, err := s.FlushTables(ctx)
		report.Flushes, report.Checks, report.Warnings = append(report.Flushes, flushed...), s.Checks(), warnings
		return err
	})
}

func alone(ctx context.Context, c *cache.Cache, mode cache.Mode, work func(*cache.Session, *Report) error) (*Report, error) {
	none := &Transformation{Config: &manifest.Transformation{}, Cache: c}
	return none.locked(ctx, func(report *Report) error {
		s, err := c.Open(ctx, mode, "")
		if err != nil {
			return err
		}
		return errors.Join(work(s, report), s.Close())
	})
}
