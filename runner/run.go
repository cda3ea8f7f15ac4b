package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"silt/manifest"
)

// RunOptions change a run of the whole project.
type RunOptions struct {
	FullRefresh bool
	// Parallel is how many pipelines and transformations run at once. Default: 4.
	Parallel int
	// Finished is told of each outcome when it is known, one call at a time.
	Finished func(Outcome)
}

// The statuses of an Outcome.
const (
	Succeeded = "ok"
	Failed    = "failed"
	Skipped   = "skipped"
)

// Outcome is how one pipeline or transformation of a project's run ended.
type Outcome struct {
	Kind   manifest.Entity `json:"kind"`
	Name   string          `json:"name"`
	Status string          `json:"status"`
	Error  string          `json:"error,omitempty"` // why it failed or was skipped
	Hint   string          `json:"hint,omitempty"`
	Err    error           `json:"-"`

	Load           *Report          `json:"load,omitempty"`
	Transformation *TransformReport `json:"transformation,omitempty"`
}

// Run runs every pipeline and transformation, each after those whose datasets it
// reads and otherwise in parallel. A failure skips only what depends on it. The
// outcomes are in the manifest's order; the error names those that failed.
func (p *Project) Run(ctx context.Context, o RunOptions) ([]Outcome, error) {
	jobs, err := p.jobs()
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, manifest.Problems{{Pos: manifest.Pos{File: p.relative(p.config.File)}, Message: "there is no pipeline or transformation to run"}}
	}
	outcomes := newScheduler(p, jobs, o).runAll(ctx)
	var failed runFailure
	for i, outcome := range outcomes {
		if outcome.Status == Failed {
			failed.names, failed.causes = append(failed.names, jobs[i].String()), append(failed.causes, outcome.Err)
		}
	}
	if failed.names != nil {
		return outcomes, failed
	}
	return outcomes, context.Cause(ctx)
}

// runFailure names what failed. The outcomes say why, so its text does not.
type runFailure struct {
	names  []string
	causes []error
}

func (f runFailure) Error() string { return strings.Join(f.names, ", ") + " failed" }

func (f runFailure) Is(target error) bool { return errors.Is(errors.Join(f.causes...), target) }

// As gives a manifest's problems if nothing else went wrong, since then trying again is of no use.
func (f runFailure) As(target any) bool {
	_, problems := target.(*manifest.Problems)
	return problems && !slices.ContainsFunc(f.causes, func(err error) bool { return !errors.As(err, target) })
}
