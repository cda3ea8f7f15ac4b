package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/manifest"
)

// begin opens a job's source and reads the hints of its resources.
func begin(ctx context.Context, job *Job, head *destination.Head, loadID string, done load.Receipt) (*extraction, error) {
	src, err := job.Open(ctx)
	if err != nil {
		return nil, err
	}
	x := &extraction{
		job: job, head: head, start: head.Start(), loadID: loadID, schemaName: job.schemaName(), done: done,
		source: src, closeSource: sync.OnceValue(src.Close), task: env.Silent{},
		model: normalize.NewModel(head.Tables, job.Dataset.Properties(), loadID), stage: newStage(job, job.packageDir(loadID), loadID),
		resources: map[string]*resource{}, refreshed: map[string]bool{}, marked: map[string]bool{}, discarded: map[normalize.Cause]*normalize.Tally{},
	}
	resources, err := src.Resources(ctx)
	for _, r := range resources {
		if err == nil {
			err = x.declare(r)
		}
		if resumer, ok := src.(source.Resumer); ok {
			resumer.Skip(r.Name, done[r.Name])
		}
	}
	if err == nil && len(resources) > 0 {
		err = x.checkSelection()
	}
	if err != nil {
		return nil, errors.Join(err, x.end())
	}
	return x, nil
}

func (job *Job) schemaName() string { return schema.Naming{}.Identifier(job.SourceName) }

func (x *extraction) end() error {
	x.stage.abort()
	return x.closeSource()
}

func (x *extraction) checkSelection() error {
	var names []string
	for _, r := range x.order {
		names = append(names, r.Name)
	}
	for _, name := range x.job.Resources {
		if x.resources[name] == nil {
			return fmt.Errorf("source %s has no resource %q%s", x.job.SourceName, name, manifest.Suggest(name, names))
		}
	}
	return nil
}

// divide asks the source for its splits, and notes which inputs they cover.
func (x *extraction) divide(ctx context.Context) ([]source.Split, error) {
	splits, err := x.source.Splits(ctx, x)
	if resumer, ok := x.source.(source.Resumer); ok && err == nil {
		x.inputs = load.Receipt{}
		for _, r := range x.order {
			x.inputs[r.Name] = resumer.Inputs(r.Name)
		}
	}
	return splits, err
}

func totalBytes(splits []source.Split) (total int64) {
	for _, split := range splits {
		total += split.Bytes
	}
	return total
}

// addDone notes what a finished load has read.
func (job *Job) addDone(done, receipt load.Receipt) {
	for resource, inputs := range receipt {
		if !job.FullRefresh {
			done[resource] = append(done[resource], inputs...)
		}
	}
}
