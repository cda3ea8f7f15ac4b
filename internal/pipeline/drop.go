package pipeline

import (
	"context"
	"errors"
	"os"
	"slices"

	"silt/internal/destination"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/schema"
)

// Drop deletes, in one commit, the tables and the state of a job's resources,
// and any pending load. It does not open the source.
func Drop(ctx context.Context, job Job) error {
	unlock, err := lock(ctx, job.Env, job.Pipeline.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.RemoveAll(packagesDir(job.Env, job.Pipeline.Name)); err != nil {
		return err
	}
	for conflicts := 0; ; conflicts++ {
		if err := drop(ctx, job); !errors.Is(err, destination.ErrConflict) || conflicts == MaxConflicts {
			return err
		}
	}
}

func drop(ctx context.Context, job Job) error {
	head, err := job.Dataset.Head(ctx, job.Pipeline.Name)
	if err != nil {
		return err
	}
	x := &extraction{job: &job, head: head, schemaName: job.schemaName()}
	pkg := &load.Package{
		ID: load.NewID(head.LastLoad), Pipeline: job.Pipeline.Name, Schema: x.schemaName,
		Base: head.State.ID(), Start: head.Start(),
	}
	for _, root := range Roots(head, job) {
		if err := x.checkSoleWriter(ctx, root.Name); err != nil {
			return err
		}
		pkg.Families = append(pkg.Families, &load.Family{Write: load.Write{Disposition: load.Drop}, Tables: []*load.Table{{Def: root}}})
	}
	if head.State != nil {
		pkg.State = head.State.Clone()
		for _, name := range job.Resources {
			pkg.State.Set(nil, x.statePath(name)...)
		}
		if len(job.Resources) == 0 {
			pkg.State.Set(nil, x.statePath("")...)
			pkg.State.Set(nil, listsKey)
		}
	}
	if pkg.State == nil && len(pkg.Families) == 0 {
		return nil
	}
	return job.Dataset.Commit(ctx, pkg)
}

// Roots lists the stored root tables of a job's resources, which Drop would delete.
func Roots(head *destination.Head, job Job) (roots []*schema.Table) {
	stored := head.Schemas[job.schemaName()]
	if stored == nil {
		return nil
	}
	for _, name := range stored.Tables.Names() {
		t := head.Tables[name]
		if t == nil || t.Parent != "" || name == listsTable || name == normalize.RejectedTable {
			continue
		}
		if resource, _ := t.Props["resource"].(string); len(job.Resources) == 0 || slices.Contains(job.Resources, resource) {
			roots = append(roots, t)
		}
	}
	return roots
}
