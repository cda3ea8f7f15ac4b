package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"silt/internal/pipeline"
	"silt/internal/source"
	"silt/manifest"
)

// PipelineOptions change one run of a pipeline.
type PipelineOptions struct {
	Resources   []string // none is all that the source selects
	Limit       int64    // rows of each resource; 0 is all
	FullRefresh bool     // start from no state, and replace the tables atomically
	DryRun      bool     // report what would be loaded, and write nothing
}

// withJob opens what a pipeline needs, for as long as use runs.
func (p *Project) withJob(ctx context.Context, name string, use func(pipeline.Job) error) error {
	declared, err := p.pipeline(name)
	if err != nil {
		return err
	}
	defer p.env.Begin()()
	siblings := p.siblings(declared)
	p = p.forPipeline(declared.Name)
	config, missing := p.source(declared.Source)
	dataset, err := p.dataset(declared.DatasetName)
	if err != nil {
		return err
	}
	at, err := p.destination(declared.Destination)
	if err != nil {
		return err
	}
	stored, err := p.openForWriting(ctx, at, dataset.Name)
	if err != nil {
		return p.redact(fmt.Errorf("pipeline %s: %w", declared.Name, err))
	}
	job := pipeline.Job{
		Env: p.env, Pipeline: declared, Dataset: stored, Siblings: siblings,
		SourceName: storedName(config), Defaults: config.WithArgs.Hints,
		Open: func(ctx context.Context) (source.Source, error) {
			if missing != nil {
				return nil, missing
			}
			return p.openSource(ctx, config)
		},
	}
	job.Defaults.SchemaContract = cmp.Or(job.Defaults.SchemaContract, dataset.Contract)
	return p.redact(errors.Join(use(job), stored.Close()))
}

func storedName(s *manifest.Source) string { return cmp.Or(s.WithArgs.Name, s.Name) }

func (p *Project) siblings(of *manifest.Pipeline) (siblings []pipeline.Sibling) {
	input, _ := p.forPipeline(of.Name).source(of.Source)
	for _, other := range p.manifest.Pipelines {
		if other.Name == of.Name || other.DatasetName != of.DatasetName || other.Destination != of.Destination {
			continue
		}
		if source, _ := p.forPipeline(other.Name).source(other.Source); storedName(source) == storedName(input) {
			siblings = append(siblings, pipeline.Sibling{Name: other.Name, SameInput: reflect.DeepEqual(source, input)})
		}
	}
	return siblings
}

// RunPipeline loads a pipeline's source into its dataset. On failure nothing of
// this load is visible, and the report, if there is one, says how far it got.
func (p *Project) RunPipeline(ctx context.Context, name string, o PipelineOptions) (report *Report, err error) {
	if name, err = p.Name(manifest.PipelineEntity, name); err != nil {
		return nil, err
	}
	started := time.Now()
	err = p.withJob(ctx, name, func(job pipeline.Job) (err error) {
		job.Resources, job.Limit, job.FullRefresh, job.DryRun = o.Resources, o.Limit, o.FullRefresh, o.DryRun
		if p.temporal().Address != "" && o.Limit == 0 && !o.DryRun { // a trial needs no cluster
			report, err = p.runOnTemporal(ctx, job)
		} else {
			report, err = pipeline.Run(ctx, job)
		}
		return err
	})
	if report != nil {
		for i, stage := range report.Stages {
			report.Stages[i].Error = p.Redact(stage.Error)
		}
	}
	if !o.DryRun {
		p.saveTrace(manifest.PipelineEntity, name, started, report, err)
	}
	return report, err
}

// DropPending deletes a pipeline's unfinished packages. Their rows are read again by the next run.
func (p *Project) DropPending(name string) error {
	name, err := p.Name(manifest.PipelineEntity, name)
	if err != nil {
		return err
	}
	return pipeline.DropPending(p.env, name)
}
