package pipeline

import (
	"context"
	"sync"

	"silt/internal/record"
)

// expansion is how much more memory than input a large record may take: two bytes of a list become a row with its ids.
const expansion = 64

// backlog bounds the memory of the pieces that have been read and not yet accepted.
type backlog struct {
	limit int

	mu      sync.Mutex
	changed *sync.Cond
	held    int
	current *lane // whose pieces are being accepted
}

func newBacklog(limit int) *backlog {
	b := &backlog{limit: limit}
	b.changed = sync.NewCond(&b.mu)
	return b
}

// admit waits until there is room for a piece. The current lane may always have one, of any size, so that the load goes on.
func (b *backlog) admit(ctx context.Context, p *piece) error {
	size := record.Size(p.Batch)
	weight := 2*size + expansion*max(size-record.LargeBatch, 0)
	defer context.AfterFunc(ctx, func() { b.change(func() {}) })()
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.held+weight > b.limit && (p.lane != b.current || p.lane.held > 0) && ctx.Err() == nil {
		b.changed.Wait()
	}
	b.set(p, weight)
	return context.Cause(ctx)
}

// weigh corrects what a piece counts for.
func (b *backlog) weigh(p *piece, weight int) { b.change(func() { b.set(p, weight) }) }

// turnTo makes a lane the current one.
func (b *backlog) turnTo(l *lane) { b.change(func() { b.current = l }) }

func (b *backlog) set(p *piece, weight int) {
	b.held += weight - p.weight
	p.lane.held += weight - p.weight
	p.weight = weight
}

func (b *backlog) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	b.changed.Broadcast()
}
