package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"silt/internal/duck"
	"silt/manifest"
)

const (
	defaultParallel = 4
	// leastStatedShare is the least part of a stated memory limit that a job gets. With less it spills more than sharing gains.
	leastStatedShare = 512 << 20
)

// scheduler runs jobs in their order, and divides the memory among those that run at once.
type scheduler struct {
	project *Project
	jobs    []*job
	options RunOptions
	slots   int

	mu       sync.Mutex
	changed  *sync.Cond
	running  map[*job]int // for each, among how many jobs the memory was divided
	outcomes map[*job]Outcome
}

func newScheduler(p *Project, jobs []*job, o RunOptions) *scheduler {
	slots := cmp.Or(o.Parallel, defaultParallel)
	if limit := p.env.Runtime.MemoryLimit; limit > 0 {
		slots = min(slots, int(limit/leastStatedShare))
	}
	s := &scheduler{project: p, jobs: jobs, options: o, slots: max(slots, 1), running: map[*job]int{}, outcomes: map[*job]Outcome{}}
	s.changed = sync.NewCond(&s.mu)
	return s
}

// runAll returns the outcomes in the order of the jobs.
func (s *scheduler) runAll(ctx context.Context) []Outcome {
	outcomes := make([]Outcome, len(s.jobs))
	var wg sync.WaitGroup
	for i, j := range s.jobs {
		wg.Go(func() { outcomes[i] = s.run(ctx, j) })
	}
	wg.Wait()
	return outcomes
}

func (s *scheduler) run(ctx context.Context, j *job) Outcome {
	outcome, parallel := s.attempt(ctx, j, s.slots)
	if parallel > 1 && duck.IsOutOfMemory(outcome.Err) {
		s.project.env.Log.Info("running again with all of the memory, once the others have finished", string(j.kind), j.name)
		outcome, _ = s.attempt(ctx, j, 1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, j)
	s.outcomes[j] = outcome
	if s.options.Finished != nil {
		s.options.Finished(outcome)
	}
	s.changed.Broadcast()
	return outcome
}

// attempt runs j as one of at most so many jobs. It also returns among how many the memory was divided.
func (s *scheduler) attempt(ctx context.Context, j *job, most int) (Outcome, int) {
	outcome := Outcome{Kind: j.kind, Name: j.name, Status: Succeeded}
	parallel, reason := s.await(ctx, j, most)
	if reason != "" {
		outcome.Status, outcome.Error = Skipped, reason
		return outcome, 0
	}
	p := *s.project
	p.env.Parallel = parallel
	if j.kind == manifest.PipelineEntity {
		outcome.Load, outcome.Err = p.RunPipeline(ctx, j.name, PipelineOptions{FullRefresh: s.options.FullRefresh})
	} else {
		outcome.Transformation, outcome.Err = p.RunTransformation(ctx, j.name, TransformOptions{FullRefresh: s.options.FullRefresh})
	}
	if err := outcome.Err; err != nil {
		outcome.Status, outcome.Error, outcome.Hint = Failed, err.Error(), Hint(err)
	}
	return outcome, parallel
}

// await blocks until j may start, or returns why it never will.
func (s *scheduler) await(ctx context.Context, j *job, most int) (parallel int, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, j) // after an earlier attempt
	s.changed.Broadcast()
	for ; ctx.Err() == nil; s.changed.Wait() {
		ready := true
		for _, before := range j.after {
			status := s.outcomes[before].Status
			if status == Failed || status == Skipped {
				return 0, fmt.Sprintf("it needs %s, which %s", before, map[string]string{Failed: "failed", Skipped: "was skipped"}[status])
			}
			ready = ready && status == Succeeded
		}
		if ready && s.hasRoom(j, most) {
			s.running[j] = min(most, 1+s.companions(j))
			return s.running[j], ""
		}
	}
	return 0, "the run was interrupted"
}

// hasRoom reports whether j can join the running jobs without any of them having more company than its memory allows for.
func (s *scheduler) hasRoom(j *job, most int) bool {
	for other, parallel := range s.running {
		if j.excludes(other) || other.excludes(j) {
			return false
		}
		most = min(most, parallel)
	}
	return len(s.running) < most
}

// companions counts the jobs that might run beside j, now or later.
func (s *scheduler) companions(j *job) int {
	apart := func(other *job) bool {
		_, finished := s.outcomes[other]
		waitsForJ := other.pathTo(j, map[*job]bool{}) != nil
		return finished || waitsForJ || j.excludes(other) || other.excludes(j)
	}
	return len(slices.DeleteFunc(slices.Clone(s.jobs), apart))
}
