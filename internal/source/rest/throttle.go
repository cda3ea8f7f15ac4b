package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// throttle spaces all requests of a source. It slows down when the server
// objects, and speeds up again while it does not.
type throttle struct {
	floor time.Duration // the gap that rate_limit asks for

	mu        sync.Mutex
	gap       time.Duration // learned from refusals
	next      time.Time     // the earliest start of a request
	slowedAt  time.Time
	successes int64
}

const (
	firstGap   = 20 * time.Millisecond
	longestGap = 2 * time.Second
)

// parseRate gives the gap between requests for "10", "2.5/second" or "100/minute".
func parseRate(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	number, unit, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	count, err := strconv.ParseFloat(number, 64)
	period := map[string]time.Duration{
		"": time.Second, "s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hour": time.Hour,
	}[unit]
	if err != nil || !(count >= 0.001) || period == 0 {
		return 0, errors.New("rate_limit must be a positive number each second, or like 100/minute or 5000/hour")
	}
	return time.Duration(float64(period) / count), nil
}

// wait returns when a request may start.
func (t *throttle) wait(ctx context.Context) error {
	for {
		t.mu.Lock()
		now := time.Now()
		left := t.next.Sub(now)
		if left <= 0 {
			t.next = now.Add(max(t.floor, t.gap))
		}
		t.mu.Unlock()
		if left <= 0 {
			return nil
		}
		if err := sleep(ctx, left); err != nil {
			return err
		}
	}
}

// pause holds back every request, and reports whether that is news.
func (t *throttle) pause(length time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	until := time.Now().Add(length)
	news := until.Sub(t.next) > time.Second
	if until.After(t.next) {
		t.next = until
	}
	return news
}

// refused widens the gap, once for all the requests that were under way together.
func (t *throttle) refused(sent time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sent.After(t.slowedAt) {
		t.gap, t.slowedAt = min(max(2*t.gap, firstGap), longestGap), time.Now()
	}
}

func (t *throttle) accepted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gap -= t.gap / 32
	t.successes++
}

func (t *throttle) progress() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.successes
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}

func seconds(n float64) time.Duration { return time.Duration(min(n, 1e9) * float64(time.Second)) }

// retryAfter reads Retry-After, which is seconds or a date.
func retryAfter(h http.Header) (time.Duration, bool) {
	text := h.Get("Retry-After")
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 {
		return seconds(n), true
	}
	at, err := http.ParseTime(text)
	return max(0, at.Sub(serverTime(h))), err == nil
}

// untilReset reads the headers that say that no requests are left, and until when.
func untilReset(h http.Header) (time.Duration, bool) {
	get := func(name string) string {
		return cmp.Or(h.Get("X-Ratelimit-"+name), h.Get("Ratelimit-"+name), h.Get("X-Rate-Limit-"+name))
	}
	if get("Remaining") != "0" {
		return 0, false
	}
	n, err := strconv.ParseFloat(get("Reset"), 64)
	if err != nil || !(n >= 0) {
		return 0, false
	}
	if n > 1e12 { // milliseconds since 1970
		n /= 1000
	}
	if n > 1e9 { // seconds since 1970
		n -= float64(serverTime(h).Unix())
	}
	return seconds(max(n, 0)), true
}

// serverTime spares waits from a clock that is wrong on either side.
func serverTime(h http.Header) time.Time {
	if at, err := http.ParseTime(h.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}
