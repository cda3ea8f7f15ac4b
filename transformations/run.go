package transformations

import (
	"context"
	"errors"
	"slices"
	"time"

	"silt/cache"
	"silt/internal/destination"
	"silt/internal/lineage"
)

// maxConflicts is how often a run starts again because another one committed first.
const maxConflicts = 10

// Report says what a command did.
type Report struct {
	Transformation string          `json:"transformation,omitempty"`
	Cache          string          `json:"cache"`
	Flushes        []cache.Flushed `json:"flushes"`
	Checks         []cache.Checked `json:"checks,omitempty"`
	Warnings       []cache.Finding `json:"warnings,omitempty"`
	// Planned is what a dry run would have written.
	Planned []Planned `json:"planned,omitempty"`
	// Tables are those in the cache, after a command that leaves its work there.
	Tables      []cache.Held `json:"tables,omitempty"`
	ActiveLoads int          `json:"active_loads"`
	NoData      bool         `json:"no_data,omitempty"` // the inputs have no loads at all
	More        bool         `json:"more,omitempty"`    // some output datasets need another round
	Seconds     float64      `json:"seconds"`
}

// Options change a run.
type Options struct {
	// FullRefresh makes the outputs again from all loads, whatever that loses.
	FullRefresh bool
	// DryRun reports the method for each output table, and writes nothing.
	DryRun bool
}

// locked does work that changes the cache. The report is valid with an error too.
func (t *Transformation) locked(ctx context.Context, work func(*Report) error) (*Report, error) {
	started, report := time.Now(), &Report{Transformation: t.Config.Name, Cache: t.Cache.Config.Name, Flushes: []cache.Flushed{}}
	unlock, err := t.Cache.Lock(ctx)
	if err != nil {
		return report, err
	}
	defer unlock()
	t.Cache.Sweep()
	err = work(report)
	report.Seconds = time.Since(started).Seconds()
	return report, err
}

// Run brings the outputs up to date. With no outputs, it leaves the steps' tables in the cache.
func (t *Transformation) Run(ctx context.Context, o Options) (*Report, error) {
	return t.locked(ctx, func(report *Report) error {
		if len(t.Cache.Config.Outputs) == 0 && !o.DryRun {
			if err := t.populate(ctx, o, false, report); err != nil {
				return err
			}
			return t.transform(ctx, report)
		}
		done := map[int]bool{}
		for conflicts := 0; ; {
			err := t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) error { return t.pass(ctx, s, e, o, done, report) })
			if errors.Is(err, destination.ErrConflict) && conflicts < maxConflicts {
				conflicts++
				t.Cache.Env.Log.Info("starting again", "transformation", t.Config.Name, "reason", err)
			} else if err != nil || !report.More {
				return err
			}
		}
	})
}

func (t *Transformation) plan(ctx context.Context, s *cache.Session, e engine, o Options, done map[int]bool, report *Report) (*cache.Plan, error) {
	if err := t.requireOutputs(e); err != nil {
		return nil, err
	}
	_, isGraph := e.(*graph)
	plan, err := s.Plan(ctx, cache.Request{
		Steps: e.fingerprints(), Plain: plainSteps(e), Twice: isGraph,
		FullRefresh: o.FullRefresh, Keep: t.Config.OnChange == "keep", Done: done,
	})
	if err != nil {
		return nil, err
	}
	report.More, report.NoData, report.ActiveLoads = plan.More, plan.NoData(), max(report.ActiveLoads, plan.ActiveLoads())
	if report.NoData && s.Loaded() { // a misspelt table must not pass for an empty one
		_, err = e.inputs(ctx)
	}
	return plan, err
}

// plainSteps finds the SQL steps that read only input.* and other such steps.
func plainSteps(e engine) map[string]bool {
	plain, sql := map[string]bool{}, e.sql()
	for _, step := range e.steps() {
		isOther := func(read string) bool { return !plain[read] && lineage.RefOf(read).Schema != lineage.Input }
		plain[step.Name] = sql[step.Name].SQL != "" && !slices.ContainsFunc(step.Reads, isOther)
	}
	return plain
}

// pass serves the output datasets that lack the same loads, which is usually all of them.
func (t *Transformation) pass(ctx context.Context, s *cache.Session, e engine, o Options, done map[int]bool, report *Report) error {
	plan, err := t.plan(ctx, s, e, o, done, report)
	if err != nil || len(plan.Targets) == 0 {
		return err
	}
	if o.DryRun {
		for _, target := range plan.Targets {
			done[target.Output] = true
		}
		planned, err := foresee(ctx, s, e, plan.Targets)
		report.Planned = append(report.Planned, planned...)
		return err
	}
	if err := s.Claim(ctx); err != nil {
		return err
	}
	flush, err := t.prepare(ctx, s, e, plan.Targets)
	if report.Checks = append(report.Checks, s.Checks()...); err != nil {
		return err
	}
	err = commit(ctx, s, flush, report)
	for _, target := range plan.Targets {
		done[target.Output] = err == nil
	}
	for _, flushed := range report.Flushes {
		done[flushed.Output] = true
	}
	if err != nil {
		return err
	}
	if err := s.Keep(ctx, flush); err != nil { // the run has succeeded all the same
		t.Cache.Env.Log.Warn("the results were not kept in the cache", "error", err)
	}
	return nil
}

func commit(ctx context.Context, s *cache.Session, flush *cache.Flush, report *Report) error {
	flushed, err := s.Commit(ctx, flush)
	if report.Flushes = append(report.Flushes, flushed...); len(flushed) > 0 || err == nil {
		report.Warnings = append(report.Warnings, flush.Warnings...)
	}
	return err
}
