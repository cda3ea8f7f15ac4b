package pipeline

import (
	"context"
	"testing"
	"testing/synctest"

	"silt/internal/record"
)

func TestLargePiecesAreAdmittedOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		b, current, later := newBacklog(256<<20), &lane{}, &lane{}
		b.turnTo(current)
		offer := func(l *lane, size int) (*piece, chan error) {
			p, done := &piece{lane: l, Batch: record.JSONLines(make([]byte, size), "f", 1)}, make(chan error, 1)
			go func() { done <- b.admit(ctx, p) }()
			synctest.Wait()
			return p, done
		}
		_, small := offer(later, record.BatchBytes)
		_, ahead := offer(later, 20<<20)
		first, alone := offer(current, 20<<20)
		_, next := offer(current, 20<<20)
		if len(small) != 1 || len(ahead) != 0 || len(alone) != 1 || len(next) != 0 {
			t.Fatalf("admitted: small %d, ahead %d, alone %d, next %d", len(small), len(ahead), len(alone), len(next))
		}
		if b.weigh(first, 0); <-next != nil {
			t.Error("the next piece was refused")
		}
		if cancel(); <-ahead == nil {
			t.Error("a piece was admitted past the limit")
		}
	})
}
