package runner

import (
	"context"
	"errors"
	"slices"

	"silt/datasets"
	"silt/internal/load"
	"silt/internal/rowstep"
	"silt/manifest"
)

// Validation is everything that is wrong in a project, and what has no effect.
type Validation struct {
	Valid    bool              `json:"valid"`
	Problems manifest.Problems `json:"problems"`
	Ignored  manifest.Problems `json:"no_effect"`
}

// Validate checks a project's manifest, settings, expressions and steps, and
// connects to nothing. The error is for a project that cannot be found or read.
func Validate(ctx context.Context, path string, options ...Option) (*Validation, error) {
	v := &Validation{Problems: manifest.Problems{}, Ignored: manifest.Problems{}}
	p, err := read(path, options)
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		v.Problems = problems
		return v, nil
	} else if err != nil {
		return nil, err
	}
	problems := slices.Concat(p.settingsProblems(), p.config.OtherProfiles())
	for _, check := range []func(context.Context) manifest.Problems{
		p.expressionProblems,
		p.hintProblems,
		p.layoutProblems,
		p.stepProblems,
		p.sourceProblems,
	} {
		problems = append(problems, check(ctx)...)
	}
	for _, problem := range problems.Sorted() {
		problem.Message, problem.Hint = p.Redact(problem.Message), p.Redact(problem.Hint)
		v.Problems = append(v.Problems, problem)
	}
	v.Valid, v.Ignored = len(v.Problems) == 0, append(v.Ignored, p.config.Ignored...)
	return v, nil
}

// settingsProblems leaves out a missing setting that is given under a pipeline's name.
func (p *Project) settingsProblems() manifest.Problems {
	problems := p.config.Problems
	for _, pipeline := range p.manifest.Pipelines {
		own := p.config.ForPipeline(pipeline.Name).Problems
		problems = append(problems.Where(func(problem manifest.Problem) bool {
			return problem.Class != manifest.Absent || slices.Contains(own, problem)
		}), own.Where(func(problem manifest.Problem) bool { return problem.Class != manifest.Absent })...)
	}
	return problems
}

// problemAt describes an error as a mistake in the manifest.
func problemAt(pos manifest.Pos, path string, err error) manifest.Problems {
	if err == nil {
		return nil
	}
	return manifest.Problems{{Pos: pos, Path: path, Message: err.Error(), Hint: Hint(err)}}
}

func (p *Project) expressionProblems(context.Context) (problems manifest.Problems) {
	for _, source := range p.manifest.Sources {
		manifest.Walk(source, func(step *manifest.ProcessingStep) {
			_, err := rowstep.Compile([]manifest.ProcessingStep{*step})
			problems = append(problems, problemAt(step.Pos, "sources."+source.Name, err)...)
		})
		manifest.Walk(source, func(cursor *manifest.Incremental) {
			if cursor.Convert != "" {
				_, err := rowstep.CompileConverter(cursor.Convert)
				problems = append(problems, problemAt(source.Pos, "sources."+source.Name, err)...)
			}
		})
	}
	return problems
}

// hintProblems finds hints of file resources that contradict each other. Other kinds of source complete theirs when they run.
func (p *Project) hintProblems(context.Context) (problems manifest.Problems) {
	for _, source := range p.manifest.Sources {
		manifest.Walk(source, func(resource *manifest.FileResource) {
			_, err := load.WriteOf(resource.Over(source.WithArgs.Hints), func(name string) string { return name }, load.NewID(""))
			problems = append(problems, problemAt(resource.Pos, "sources."+source.Name, err)...)
		})
	}
	return problems
}

func (p *Project) layoutProblems(ctx context.Context) (problems manifest.Problems) {
	for _, d := range p.manifest.Destinations {
		if d.Type != "filesystem" || d.Layout == "" {
			continue
		}
		local := *d
		local.BucketURL = p.env.Dir // opening creates nothing, and this way needs no credentials
		opened, err := datasets.Open(ctx, p.env, &local, "check")
		if err == nil {
			err = opened.Close()
		}
		problems = append(problems, problemAt(d.Pos, "", err)...)
	}
	return problems
}
