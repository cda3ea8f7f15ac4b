package runner

import (
	"context"
	"errors"

	"silt/manifest"
	"silt/transformations"
)

// GoStep is a step written as a Go function over Arrow record readers.
type GoStep = transformations.GoStep

// WithStep adds a step, which makes the table of that name, to a transformation.
func WithStep(transformation, name string, step GoStep) Option {
	return func(p *Project) {
		if p.goSteps == nil {
			p.goSteps = map[string]map[string]GoStep{}
		}
		if p.goSteps[transformation] == nil {
			p.goSteps[transformation] = map[string]GoStep{}
		}
		p.goSteps[transformation][name] = step
	}
}

// stepProblems reads the steps of every transformation.
func (p *Project) stepProblems(ctx context.Context) (problems manifest.Problems) {
	for _, config := range p.manifest.Transformations {
		t, err := p.openTransformation(config.Name)
		if err != nil { // the manifest's own problems say why
			continue
		}
		err = t.Validate(ctx)
		pos := config.Pos
		if mistake, ok := errors.AsType[*transformations.Mistake](err); ok {
			pos, err = mistake.Pos, mistake.Err
		}
		problems = append(problems, problemAt(pos, "transformations."+config.Name, err)...)
	}
	return problems
}
