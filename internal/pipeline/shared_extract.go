package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"silt/internal/cursor"
	"silt/internal/destination"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/internal/source"
)

// resume starts an extraction from the plan, in a scratch folder.
func (s Shared) resume(ctx context.Context, work func(*extraction, *plan) error) (err error) {
	var p plan
	if err := s.get(ctx, "plan", &p); err != nil {
		return err
	}
	head := &destination.Head{Schemas: map[string]*schema.Schema{}, Tables: p.Head.Tables, State: p.Head.State}
	for name, doc := range p.Head.Schemas {
		if head.Schemas[name], err = schema.Parse(doc); err != nil {
			return err
		}
	}
	scratch, err := s.Job.Env.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }() // what stays is swept later, and must not fail a load that is committed
	x, err := begin(ctx, &s.Job, head, p.LoadID, p.Done)
	if err != nil {
		return err
	}
	x.parts, x.inputs, x.stage.dir = s.Parts, p.Inputs, scratch.Dir
	defer func() { err = errors.Join(err, x.end()) }()
	return work(x, &p)
}

// Extract reads one task into staged files, with the schema of a round. It returns its rows.
func (s Shared) Extract(ctx context.Context, task, round int) (rows int64, err error) {
	err = s.resume(ctx, func(x *extraction, _ *plan) error {
		var from seed
		var splits []source.Split
		if err := errors.Join(s.get(ctx, fmt.Sprint("seed/", round), &from), s.get(ctx, fmt.Sprint("splits/", task), &splits)); err != nil {
			return err
		}
		if err := x.model.Accept(from.Learned); err != nil {
			return err
		}
		x.model.Learned()
		result := taskResult{Exact: from.Exact == task, Epoch: x.model.Epoch()}
		err := x.read(ctx, splits)
		if _, isRow := errors.AsType[*record.BadRow](err); isRow && !result.Exact {
			result.Failed = true
			return s.put(ctx, fmt.Sprint("result/", task), result)
		}
		if err == nil {
			err = s.upload(ctx, x)
		}
		if err != nil {
			return err
		}
		rows = x.summarize(&result)
		return s.put(ctx, fmt.Sprint("result/", task), result)
	})
	return rows, err
}

func (s Shared) upload(ctx context.Context, x *extraction) error {
	if err := x.stage.close(); err != nil {
		return err
	}
	files := x.stage.all()
	return inParallel(ctx, len(files), func(ctx context.Context, i int) error {
		local, key := files[i].Path, s.Prefix+filepath.Base(files[i].Path)
		files[i].Path = s.Staging.URL(key)
		return s.Staging.Copy(ctx, key, local)
	})
}

func (x *extraction) summarize(result *taskResult) (rows int64) {
	result.Declared, result.Learned, result.Files = x.declared, x.model.Learned(), x.stage.files
	result.Patches, result.Marked = x.patches, x.marked
	result.Rows, result.Reached = map[string]int64{}, map[string]map[string]cursor.Reach{}
	for _, r := range x.order {
		result.Rows[r.Name], result.Reached[r.Name], rows = r.rows, map[string]cursor.Reach{}, rows+r.rows
		for scope, w := range r.windows {
			result.Reached[r.Name][scope] = w.Reached()
		}
	}
	for cause, tally := range x.discarded {
		result.Discarded = append(result.Discarded, discarded{cause, *tally})
	}
	return rows
}
