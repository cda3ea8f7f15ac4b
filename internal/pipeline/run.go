package pipeline

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"silt/internal/destination"
	"silt/internal/fault"
	"silt/manifest"
)

// MaxConflicts is how often a run starts again because another got there first.
const MaxConflicts = 10

// Run loads what is new. Its report is not nil even if it fails.
func Run(ctx context.Context, job Job) (report *Report, err error) {
	report = newReport(&job)
	defer func() { report.Seconds = time.Since(report.Started).Seconds() }()
	if job.Limit > 0 && job.FullRefresh {
		return report, errors.New("--limit with --full-refresh would replace the tables with a sample")
	}
	unlock, err := lock(ctx, job.Env, job.Pipeline.Name)
	if err != nil {
		return report, err
	}
	defer unlock()

	policy, own := job.Pipeline.RunConfig.RetryPolicy, map[string]bool{}
	for conflicts, failures := 0, 0; ; {
		err := (&attempt{job: &job, report: report, own: own}).run(ctx)
		var wait time.Duration
		switch {
		case err == nil || ctx.Err() != nil:
			return report, err
		case errors.Is(err, destination.ErrConflict) && conflicts < MaxConflicts:
			conflicts++
			wait = rand.N(time.Duration(conflicts) * 50 * time.Millisecond)
			job.Env.Log.Info("starting again", "reason", err)
		case fault.IsPassing(err) && failures+1 < Attempts(policy):
			wait = Delay(policy, failures)
			failures++
			job.Env.Log.Warn("trying again", "in", wait, "reason", err)
		default:
			return report, err
		}
		select {
		case <-ctx.Done():
			return report, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

// Delay is the wait that a policy asks for after some earlier failures.
func Delay(policy manifest.RetryPolicy, failures int) time.Duration {
	seconds := policy.Min
	if policy.Type == "backoff" {
		seconds = max(policy.Min, min(policy.Multiplier*math.Pow(2, float64(failures)), policy.Max))
	}
	return time.Duration(seconds * float64(time.Second))
}

// Attempts is how often a policy tries a run in all.
func Attempts(policy manifest.RetryPolicy) int {
	if policy.Type == "" || policy.Type == "none" {
		return 1
	}
	return policy.MaxAttempts
}
