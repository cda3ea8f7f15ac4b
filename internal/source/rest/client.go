package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/record"
	"silt/manifest"
)

// client sends the requests of one source, and tries them again.
type client struct {
	transport *http.Transport
	log       *slog.Logger
	secrets   secrets
	throttle  throttle
	slots     *semaphore.Weighted
	allowed   []string // origins besides a request's home
	maxValues int      // in a response

	timeout  time.Duration
	attempts int
	backoff  float64 // seconds
	maxDelay time.Duration
}

// policy is how one resource's requests are signed and judged.
type policy struct {
	auth    *authenticator
	actions []action
	jar     http.CookieJar
}

// errIgnored is the result of a response that an `ignore` action matches.
var errIgnored = errors.New("ignored")

func newClient(e env.Env, config manifest.RESTClient) (c *client, err error) {
	c = &client{
		log:       e.Log,
		maxValues: record.ValuesWithin(e.Memory()),
		slots:     semaphore.NewWeighted(int64(cmp.Or(config.MaxConcurrency, math.MaxInt32))),
		timeout:   seconds(cmp.Or(config.Timeout, e.Runtime.RequestTimeout, 60)),
		attempts:  e.Runtime.RequestMaxAttempts,
		backoff:   e.Runtime.RequestBackoffFactor,
		maxDelay:  seconds(e.Runtime.RequestMaxRetryDelay),
	}
	if err := checkConcurrency(config.MaxConcurrency); err != nil {
		return nil, err
	}
	if c.timeout <= 0 {
		return nil, errors.New("timeout must be positive")
	}
	if c.throttle.floor, err = parseRate(config.RateLimit); err != nil {
		return nil, err
	}
	for _, origin := range config.AllowedOrigins {
		u, err := parseURL(origin)
		if err != nil {
			return nil, fmt.Errorf("allowed_origins: %w", err)
		}
		c.allowed = append(c.allowed, originOf(u))
	}
	if c.transport, err = newTransport(config.CABundle); err != nil {
		return nil, fmt.Errorf("ca_bundle: %w", err)
	}
	return c, nil
}

// fetch returns a good response, or why there is none after all attempts.
func (c *client) fetch(ctx context.Context, r *request, p *policy) (*response, error) {
	renewed := false
	progress := c.throttle.progress()
	for attempt := 1; ; {
		credential, err := p.auth.credential(ctx)
		if err != nil {
			return nil, err
		}
		reply, sent, err := c.attempt(ctx, r, p, credential)
		if err == nil {
			if err = c.judge(reply, p); err == nil {
				return reply, nil
			}
		}
		err = fmt.Errorf("%s: %w", r, err)
		if reply != nil && reply.status == http.StatusUnauthorized && !errors.Is(err, errIgnored) && !renewed && p.auth.expire(credential) {
			renewed = true
			continue
		}
		if !fault.IsPassing(err) {
			return nil, err
		}
		wait := c.delay(attempt, reply)
		// Being told to wait does not use up an attempt while other requests get through.
		limited := reply != nil && rateLimited(reply)
		if now := c.throttle.progress(); !limited || now == progress {
			attempt++
		} else {
			progress = now
		}
		if attempt > c.attempts {
			return nil, fmt.Errorf("%w (attempts: %d)", err, attempt-1)
		}
		if limited {
			c.throttle.refused(sent)
			c.throttle.pause(wait)
		}
		c.log.Warn(fmt.Sprintf("%s; trying again in %s", c.secrets.Text(err.Error()), wait.Round(time.Millisecond)))
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (c *client) attempt(ctx context.Context, r *request, p *policy, credential string) (*response, time.Time, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, time.Time{}, err
	}
	defer c.slots.Release(1)
	if err := c.throttle.wait(ctx); err != nil {
		return nil, time.Time{}, err
	}
	sent := time.Now()
	reply, err := c.send(ctx, r, p, credential)
	if err != nil {
		return nil, sent, err
	}
	if c.log.Enabled(ctx, slog.LevelDebug) {
		c.log.Debug(c.secrets.Text(r.String()), "status", reply.status, "bytes", len(reply.body), "took", time.Since(sent))
	}
	if reply.status < http.StatusBadRequest {
		if wait, ok := untilReset(reply.header); ok && c.throttle.pause(min(wait, c.maxDelay)) {
			c.log.Info("the API's rate limit is used up; further requests wait", "for", min(wait, c.maxDelay))
		}
	}
	return reply, sent, nil
}

// judge turns a response that holds no page into an error.
func (c *client) judge(reply *response, p *policy) error {
	verdict, err := matchActions(p.actions, reply)
	if err != nil {
		return err
	}
	if verdict == "" && reply.status < http.StatusMultipleChoices {
		c.throttle.accepted()
		return nil
	}
	err = fmt.Errorf("%d %s", reply.status, http.StatusText(reply.status))
	if verdict == "fail" || verdict == "retry" {
		err = fmt.Errorf("%w, which response_actions says to %s", err, verdict)
	}
	if verdict == "ignore" {
		return fmt.Errorf("%w: %w", err, errIgnored)
	}
	if excerpt := c.secrets.excerpt(reply.body); excerpt != "" {
		err = fmt.Errorf("%w: %s", err, excerpt)
	}
	switch {
	case verdict == "fail":
		return err
	case rateLimited(reply):
		return fault.WithHint(fault.Passing(err), "Set client.rate_limit, or raise runtime.request_max_retry_delay to wait for the limit to reset.")
	case verdict == "retry" || reply.status >= http.StatusInternalServerError:
		return fault.Passing(err)
	case reply.status == http.StatusUnauthorized || reply.status == http.StatusForbidden:
		return fault.WithHint(err, "Check the source's auth, and what its credentials may read.")
	}
	return err
}

// rateLimited also knows GitHub's way, a 403 with the headers or words of a rate limit.
func rateLimited(reply *response) bool {
	if reply.status != http.StatusForbidden {
		return reply.status == http.StatusTooManyRequests
	}
	_, told := retryAfter(reply.header)
	_, usedUp := untilReset(reply.header)
	return told || usedUp || bytes.Contains(reply.body, []byte("secondary rate limit"))
}

func (c *client) delay(attempt int, reply *response) time.Duration {
	wait := seconds(c.backoff * math.Pow(2, float64(min(attempt, 32)-1)) * (1 + rand.Float64()/4))
	if reply != nil {
		if told, ok := retryAfter(reply.header); ok {
			wait = told
		} else if reset, ok := untilReset(reply.header); ok {
			wait = max(wait, reset)
		}
	}
	return min(wait, c.maxDelay)
}
