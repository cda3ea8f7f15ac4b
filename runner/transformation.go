package runner

import (
	"context"
	"fmt"
	"time"

	"silt/cache"
	"silt/manifest"
	"silt/transformations"
)

// What transformations take and tell.
type (
	// TransformOptions change a run of a transformation.
	TransformOptions = transformations.Options
	// TransformReport says what a command of a transformation or a cache did.
	TransformReport = transformations.Report
	// Flushed is a load that a transformation has committed to an output dataset.
	Flushed = cache.Flushed
	// FlushedTable is a table of such a load.
	FlushedTable = cache.FlushedTable
	// TransformationInfo describes a transformation and how far it has come.
	TransformationInfo = transformations.Info
	// Verification compares outputs with a full refresh.
	Verification = transformations.Verification
	// Rendered lists the files of a scaffold.
	Rendered = transformations.Rendered
	// InputStatus describes an input of a cache.
	InputStatus = cache.InputStatus
	// OutputStatus describes an output of a cache.
	OutputStatus = cache.OutputStatus
	// Finding is a set of rows that break a check, or that differ from a full refresh.
	Finding = cache.Finding
)

func (p *Project) openTransformation(name string) (*transformations.Transformation, error) {
	config, err := p.transformation(name)
	if err != nil {
		return nil, err
	}
	c, err := p.openCache(config.Cache)
	if err != nil {
		return nil, err
	}
	return &transformations.Transformation{
		Config: config, Cache: c, Go: p.goSteps[config.Name],
		Locate: func(dataset, destination string) (*manifest.Destination, error) {
			_, at, err := p.locate(dataset, destination)
			return at, err
		},
	}, nil
}

// transforming does work with a transformation, and names it in an error.
func transforming[T any](p *Project, name string, work func(*transformations.Transformation) (T, error)) (result T, err error) {
	t, err := p.openTransformation(name)
	if err != nil {
		return result, err
	}
	defer p.env.Begin()()
	if result, err = work(t); err != nil {
		err = fmt.Errorf("transformation %s: %w", t.Config.Name, err)
	}
	return result, p.redact(err)
}

// masked takes the project's secrets out of sample rows.
func (p *Project) masked(findings []Finding) {
	for _, f := range findings {
		for i, row := range f.Sample {
			f.Sample[i] = p.Redact(row)
		}
	}
}

// RunTransformation brings a transformation's outputs up to date. After an error,
// a report that is not nil lists the output datasets that were written before it.
func (p *Project) RunTransformation(ctx context.Context, name string, o TransformOptions) (*TransformReport, error) {
	run := func(t *transformations.Transformation) (*TransformReport, error) { return t.Run(ctx, o) }
	if o.DryRun {
		return transforming(p, name, run)
	}
	return p.traced(name, run)
}

func (p *Project) traced(name string, work func(*transformations.Transformation) (*TransformReport, error)) (*TransformReport, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*TransformReport, error) {
		started := time.Now()
		report, err := work(t)
		p.masked(report.Warnings)
		p.saveTrace(manifest.TransformationEntity, t.Config.Name, started, report, err)
		return report, err
	})
}

// PopulateTransformation copies what the steps read into the cache.
func (p *Project) PopulateTransformation(ctx context.Context, name string, o TransformOptions) (*TransformReport, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*TransformReport, error) { return t.Populate(ctx, o, false) })
}

// Transform runs the steps in a populated cache, and writes to no dataset.
func (p *Project) Transform(ctx context.Context, name string) (*TransformReport, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*TransformReport, error) { return t.Transform(ctx) })
}

// FlushTransformation writes the results of Transform to the outputs.
func (p *Project) FlushTransformation(ctx context.Context, name string) (*TransformReport, error) {
	return p.traced(name, func(t *transformations.Transformation) (*TransformReport, error) { return t.Flush(ctx) })
}

// TransformationInfo lists a transformation's steps, and the loads that its outputs have and lack.
func (p *Project) TransformationInfo(ctx context.Context, name string) (*TransformationInfo, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*TransformationInfo, error) { return t.Info(ctx) })
}

// VerifyTransformation computes the outputs from scratch and compares them with the stored ones.
func (p *Project) VerifyTransformation(ctx context.Context, name string) (*Verification, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*Verification, error) {
		v, err := t.Verify(ctx)
		if err != nil {
			return nil, err
		}
		for _, table := range v.Tables {
			p.masked(table.Differences)
		}
		return v, nil
	})
}

// VerifyInputs fails unless the inputs have every table that the manifest and the steps name.
func (p *Project) VerifyInputs(ctx context.Context, name string) ([]InputStatus, error) {
	return transforming(p, name, func(t *transformations.Transformation) ([]InputStatus, error) { return t.VerifyInputs(ctx) })
}

// VerifyOutputs fails unless every output can be reached and has a step that fits it.
func (p *Project) VerifyOutputs(ctx context.Context, name string) ([]OutputStatus, error) {
	return transforming(p, name, func(t *transformations.Transformation) ([]OutputStatus, error) { return t.VerifyOutputs(ctx) })
}

// RenderTransformation writes first steps from the inputs' stored schema. It overwrites nothing.
func (p *Project) RenderTransformation(ctx context.Context, name string) (*Rendered, error) {
	return transforming(p, name, func(t *transformations.Transformation) (*Rendered, error) { return t.Render(ctx) })
}
