package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/record"
	"silt/internal/source"
)

// extraction reads a source into the files of one load.
type extraction struct {
	job         *Job
	head        *destination.Head
	start       load.Start
	loadID      string
	schemaName  string
	done        load.Receipt // what the loads that this run finished have read
	inputs      load.Receipt // of a source that tells them apart
	parts       int          // 0 unless other processes take part
	source      source.Source
	closeSource func() error
	model       *normalize.Model
	stage       *stage
	task        env.Task

	mu        sync.Mutex
	resources map[string]*resource
	order     []*resource
	declared  []source.Resource // while reading
	refreshed map[string]bool   // root tables

	// These belong to whoever accepts pieces.
	again     *worker
	patches   []Patch
	marked    map[string]bool
	discarded map[normalize.Cause]*normalize.Tally
}

// Patch is a change that a source makes to its state.
type Patch struct {
	Resource string
	Path     []string
	Value    any
	Put      *source.Put // in place of Value
}

// read takes in some splits. Each is read by a goroutine of its own, any
// worker normalizes its chunks, and the results are accepted in input order.
func (x *extraction) read(ctx context.Context, splits []source.Split) error {
	x.again = x.newWorker()
	if x.job.Limit > 0 {
		return x.readInTurn(ctx, splits)
	}
	workers := x.job.Env.Workers()
	group, ctx := errgroup.WithContext(ctx)
	work, waiting := make(chan *piece, 1), newBacklog(int(x.job.Env.MemoryShare()/4))
	for range workers {
		group.Go(func() error {
			for w := x.newWorker(); ; {
				p, open := <-work
				if !open {
					return nil
				}
				w.process(p)
				waiting.weigh(p, record.Size(p.Batch)+p.out.Bytes())
				close(p.ready)
			}
		})
	}
	var readers sync.WaitGroup
	lanes := make([]*lane, len(splits))
	group.Go(func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer func() { cancel(); readers.Wait(); close(work) }()
		for current, next := 0, 0; current < len(splits); current++ {
			for ; next < len(splits) && (next == current || splits[next].Repeatable && next < current+workers); next++ {
				l, split := &lane{pieces: make(chan *piece, readAhead+workers), backlog: waiting}, splits[next]
				lanes[next] = l
				readers.Go(func() { l.fill(ctx, x, split, work) })
			}
			if err := x.drain(ctx, lanes[current]); err != nil {
				return err
			}
			lanes[current] = nil
		}
		return nil
	})
	err := group.Wait()
	for _, l := range lanes {
		if l != nil {
			for p := range l.pieces {
				p.release()
			}
		}
	}
	return err
}

// readAhead is how many pieces a lane may hold, beside those that workers have, while the backlog has room.
const readAhead = 16

// lane carries one split's pieces, in order.
type lane struct {
	pieces  chan *piece
	err     error // of the source; set before pieces is closed
	backlog *backlog
	held    int // its share of the backlog
}

func (l *lane) fill(ctx context.Context, x *extraction, split source.Split, work chan<- *piece) {
	defer close(l.pieces)
	l.err = x.source.Read(ctx, x, split, sink{x, normalize.NewIDs(), func(p *piece) error {
		if p.lane = l; p.patch == nil {
			if err := l.backlog.admit(ctx, p); err != nil {
				p.release()
				return err
			}
		}
		select {
		case l.pieces <- p:
		case <-ctx.Done():
			p.release()
			return context.Cause(ctx)
		}
		if p.patch == nil {
			work <- p // workers run until every reader has ended
		}
		return context.Cause(ctx)
	}})
}

func (x *extraction) drain(ctx context.Context, l *lane) error {
	l.backlog.turnTo(l)
	for p := range l.pieces {
		if p.patch == nil {
			<-p.ready
		}
		if err := x.accept(p); err != nil {
			return err
		}
		l.backlog.weigh(p, 0)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return l.err
}

// readInTurn counts rows exactly, which a limit needs.
func (x *extraction) readInTurn(ctx context.Context, splits []source.Split) error {
	for _, split := range splits {
		var failure error
		err := x.source.Read(ctx, x, split, sink{x, normalize.NewIDs(), func(p *piece) error {
			failure = cmp.Or(failure, x.accept(p), context.Cause(ctx))
			if failure == nil && p.patch == nil && p.resource.rows >= x.job.Limit {
				return source.ErrEnough
			}
			return failure
		}})
		if err = cmp.Or(failure, err); err != nil && !errors.Is(err, source.ErrEnough) {
			return err
		}
	}
	return nil
}

// accept adds a piece to the load. If its worker guessed wrong, or failed
// while it may have, the piece is done again with all that came before it known.
func (x *extraction) accept(p *piece) error {
	defer p.release()
	if p.patch != nil {
		x.patches = append(x.patches, *p.patch)
		return nil
	}
	r := p.resource
	if p.out == nil || p.err != nil || !x.model.Fits(p.out.Epoch, p.out.Guesses) || !r.sample.covers(p.passed) {
		x.again.process(p)
	}
	err := p.err
	if errors.Is(err, source.ErrEnough) {
		err = nil
	}
	if err == nil && p.window != nil {
		err = p.window.Extend(p.reach)
	}
	if err == nil && r.wanted {
		err = x.keep(p)
	}
	if err != nil {
		return fmt.Errorf("resource %s: %w", r.Name, err)
	}
	r.rows += p.rows
	r.sample.settle(p.passed)
	r.sample.hashes = append(r.sample.hashes, p.sampled...)
	x.task.Add(p.rows, p.Bytes)
	return nil
}

func (x *extraction) keep(p *piece) error {
	if err := x.model.Accept(p.out.Guesses); err != nil {
		return err
	}
	table := p.resource.rules.Table
	x.marked[table] = x.marked[table] || p.out.Marked
	for cause, tally := range p.out.Discarded {
		x.discard(cause, *tally)
	}
	if p.excluded > 0 {
		x.discard(normalize.Cause{Table: table, Reason: "no cursor value (on_cursor_value_missing: exclude)"}, normalize.Tally{Rows: p.excluded})
	}
	return x.stage.add(x.model, p.out.Tables)
}

func (x *extraction) discard(cause normalize.Cause, tally normalize.Tally) {
	if x.discarded[cause] == nil {
		x.discarded[cause] = &normalize.Tally{}
	}
	x.discarded[cause].Rows += tally.Rows
	x.discarded[cause].Values += tally.Values
}
