// Package stall ends network connections on which a read or a write waits in vain.
//
// A plain time limit cannot do that, since a server is also silent while it works on a long statement.
// So a silent connection is ended only if a Probe, which asks by another way, finds no work behind it.
package stall

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ErrStalled is what reads and writes return once a connection has been ended.
var ErrStalled = errors.New("the connection has stalled")

// Verdict is what a Probe finds.
type Verdict int

// The verdicts.
const (
	Stalled Verdict = iota // the server waits for the client, has lost it, or cannot be reached
	Working
	Unknown // the server is up, but does not tell
)

// unknownFactor is how many times longer a connection may be silent while the verdict is Unknown.
const unknownFactor = 60

// Probe looks after the server's end of a silent connection. Its methods return within a time limit of their own.
type Probe interface {
	Check() Verdict
	// Abandon frees what the server holds for the connection, which it may never see closed.
	Abandon()
}

// Conn is a connection that ends itself when it stalls.
type Conn struct {
	net.Conn
	timeout time.Duration
	opened  time.Time
	probe   atomic.Pointer[Probe]

	waiting    atomic.Int32 // reads and writes under way
	lastActive atomic.Int64 // when one last began or ended, as a duration since opened
	failure    atomic.Pointer[error]
	closed     chan struct{}
	closeOnce  sync.Once
}

// Watch starts watching a connection. Until it has a Probe, any wait of that length is a stall.
func Watch(conn net.Conn, timeout time.Duration) *Conn {
	c := &Conn{Conn: conn, timeout: timeout, opened: time.Now(), closed: make(chan struct{})}
	go c.watch()
	return c
}

// SetProbe says whom to ask when the connection is silent.
func (c *Conn) SetProbe(p Probe) { c.probe.Store(&p) }

// Err returns an ErrStalled if the connection was ended for that, and otherwise nil.
func (c *Conn) Err() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (c *Conn) Read(p []byte) (int, error)  { return c.transfer(c.Conn.Read, p) }
func (c *Conn) Write(p []byte) (int, error) { return c.transfer(c.Conn.Write, p) }

// Close closes the connection and ends the watch.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

func (c *Conn) transfer(move func([]byte) (int, error), p []byte) (int, error) {
	c.lastActive.Store(int64(time.Since(c.opened)))
	c.waiting.Add(1)
	n, err := move(p)
	c.waiting.Add(-1)
	c.lastActive.Store(int64(time.Since(c.opened)))
	if err != nil && c.Err() != nil {
		return n, c.Err()
	}
	return n, err
}

func (c *Conn) watch() {
	for c.sleep(c.timeout/2 - c.silence()) {
		if c.silence() < c.timeout/2 {
			continue
		}
		if c.hasStalled() {
			c.abandon()
			return
		}
	}
}

// hasStalled follows one silence to its end. It takes two checks, because at one the answer may be on its way.
func (c *Conn) hasStalled() bool {
	since := c.lastActive.Load()
	seen := map[Verdict]int{}
	for c.lastActive.Load() == since {
		checked := time.Now()
		verdict := c.check()
		if verdict == Working {
			clear(seen)
		}
		seen[verdict]++
		if seen[Stalled] >= 2 || seen[Unknown] >= 2*unknownFactor {
			return c.lastActive.Load() == since
		}
		if !c.sleep(c.timeout/2 - time.Since(checked)) {
			break
		}
	}
	return false
}

func (c *Conn) check() Verdict {
	if c.waiting.Load() == 0 {
		return Working // the client is busy with something else
	}
	if probe := c.probe.Load(); probe != nil {
		return (*probe).Check()
	}
	return Stalled
}

func (c *Conn) abandon() {
	failure := fmt.Errorf("%w: nothing has moved for %s", ErrStalled, c.silence().Round(time.Second))
	c.failure.Store(&failure)
	if probe := c.probe.Load(); probe != nil {
		(*probe).Abandon()
	}
	_ = c.Close()
}

func (c *Conn) silence() time.Duration {
	return time.Since(c.opened) - time.Duration(c.lastActive.Load())
}

// sleep reports whether the connection is still open afterwards.
func (c *Conn) sleep(d time.Duration) bool {
	select {
	case <-c.closed:
		return false
	case <-time.After(d):
		return true
	}
}
