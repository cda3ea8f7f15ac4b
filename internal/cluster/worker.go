package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/pipeline"
	"silt/internal/source"
	"silt/manifest"
)

// Pipeline is a pipeline as this machine's manifest has it.
type Pipeline struct {
	pipeline.Shared
	Fingerprint string // of the manifest
	// HoldsSnapshot says that the source which made the splits must stay open while they are read.
	HoldsSnapshot bool
}

// Opener opens a pipeline for as long as use runs, and takes secrets out of its error.
type Opener func(ctx context.Context, name string, use func(Pipeline) error) error

// Work serves pipelines until ctx ends.
func Work(ctx context.Context, config manifest.Temporal, e env.Env, open Opener) error {
	c, err := dial(ctx, config, e.Log)
	if err != nil {
		return err
	}
	defer c.Close()
	fatal := make(chan error, 1)
	w := worker.New(c, config.TaskQueue, worker.Options{
		// A task uses every core by itself.
		MaxConcurrentActivityExecutionSize: 1, MaxHeartbeatThrottleInterval: time.Second, WorkerStopTimeout: time.Second,
		StickyScheduleToStartTimeout: time.Second, OnFatalError: func(err error) { fatal <- err },
	})
	w.RegisterWorkflowWithOptions(runPipeline, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions((&server{ctx, c, e, open}).serve, activity.RegisterOptions{Name: activityName})
	if err := w.Start(); err != nil {
		return fmt.Errorf("temporal: %w", err)
	}
	defer w.Stop()
	e.Log.Info("waiting for work", "temporal", config.Address, "task_queue", config.TaskQueue)
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return fmt.Errorf("temporal: %w", err)
	}
}

type server struct {
	life   context.Context
	client client.Client
	env    env.Env
	open   Opener
}

func (s *server) serve(ctx context.Context, st step) (result stepResult, err error) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	s.env.Log.Info(string(st.Kind), "pipeline", st.Pipeline, "task", st.Task)
	opened := false
	err = s.open(ctx, st.Pipeline, func(p Pipeline) (err error) {
		if opened = p.Fingerprint == st.Fingerprint; !opened {
			return errors.New("its source, destination or hints are not those of the client")
		}
		p.Job.Resources, p.Job.FullRefresh, p.Prefix = st.Resources, st.FullRefresh, p.Prefix+st.Run+"/"
		result, err = s.do(ctx, p, st)
		return err
	})
	if err == nil {
		return result, nil
	}
	if ctx.Err() != nil && s.life.Err() == nil {
		return result, ctx.Err()
	}
	s.env.Log.Error("a step failed", "pipeline", st.Pipeline, "step", st.Kind, "error", err)
	if host, _ := os.Hostname(); !opened {
		err = fault.WithHint(fmt.Errorf("the worker on %s refuses pipeline %s because its manifest differs: %w", host, st.Pipeline, err),
			"Start every worker from the same manifest and profile, or give this project a temporal.task_queue of its own.")
		return result, failureOf(err, refusedFailure, false)
	}
	if errors.Is(err, destination.ErrConflict) {
		return result, failureOf(err, conflictFailure, false)
	}
	return result, failureOf(err, "", fault.IsPassing(err) || s.life.Err() != nil)
}

func (s *server) do(ctx context.Context, p Pipeline, st step) (result stepResult, err error) {
	switch st.Kind {
	case planStep:
		var held source.Source
		if result.Sizes, held, err = p.Plan(ctx); err == nil && p.HoldsSnapshot {
			go s.hold(p, held, activity.GetInfo(ctx).WorkflowExecution)
		} else if err == nil {
			err = held.Close()
		}
	case extractStep:
		result.Rows, err = p.Extract(ctx, st.Task, st.Round)
	case finishStep:
		result.Again, result.Report, err = p.Finish(ctx, st.Round)
		abridge(result.Report)
	case cleanStep:
		err = p.Clean(ctx)
	}
	return result, err
}

// hold keeps a source open until its run is over, however that ends.
func (s *server) hold(p Pipeline, held source.Source, run workflow.Execution) {
	for s.life.Err() == nil && p.Active(s.life) {
		described, err := s.client.DescribeWorkflow(s.life, run.ID, run.RunID)
		if err == nil && described.Status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			break
		}
		time.Sleep(time.Second)
	}
	if err := held.Close(); err != nil {
		s.env.Log.Warn("closing a source", "error", err)
	}
}

// failureOf is an error as the history keeps it: without its causes, and
// without the values that a message about a row quotes.
func failureOf(err error, kind string, retry bool) error {
	message := err.Error()
	if kind == "" {
		message = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^' ]*'|\)=\(.*`).ReplaceAllString(message, "…")
	}
	message = fmt.Sprintf("%.*s", maxMessageRunes, message)
	hint := fault.Hint(err)
	if message != err.Error() {
		hint = strings.TrimSpace(hint + " The worker's log has the whole message.")
	}
	return temporal.NewApplicationErrorWithOptions(message, kind, temporal.ApplicationErrorOptions{NonRetryable: !retry, Details: []any{hint}})
}
