package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"silt/internal/load"
	"silt/internal/store"
)

// Finish commits the load. If some tasks guessed otherwise than a single
// process would have, it returns them instead, to be extracted in the next round.
func (s Shared) Finish(ctx context.Context, round int) (again []int, report *Report, err error) {
	report = newReport(&s.Job)
	err = s.resume(ctx, func(x *extraction, p *plan) (err error) {
		if again, err = s.gather(ctx, x, p); err != nil {
			return err
		}
		if len(again) > 0 {
			return s.put(ctx, fmt.Sprint("seed/", round+1), seed{again[0], x.model.Learned()})
		}
		if err := errors.Join(x.checkSelection(), x.end(), s.download(ctx, x)); err != nil {
			return err
		}
		x.start = p.Start // the same on every try, so that a repeated commit is known for one
		pkg, err := x.assemble(ctx)
		if err != nil {
			return err
		}
		if x.describe(pkg, report); len(pkg.Families) == 0 && pkg.State == nil && len(p.Head.Recovered) == 0 {
			return nil
		}
		report.LoadID, report.Resumed = pkg.ID, p.Head.Recovered
		return s.Job.Dataset.Commit(ctx, pkg)
	})
	return again, report, err
}

// gather takes in the tasks' results in order, as read does with pieces.
func (s Shared) gather(ctx context.Context, x *extraction, p *plan) (again []int, err error) {
	results := make([]taskResult, p.Tasks)
	err = inParallel(ctx, p.Tasks, func(ctx context.Context, task int) error {
		return s.get(ctx, fmt.Sprint("result/", task), &results[task])
	})
	for task := 0; task < p.Tasks && err == nil; task++ {
		result := &results[task]
		for _, r := range result.Declared {
			err = errors.Join(err, x.declare(r))
		}
		switch {
		case result.Failed || !result.Exact && !x.model.Fits(result.Epoch, result.Learned):
			again = append(again, task)
		case len(again) == 0 && err == nil:
			err = x.absorb(result)
		}
	}
	return again, err
}

func (x *extraction) absorb(result *taskResult) error {
	for table, files := range result.Files {
		x.stage.files[table] = append(x.stage.files[table], files...)
	}
	for table, marked := range result.Marked {
		x.marked[table] = x.marked[table] || marked
	}
	for _, d := range result.Discarded {
		x.discard(d.Cause, d.Tally)
	}
	x.patches = append(x.patches, result.Patches...)
	for name, scopes := range result.Reached {
		r := x.resources[name]
		if r == nil {
			return fmt.Errorf("resource %s has left the source during the run", name)
		}
		r.rows += result.Rows[name]
		for scope, reach := range scopes {
			w, err := r.window(scope)
			if err == nil {
				err = w.Extend(reach)
			}
			if err != nil {
				return err
			}
		}
	}
	return x.model.Accept(result.Learned)
}

// download fetches the staged files for a database.
func (s Shared) download(ctx context.Context, x *extraction) error {
	files := slices.DeleteFunc(x.stage.all(), func(f *load.File) bool { return s.InPlace || !store.IsRemote(f.Path) })
	return inParallel(ctx, len(files), func(ctx context.Context, i int) error {
		name := filepath.Base(files[i].Path)
		files[i].Path = filepath.Join(x.stage.dir, name)
		return s.Staging.Download(ctx, s.Prefix+name, files[i].Path)
	})
}
