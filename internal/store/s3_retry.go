package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"silt/internal/stall"
)

const (
	attempts = 5
	// throttledAttempts take about two minutes. S3 asks clients to slow down while it scales to their rate.
	throttledAttempts = 15
	longestBackoff    = 20 * time.Second
)

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = throttledAttempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(backoff)
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(alsoRetryable))
	})
}

// alsoRetryable adds to the faults that the SDK retries by itself.
func alsoRetryable(err error) aws.Ternary {
	// S3 gives this code to one of two conditional writes that overlap.
	if errorCode(err) == "ConditionalRequestConflict" || isThrottled(err) || errors.Is(err, stall.ErrStalled) {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

func backoff(attempt int, err error) (time.Duration, error) {
	if attempt >= attempts && !isThrottled(err) {
		return 0, &retry.MaxAttemptsError{Attempt: attempt, Err: err}
	}
	longest := min(100*time.Millisecond<<attempt, longestBackoff)
	return longest/2 + rand.N(longest/2), nil
}

func isThrottled(err error) bool {
	if strings.HasPrefix(errorCode(err), "SlowDown") { // MinIO has SlowDownRead and SlowDownWrite
		return true
	}
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok {
		return false
	}
	// The answer to HEAD has no body, and so no code.
	request := response.Response.Request
	codeless := request != nil && request.Method == http.MethodHead
	return response.HTTPStatusCode() == http.StatusTooManyRequests || response.HTTPStatusCode() == http.StatusServiceUnavailable && codeless
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// endStalls makes a request fail when no byte of it or of its answer has moved for some time.
func endStalls(timeout time.Duration) func(*http.Transport) {
	return func(t *http.Transport) {
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return stall.Watch(conn, timeout), nil
		}
	}
}
