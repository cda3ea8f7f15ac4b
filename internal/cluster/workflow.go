// Package cluster runs pipelines on Temporal, which schedules the steps of a
// pipeline.Shared and retries them. Its history holds names and counts only:
// splits, state and rows stay in the staging store.
package cluster

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"silt/internal/pipeline"
)

// The names under which workers register. They carry the version of what is
// passed and staged, so that two releases never misread each other.
const (
	workflowName = "silt.pipeline.v1"
	activityName = "silt.step.v1"
	progressName = "progress"
)

// The types of failure that the workflow tells apart.
const (
	conflictFailure = "conflict"
	refusedFailure  = "refused"
)

// heartbeatTimeout is how soon a killed worker's task goes to another.
const heartbeatTimeout = 10 * time.Second

// request is the input of a workflow.
type request struct {
	Pipeline    string
	Resources   []string
	FullRefresh bool
	Fingerprint string
	Attempts    int // of the whole load, if its source holds a snapshot
}

type stepKind string

const (
	planStep    stepKind = "plan"
	extractStep stepKind = "extract"
	finishStep  stepKind = "finish"
	cleanStep   stepKind = "clean"
)

// step is the input of an activity, and stepResult its output.
type step struct {
	request
	Kind        stepKind
	Run         string
	Task, Round int
}

type stepResult struct {
	Sizes  []int64          `json:",omitempty"`
	Rows   int64            `json:",omitempty"`
	Again  []int            `json:",omitempty"`
	Report *pipeline.Report `json:",omitempty"`
}

// progress is what the client shows.
type progress struct {
	Run                     string
	Rows, Bytes, TotalBytes int64
}

func runPipeline(ctx workflow.Context, r request) (*pipeline.Report, error) {
	l := &loader{request: r}
	if err := workflow.SetQueryHandler(ctx, progressName, func() (progress, error) { return l.progress, nil }); err != nil {
		return nil, err
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 7 * 24 * time.Hour, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 6}, DisableEagerExecution: true,
	})
	for conflicts, failures := 0, 0; ; {
		l.progress = progress{Run: fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, conflicts+failures)}
		report, err := l.load(ctx)
		// What cannot be cleaned now is found by `dataset optimize`.
		always, _ := workflow.NewDisconnectedContext(ctx)
		_ = l.start(workflow.WithScheduleToCloseTimeout(always, 5*time.Minute), step{Kind: cleanStep}).Get(always, nil)
		failure, _ := errors.AsType[*temporal.ApplicationError](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return report, err
		case failure != nil && failure.Type() == conflictFailure && conflicts < pipeline.MaxConflicts:
			conflicts++
		case l.extracting && (failure == nil || failure.Type() != refusedFailure) && failures+1 < r.Attempts:
			failures++ // the snapshot may have died with the worker that held it
		default:
			return nil, err
		}
	}
}

type loader struct {
	request
	progress   progress
	extracting bool
}

func (l *loader) start(ctx workflow.Context, s step) workflow.Future {
	s.request, s.Run = l.request, l.progress.Run
	return workflow.ExecuteActivity(ctx, activityName, s)
}

func (l *loader) load(ctx workflow.Context) (*pipeline.Report, error) {
	var planned stepResult
	started := workflow.Now(ctx)
	if err := l.start(ctx, step{Kind: planStep}).Get(ctx, &planned); err != nil {
		return nil, err
	}
	tasks := make([]int, len(planned.Sizes))
	for task, size := range planned.Sizes {
		tasks[task], l.progress.TotalBytes = task, l.progress.TotalBytes+size
	}
	for round := 0; ; round++ {
		if err := l.extract(ctx, tasks, planned.Sizes, round); err != nil {
			return nil, err
		}
		extracted := workflow.Now(ctx)
		var finished stepResult
		if err := l.start(ctx, step{Kind: finishStep, Round: round}).Get(ctx, &finished); err != nil {
			return nil, err
		}
		if tasks = finished.Again; len(tasks) == 0 {
			finished.Report.Stages = []pipeline.Stage{
				{Name: "extract", Seconds: extracted.Sub(started).Seconds()}, {Name: "load", Seconds: workflow.Now(ctx).Sub(extracted).Seconds()},
			}
			return finished.Report, nil
		}
	}
}

// extract runs some tasks. At the first failure it stops the others, and waits
// for them so that none writes after the clean-up.
func (l *loader) extract(ctx workflow.Context, tasks []int, sizes []int64, round int) (failure error) {
	l.extracting = true
	running, cancel := workflow.WithCancel(ctx)
	defer cancel()
	selector := workflow.NewSelector(ctx)
	for _, task := range tasks {
		selector.AddFuture(l.start(running, step{Kind: extractStep, Task: task, Round: round}), func(f workflow.Future) {
			var result stepResult
			if err := f.Get(ctx, &result); err != nil && failure == nil {
				failure = err
				cancel()
			}
			if round == 0 {
				l.progress.Rows, l.progress.Bytes = l.progress.Rows+result.Rows, l.progress.Bytes+sizes[task]
			}
		})
	}
	for range tasks {
		selector.Select(ctx)
	}
	l.extracting = failure != nil
	return failure
}
