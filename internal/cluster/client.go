package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/pipeline"
	"silt/internal/schema"
	"silt/internal/tlsfiles"
	"silt/manifest"
)

// snapshotAttempts is how often a load is tried whose source holds a snapshot.
const snapshotAttempts = 3

// Run starts a pipeline's workflow and waits for it. If the same run is under
// way, as after a client was killed, it waits for that one. When ctx ends, the
// workflow is cancelled.
func Run(ctx context.Context, config manifest.Temporal, p Pipeline) (*pipeline.Report, error) {
	job, started := p.Job, time.Now()
	c, err := dial(ctx, config, job.Env.Log)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	r := request{job.Pipeline.Name, job.Resources, job.FullRefresh, p.Fingerprint, 1}
	if p.HoldsSnapshot {
		r.Attempts = snapshotAttempts
	}
	// Once asked for, the workflow may exist, so an interrupt must not lose sight of it.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	run, err := c.ExecuteWorkflow(lasting, client.StartWorkflowOptions{
		ID: "silt/" + r.Pipeline + "/" + schema.Digest(schema.SortedJSON(r), 9), TaskQueue: config.TaskQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, workflowName, r)
	if err != nil {
		return nil, fmt.Errorf("temporal: %w", err)
	}
	job.Env.Log.Info("running on Temporal", "workflow", run.GetID(), "task_queue", config.TaskQueue)
	watched := make(chan struct{})
	go func() { defer close(watched); watch(lasting, c, run, job.Env, r.Pipeline) }()
	defer context.AfterFunc(ctx, func() {
		job.Env.Log.Info("cancelling the run and removing what was staged")
		if err := c.CancelWorkflow(lasting, run.GetID(), run.GetRunID()); err != nil {
			job.Env.Log.Error("the run could not be cancelled, and goes on", "error", err)
			stop()
		}
		time.AfterFunc(3*heartbeatTimeout, stop) // without a worker, the clean-up waits for the next one
	})()

	var report *pipeline.Report
	err = run.Get(lasting, &report)
	stop()
	<-watched
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), errorOf(err))
	}
	report.Started, report.Seconds = started, time.Since(started).Seconds()
	return report, nil
}

func watch(ctx context.Context, c client.Client, run client.WorkflowRun, e env.Env, name string) {
	var shown progress
	var task env.Task = env.Silent{}
	defer func() { task.Done() }()
	waiting := time.AfterFunc(5*time.Second, func() { e.Log.Warn("no worker has answered yet; start one with `silt worker`") })
	defer waiting.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
		var now progress
		answer, err := c.QueryWorkflow(ctx, run.GetID(), run.GetRunID(), progressName)
		if err != nil || answer.Get(&now) != nil {
			continue
		}
		if waiting.Stop(); now.Run != shown.Run || now.TotalBytes != shown.TotalBytes {
			task.Done()
			task, shown = e.Progress.Start(name+": extract", now.TotalBytes), progress{}
		}
		task.Add(now.Rows-shown.Rows, now.Bytes-shown.Bytes)
		shown = now
	}
}

// errorOf undoes failureOf.
func errorOf(err error) error {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		return fmt.Errorf("temporal: %w", err)
	}
	var hint string
	_ = failure.Details(&hint)
	return fault.WithHint(errors.New(failure.Message()), "%s", hint)
}

func dial(ctx context.Context, config manifest.Temporal, log *slog.Logger) (client.Client, error) {
	options := client.Options{HostPort: config.Address, Namespace: config.Namespace, Logger: quiet{log}}
	if config.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(config.APIKey.Reveal())
	}
	if t := config.TLS; t != nil && t.Enabled {
		secure, err := tlsfiles.Files{Authority: t.CAFile, Certificate: t.CertFile, Key: t.KeyFile}.Config()
		if err != nil {
			return nil, fmt.Errorf("temporal.tls: %w", err)
		}
		options.ConnectionOptions.TLS, secure.ServerName = secure, t.ServerName
	} else if t != nil {
		options.ConnectionOptions.TLSDisabled = true
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fault.WithHint(fmt.Errorf("temporal at %s: %w", config.Address, err), "Check the address, and temporal.tls if the server needs it.")
	}
	return c, nil
}

// quiet keeps the SDK's chatter, which repeats what silt reports, at debug level.
type quiet struct{ *slog.Logger }

func (q quiet) Info(message string, args ...any)  { q.Debug(message, args...) }
func (q quiet) Error(message string, args ...any) { q.Debug(message, args...) }
