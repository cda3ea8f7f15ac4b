package rest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"silt/internal/record"
	"silt/internal/source"
)

// Listings may run this far ahead of the one whose rows are being handed over.
const (
	aheadListings = 4096
	aheadBytes    = 32 << 20
)

// stage reads one resource: several parents at a time, with the rows handed
// over in the order of the parents.
type stage struct {
	*resource
	run      source.Run
	emit     func(source.Chunk) error // nil if the rows are only for the children
	accepts  func(scope string) bool  // this split's share of the parents
	parents  chan parentRow
	children []*stage

	finished  atomic.Bool // nothing more is wanted of it
	forwarded int64

	mu       sync.Mutex
	changed  sync.Cond
	buffered int  // bytes in all jobs' queues
	head     *job // the one being handed over
}

// job is one parent's listing.
type job struct {
	parent parentRow
	queue  []delivery
	done   bool
}

// delivery is a page, ready to be handed over.
type delivery struct {
	batches []*pageBatch
	parents [][]parentRow // for each child stage
	weight  int
}

// start runs the stage and those below it.
func (s *stage) start(ctx context.Context, group *errgroup.Group) {
	s.changed.L = &s.mu
	for _, child := range s.children {
		child.start(ctx, group)
	}
	group.Go(func() error {
		err := s.work(ctx)
		if err != nil && !errors.Is(err, source.ErrEnough) {
			return fmt.Errorf("resource %s: %w", s.name, err)
		}
		s.finished.Store(true)
		for _, child := range s.children {
			close(child.parents)
		}
		for { // so that the stage above is never blocked
			if _, open, err := receive(ctx, s.parents); !open {
				return err
			}
		}
	})
}

func (s *stage) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { s.update(func() {}) })()
	ahead := aheadListings
	if s.run.Limit() > 0 {
		ahead = 0
	}
	ordered, waiting := make(chan *job, ahead), make(chan *job)
	group.Go(func() error {
		defer close(ordered)
		defer close(waiting)
		for {
			parent, open, err := receive(ctx, s.parents)
			if !open {
				return err
			}
			if j := (&job{parent: parent}); s.accepts(parent.scope) {
				if err := errors.Join(send(ctx, ordered, j), send(ctx, waiting, j)); err != nil {
					return err
				}
			}
		}
	})
	for range s.concurrency {
		group.Go(func() error {
			for j := range waiting {
				if err := s.read(ctx, j); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		for j := range ordered {
			if err := s.handOver(ctx, j); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (s *stage) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// await waits until ready, and then makes a change under the same lock.
func (s *stage) await(ctx context.Context, ready func() bool, change func()) error {
	s.update(func() {
		for !ready() && ctx.Err() == nil {
			s.changed.Wait()
		}
		if ctx.Err() == nil {
			change()
		}
	})
	return context.Cause(ctx)
}

// read fills a job's queue. The head job may always add a page, so the stage cannot stall.
func (s *stage) read(ctx context.Context, j *job) (err error) {
	var bounds source.Range
	if s.cursor != nil {
		if bounds, err = s.run.Cursor(s.name, j.parent.scope); err != nil {
			return err
		}
	}
	if bounds != nil {
		if err := s.addBounds(j.parent.values, bounds); err != nil {
			return err
		}
	}
	room := func() bool { return s.buffered < aheadBytes && s.run.Limit() == 0 || s.head == j && len(j.queue) == 0 }
	rows := int64(1)
	err = s.list(ctx, j.parent.values, func(origin string, pg *page) (bool, error) {
		d := delivery{weight: pg.weight()}
		for part := range slices.Chunk(pg.rows, batchRows) {
			d.batches = append(d.batches, &pageBatch{origin, pg.document, part, rows, j.parent.inherited})
			rows += int64(len(part))
		}
		passed, err := s.inspect(&d, bounds)
		if err != nil {
			return false, fmt.Errorf("%s: %w", origin, err)
		}
		s.update(func() { j.queue, s.buffered = append(j.queue, d), s.buffered+d.weight })
		return !passed, s.await(ctx, room, func() {})
	})
	if err == nil {
		s.update(func() { j.done = true })
	}
	return err
}

// inspect looks at the rows as the pipeline will see them, to find the parents
// for other stages and whether the cursor's range has been left behind.
func (s *stage) inspect(d *delivery, bounds source.Range) (passed bool, err error) {
	ordered := bounds != nil && s.cursor.RowOrder != ""
	if len(s.children) == 0 && !ordered {
		return false, nil
	}
	d.parents = make([][]parentRow, len(s.children))
	var visitor record.Visitor = record.VisitFunc(func(row *record.Row) error {
		passed = passed || ordered && bounds.Passed(row)
		if bounds != nil && !bounds.Admits(row) {
			return nil
		}
		for i, child := range s.children {
			parent, err := child.takeFromParent(row)
			if d.parents[i] = append(d.parents[i], parent); err != nil {
				return err
			}
		}
		return nil
	})
	if s.run.Selected(s.name) {
		visitor = skipBad{visitor}
	}
	for _, batch := range d.batches {
		if err := s.steps.Wrap(batch).Decode(new(record.Row), visitor); err != nil {
			return false, err
		}
	}
	return passed, nil
}

// skipBad leaves bad rows for the pipeline to report.
type skipBad struct{ record.Visitor }

func (skipBad) Bad(*record.BadRow) error { return nil }

func (s *stage) handOver(ctx context.Context, j *job) error {
	s.update(func() { s.head = j })
	for {
		var next *delivery
		err := s.await(ctx, func() bool { return j.done || len(j.queue) > 0 }, func() {
			if len(j.queue) > 0 {
				d := j.queue[0]
				next = &d
			}
		})
		if next == nil {
			return err
		}
		if err := s.deliver(ctx, j, next); err != nil {
			return err
		}
		s.update(func() { j.queue[0], j.queue, s.buffered = delivery{}, j.queue[1:], s.buffered-next.weight })
	}
}

// deliver returns ErrEnough once a limit leaves nothing more to read.
func (s *stage) deliver(ctx context.Context, j *job, d *delivery) (err error) {
	for _, batch := range d.batches {
		if s.emit == nil || err != nil {
			break
		}
		chunk := source.Chunk{Resource: s.name, Batch: batch}
		if s.cursor != nil {
			chunk.Scope = j.parent.scope
		}
		err = s.emit(chunk)
	}
	if err != nil && !errors.Is(err, source.ErrEnough) {
		return err
	}
	for n := 0; len(d.parents) > 0 && n < len(d.parents[0]); n++ {
		if s.forwarded++; s.run.Selected(s.name) && s.run.Limit() > 0 && s.forwarded > s.run.Limit() {
			break // this parent is not loaded, so neither are its children
		}
		for i, child := range s.children {
			if err := send(ctx, child.parents, d.parents[i][n]); err != nil {
				return err
			}
		}
	}
	if !s.run.Selected(s.name) && !slices.ContainsFunc(s.children, func(c *stage) bool { return !c.finished.Load() }) {
		return source.ErrEnough
	}
	return err
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, open bool, err error) {
	select {
	case value, open = <-from:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return value, open, err
}
