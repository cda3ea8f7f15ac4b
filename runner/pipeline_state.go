package runner

import (
	"context"
	"fmt"

	"silt/datasets"
	"silt/internal/fault"
	"silt/internal/pipeline"
	"silt/manifest"
)

// Cursor is where a resource's next run starts.
type Cursor = pipeline.Cursor

// PipelineInfo is what a pipeline has stored, and what it has yet to.
type PipelineInfo struct {
	Entry
	StateVersion int64    `json:"state_version"`
	StateLoad    string   `json:"state_load_id"` // the load that last changed the state
	Cursors      []Cursor `json:"cursors"`
	Tables       []string `json:"tables"`
	Pending      []string `json:"pending_loads"` // extracted here, but not committed
	LastRun      *Trace   `json:"last_run"`
}

// PipelineInfo reads a pipeline's state from its dataset. With resources, Tables has only theirs.
func (p *Project) PipelineInfo(ctx context.Context, name string, resources ...string) (*PipelineInfo, error) {
	info := &PipelineInfo{Cursors: []Cursor{}, Tables: []string{}, Pending: []string{}}
	err := p.withJob(ctx, name, func(job pipeline.Job) error {
		declared := job.Pipeline
		head, err := job.Dataset.Head(ctx, declared.Name)
		if err != nil {
			return err
		}
		info.Entry = Entry{
			Name: declared.Name, Source: declared.Source, Destination: declared.Destination, Dataset: declared.DatasetName,
			Location: job.Dataset.Properties().Location,
		}
		info.StateVersion, info.StateLoad = head.State.Version(), head.State.ID()
		info.Cursors = append(info.Cursors, pipeline.Cursors(head.State)...)
		job.Resources = resources
		for _, root := range pipeline.Roots(head, job) {
			for _, table := range head.Tables.Family(root.Name) {
				info.Tables = append(info.Tables, table.Name)
			}
		}
		info.LastRun, _ = p.Trace(manifest.PipelineEntity, declared.Name)
		pending, err := pipeline.Pending(job.Env, declared.Name)
		info.Pending = append(info.Pending, pending...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return info, nil
}

// PipelineTables describes the tables that a pipeline has loaded.
func (p *Project) PipelineTables(ctx context.Context, name string) (tables []Table, err error) {
	err = p.withJob(ctx, name, func(job pipeline.Job) error {
		head, err := job.Dataset.Head(ctx, job.Pipeline.Name)
		if err != nil {
			return err
		}
		for _, root := range pipeline.Roots(head, job) {
			for _, table := range head.Tables.Family(root.Name) {
				tables = append(tables, datasets.Describe(table))
			}
		}
		if tables == nil {
			return fault.WithHint(fmt.Errorf("pipeline %s %w", job.Pipeline.Name, ErrEmpty), "Run it, or see what it would make with `run --dry-run`.")
		}
		return nil
	})
	return tables, err
}

// DropPipeline deletes the tables and the state of a pipeline's resources, or
// of all if none is named, in one commit. Their next run starts afresh.
func (p *Project) DropPipeline(ctx context.Context, name string, resources ...string) error {
	return p.withJob(ctx, name, func(job pipeline.Job) error {
		job.Resources = resources
		return pipeline.Drop(ctx, job)
	})
}
