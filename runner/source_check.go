package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"silt/internal/source/sample"
	"silt/manifest"
)

// SourceSample is what CheckSource saw of one resource.
type SourceSample = sample.Resource

// CheckOptions narrow a check of a source.
type CheckOptions struct {
	Resources []string // none is all that are selected
	Rows      int64    // of each resource; 0 is 3
}

// CheckSource connects to a source and reads its first rows, as a first run
// would. It writes nothing. On failure it returns what it saw until then.
func (p *Project) CheckSource(ctx context.Context, name string, options CheckOptions) ([]*SourceSample, error) {
	if options.Rows < 0 {
		return nil, errors.New("the number of rows must be positive")
	}
	p = p.forSource(name)
	config, err := p.source(name)
	if err != nil {
		return nil, p.redact(err)
	}
	// Someone is waiting for the answer, so a fault is reported soon.
	p.env.Runtime.RequestMaxAttempts = min(p.env.Runtime.RequestMaxAttempts, 2)
	p.env.Runtime.RequestMaxRetryDelay = min(p.env.Runtime.RequestMaxRetryDelay, 5)
	var samples []*SourceSample
	opened, err := p.openSource(ctx, config)
	if err == nil {
		samples, err = sample.Read(ctx, opened, sample.Options{Resources: options.Resources, Rows: cmp.Or(options.Rows, 3), Defaults: config.WithArgs.Hints})
		err = errors.Join(err, opened.Close())
	}
	for _, s := range samples {
		for i, row := range s.Rows {
			s.Rows[i] = p.redactJSON(row)
		}
	}
	if err != nil {
		return samples, p.redact(fmt.Errorf("source %s: %w", config.Name, err))
	}
	return samples, nil
}

// redactJSON falls back on a JSON string where a mask has taken the place of a number.
func (p *Project) redactJSON(document json.RawMessage) json.RawMessage {
	text := p.Redact(string(document))
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text)
	return quoted
}

// forSource returns a copy of the project with the settings of the first pipeline that reads a source.
func (p *Project) forSource(name string) *Project {
	name, _ = p.Name(manifest.SourceEntity, name)
	for _, pipeline := range p.manifest.Pipelines {
		if pipeline.Source == name {
			return p.forPipeline(pipeline.Name)
		}
	}
	return p.under(p.config)
}
