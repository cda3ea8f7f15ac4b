package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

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
	s := &scheduler{jobs: jobs, outcomes: make([]Outcome, len(jobs)), running: map[*job]bool{}, options: o}
	s.project, s.slots = p.shared(min(cmp.Or(o.Parallel, 4), len(jobs)))
	s.changed = sync.NewCond(&s.mu)
	var wg sync.WaitGroup
	for i := range jobs {
		wg.Go(func() { s.run(ctx, i) })
	}
	wg.Wait()
	var failed runFailure
	for i, outcome := range s.outcomes {
		if outcome.Status == Failed {
			failed.names, failed.causes = append(failed.names, jobs[i].String()), append(failed.causes, outcome.Err)
		}
	}
	if failed.names != nil {
		return s.outcomes, failed
	}
	return s.outcomes, context.Cause(ctx)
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

// shared divides a stated memory limit among runs, and returns how many it allows at once.
func (p *Project) shared(wanted int) (*Project, int) {
	const least = 512 << 20 // below this a run spills more than sharing gains
	q, limit := *p, p.env.Runtime.MemoryLimit
	if limit > 0 {
		wanted = min(wanted, int(limit/least))
		q.env.Runtime.MemoryLimit /= manifest.Bytes(max(wanted, 1))
	}
	return &q, max(wanted, 1)
}

type scheduler struct {
	project *Project
	jobs    []*job
	options RunOptions
	slots   int

	mu       sync.Mutex
	changed  *sync.Cond
	running  map[*job]bool
	outcomes []Outcome
}

func (s *scheduler) run(ctx context.Context, i int) {
	j := s.jobs[i]
	outcome := Outcome{Kind: j.kind, Name: j.name, Status: Skipped}
	if outcome.Error = s.await(ctx, j); outcome.Error == "" {
		var err error
		if j.kind == manifest.PipelineEntity {
			outcome.Load, err = s.project.RunPipeline(ctx, j.name, PipelineOptions{FullRefresh: s.options.FullRefresh})
		} else {
			outcome.Transformation, err = s.project.RunTransformation(ctx, j.name, TransformOptions{FullRefresh: s.options.FullRefresh})
		}
		if outcome.Status = Succeeded; err != nil {
			outcome.Status, outcome.Err, outcome.Error, outcome.Hint = Failed, err, err.Error(), Hint(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, j)
	if s.outcomes[i] = outcome; s.options.Finished != nil {
		s.options.Finished(outcome)
	}
	s.changed.Broadcast()
}

// await blocks until j may start, or returns why it never will.
func (s *scheduler) await(ctx context.Context, j *job) (reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ctx.Err() == nil; s.changed.Wait() {
		ready := len(s.running) < s.slots
		for _, before := range j.after {
			status := s.outcomes[slices.Index(s.jobs, before)].Status
			if status == Failed || status == Skipped {
				return fmt.Sprintf("it needs %s, which %s", before, map[string]string{Failed: "failed", Skipped: "was skipped"}[status])
			}
			ready = ready && status == Succeeded
		}
		for other := range s.running {
			ready = ready && !j.excludes(other) && !other.excludes(j)
		}
		if ready {
			s.running[j] = true
			return ""
		}
	}
	return "the run was interrupted"
}
