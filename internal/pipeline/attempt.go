package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/pool"
)

// attempt is one try at a run: it finishes what earlier runs left, reads what
// is new, and commits that.
type attempt struct {
	job    *Job
	report *Report
	own    map[string]bool // the loads that this run's attempts have made

	done     load.Receipt
	finished []string // packages that are kept until this attempt's own load is safe
	refused  []string // packages that the destination would not take
}

func (a *attempt) run(ctx context.Context) error {
	a.done = load.Receipt{}
	if !a.job.DryRun {
		if complete, err := a.finishPending(ctx); err != nil {
			return err
		} else if complete {
			return a.drop(a.finished)
		}
	}
	head, err := a.job.Dataset.Head(ctx, a.job.Pipeline.Name)
	if err != nil {
		return err
	}
	for _, recovered := range head.Recovered {
		a.resumed(recovered.LoadID, recovered.Receipt)
	}
	loadID := load.NewID(head.LastLoad)
	var pkg *load.Package
	err = a.timed("extract", func() (err error) {
		pkg, err = a.extract(ctx, head, loadID)
		return err
	})
	if err != nil || a.job.DryRun {
		return errors.Join(err, a.drop([]string{loadID}))
	}
	// Even an empty load is committed after a recovered one, to show that it has been followed.
	if len(pkg.Families) > 0 || pkg.State != nil || len(head.Recovered) > 0 {
		if err := a.commit(ctx, pkg); err != nil {
			return err
		}
	}
	for _, id := range a.refused {
		a.job.Env.Log.Warn("dropped a pending load that the destination refused; its source was read again", "load_id", id)
	}
	return a.drop(slices.Concat(a.finished, a.refused, []string{loadID}))
}

func (a *attempt) commit(ctx context.Context, pkg *load.Package) error {
	if err := a.job.keep(pkg); err != nil {
		return err
	}
	a.own[pkg.ID] = true
	merges := slices.ContainsFunc(pkg.Families, func(f *load.Family) bool { return f.Write.Disposition.Merges() })
	if pkg.Bytes() > stagedBytes/4 && (merges || a.job.Dataset.Properties().DltType == "duckdb") {
		pool.Drain() // DuckDB is about to work, and has a heap of its own
	}
	err := a.timed("load", func() error {
		task := a.job.Env.Progress.Start(a.job.Pipeline.Name+": load", 0)
		defer task.Done()
		return a.job.Dataset.Commit(ctx, pkg)
	})
	if err == nil {
		a.report.LoadID = pkg.ID
		return nil
	}
	if errors.Is(err, destination.ErrConflict) {
		return errors.Join(err, a.drop([]string{pkg.ID}))
	}
	switch {
	case fault.Hint(err) != "":
	case fault.IsPassing(err) || ctx.Err() != nil:
		err = fault.WithHint(err, "Load %s is kept, and the next run finishes it.", pkg.ID)
	default:
		err = fault.WithHint(err, "Remove the cause and run again. Load %s is kept; if it fails again, the source is read anew.", pkg.ID)
	}
	return errors.Join(err, a.drop(a.refused))
}

// finishPending commits the packages of failed runs. It reports whether one of
// them was this run's own, which leaves nothing more to do.
func (a *attempt) finishPending(ctx context.Context) (complete bool, err error) {
	packages, err := a.job.kept()
	if err != nil {
		return false, err
	}
	for _, pkg := range packages {
		switch err := a.timed("load", func() error { return a.job.Dataset.Commit(ctx, pkg) }); {
		case err == nil && a.own[pkg.ID]:
			a.report.LoadID, a.finished, complete = pkg.ID, append(a.finished, pkg.ID), true
		case err == nil:
			a.finished = append(a.finished, pkg.ID)
			a.resumed(pkg.ID, pkg.Receipt)
		case errors.Is(err, destination.ErrConflict):
			if err := a.drop([]string{pkg.ID}); err != nil {
				return false, err
			}
		case fault.IsPassing(err) || ctx.Err() != nil:
			return false, fmt.Errorf("pending load %s: %w", pkg.ID, err)
		default:
			// The fault may lie in its rows, which the user may since have put right.
			a.job.Env.Log.Warn("a pending load failed again", "load_id", pkg.ID, "error", err)
			a.refused = append(a.refused, pkg.ID)
		}
	}
	return complete, nil
}

func (a *attempt) resumed(loadID string, receipt load.Receipt) {
	if !slices.Contains(a.report.Resumed, loadID) {
		a.report.Resumed = append(a.report.Resumed, loadID)
	}
	a.job.addDone(a.done, receipt)
}

func (a *attempt) drop(loads []string) (err error) {
	for _, id := range loads {
		err = errors.Join(err, os.RemoveAll(a.job.packageDir(id)))
	}
	return err
}

func (a *attempt) timed(name string, work func() error) error {
	start := time.Now()
	err := work()
	stage := Stage{Name: name, Seconds: time.Since(start).Seconds()}
	if err != nil {
		stage.Error = err.Error()
	}
	a.report.Stages = append(a.report.Stages, stage)
	return err
}

func (a *attempt) extract(ctx context.Context, head *destination.Head, loadID string) (pkg *load.Package, err error) {
	if err := restoreLists(ctx, a.job, head.State); err != nil {
		return nil, err
	}
	x, err := begin(ctx, a.job, head, loadID, a.done)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, x.end()) }()
	splits, err := x.divide(ctx)
	if err != nil {
		return nil, err
	}
	x.task = a.job.Env.Progress.Start(a.job.Pipeline.Name+": extract", totalBytes(splits))
	defer x.task.Done()
	if err := x.read(ctx, splits); err != nil {
		return nil, err
	}
	if err := errors.Join(x.checkSelection(), x.stage.close()); err != nil {
		return nil, err
	}
	if pkg, err = x.assemble(ctx); err == nil {
		x.describe(pkg, a.report)
	}
	return pkg, err
}
