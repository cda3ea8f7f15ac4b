package lake

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"

	"silt/internal/delta"
	"silt/internal/fault"
)

// finish applies a published record and closes it, as `as` or as void. Every
// step can be repeated, also by several processes at once.
func (l *Lake) finish(ctx context.Context, r *record, as outcome) (outcome, error) {
	result, err := l.applyAll(ctx, r, as)
	if err == nil {
		return result, nil
	}
	// If another finisher was quicker, later commits may have deleted what this one needed.
	switch closed, _ := l.outcomeOf(ctx, r.Seq); {
	case closed == recovered && as == done:
		return done, l.close(ctx, r.Seq, done)
	case closed != unfinished:
		return closed, nil
	}
	return result, err
}

func (l *Lake) applyAll(ctx context.Context, r *record, as outcome) (outcome, error) {
	var swaps, others []*change
	for _, c := range r.Tables {
		if c.Delta != nil && len(c.Delta.Remove) > 0 {
			swaps = append(swaps, c)
		} else {
			others = append(others, c)
		}
	}
	if held, err := l.applySwaps(ctx, r, swaps); err != nil {
		return unfinished, err
	} else if !held {
		return void, l.close(ctx, r.Seq, void)
	}
	if err := each(ctx, others, func(ctx context.Context, _ int, c *change) error { return l.apply(ctx, r, c) }); err != nil {
		return unfinished, err
	}
	if err := l.writeBookkeeping(ctx, r); err != nil {
		return unfinished, err
	}
	if err := l.store.Delete(ctx, r.Obsolete...); err != nil {
		// In format 1, these deletes are what drops the states.
		if r.Format == 1 && r.Load == nil {
			return unfinished, err
		}
		l.env.Log.Warn("files that are no longer needed were left behind", "error", err)
	}
	return as, l.close(ctx, r.Seq, as)
}

// writeBookkeeping writes a record's groups of files in turn. The last is the one for _dlt_loads.
func (l *Lake) writeBookkeeping(ctx context.Context, r *record) error {
	write := func(groups [][]document) error {
		for _, group := range groups {
			err := each(ctx, group, func(ctx context.Context, _ int, d document) error {
				return l.store.Put(ctx, d.Key, bytes.NewReader(d.Content))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	last := max(len(r.Bookkeeping)-1, 0)
	if err := write(r.Bookkeeping[:last]); err != nil {
		return err
	}
	return l.markLoads(r, func() error { return write(r.Bookkeeping[last:]) })
}

// applySwaps commits the changes that depend on files still being in their
// tables, which another program may have removed. They go one at a time, so
// that all finishers stop at the same one and undo the same others.
func (l *Lake) applySwaps(ctx context.Context, r *record, swaps []*change) (held bool, err error) {
	repeated := false
	for i, c := range swaps {
		wrote, err := l.commitDelta(ctx, c, *c.Delta, r.txn())
		if errors.Is(err, delta.ErrConflict) {
			l.env.Log.Warn("undoing a commit", "reason", err)
			return false, l.undo(ctx, r, swaps[:i])
		}
		if err != nil {
			return false, err
		}
		repeated = repeated || !wrote
	}
	if !repeated {
		return true, nil
	}
	undone, err := l.closedAs(ctx, r.Seq, void) // then the tables only seemed to have it
	return !undone, err
}

func (l *Lake) undo(ctx context.Context, r *record, applied []*change) error {
	txn := r.txn()
	txn.Version++
	for _, c := range applied {
		reverse := *c.Delta
		reverse.Add, reverse.Remove, c.log = reverse.Remove, reverse.Add, nil
		if _, err := l.commitDelta(ctx, c, reverse, txn); err != nil {
			return l.stuck(r, err)
		}
	}
	return nil
}

func (l *Lake) stuck(r *record, err error) error {
	if !errors.Is(err, delta.ErrConflict) {
		return err
	}
	return fault.WithHint(err, "Restore the table to its version before that change. Or give this load up, which may leave some of it in other tables: create the empty file %s.",
		l.store.URL(recordKey(r.Seq, string(void))))
}

func (l *Lake) apply(ctx context.Context, r *record, c *change) error {
	if c.Delta != nil {
		if _, err := l.commitDelta(ctx, c, *c.Delta, r.txn()); err != nil || c.Delta.Mode != delta.Drop {
			return l.stuck(r, err)
		}
		// The versions before a drop are deleted next, so readers need a checkpoint to start from.
		log, err := l.deltaTable(c.Table).Read(ctx, delta.Latest, delta.Header)
		if err != nil {
			return err
		}
		return log.Checkpoint(ctx, log.Version)
	}
	if err := each(ctx, c.Moves, func(ctx context.Context, _ int, m move) error { return l.move(ctx, r, m) }); err != nil {
		return err
	}
	if len(c.Delete) == 0 {
		return nil
	}
	// A drop of format 1 deletes log files, whose names come back if the table is made again.
	if r.Format == 1 {
		if closed, err := l.isClosed(ctx, r.Seq); closed || err != nil {
			return err
		}
	}
	// From a staged copy that was left behind, a slow finisher of an earlier record could bring a file back.
	staged := make([]string, len(c.Delete))
	for i, key := range c.Delete {
		staged[i] = stagingKey(key)
	}
	if err := l.store.Delete(ctx, staged...); err != nil {
		return err
	}
	return l.store.Delete(ctx, c.Delete...)
}

func (l *Lake) move(ctx context.Context, r *record, m move) error {
	err := l.store.Copy(ctx, m.To, l.store.URL(m.From))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if moved, err := l.exists(ctx, m.To); moved || err != nil {
		return err
	}
	if closed, err := l.isClosed(ctx, r.Seq); closed || err != nil {
		return err
	}
	return fault.WithHint(err, "A staged file of a published load was deleted. Restore it, or give the load up: create the empty file %s.",
		l.store.URL(recordKey(r.Seq, string(void))))
}

func (l *Lake) isClosed(ctx context.Context, seq int64) (bool, error) {
	newest, err := l.newestRecord(ctx)
	return newest.seq != seq || newest.outcome != unfinished, err
}

func (l *Lake) commitDelta(ctx context.Context, c *change, intent delta.Change, txn delta.Txn) (wrote bool, err error) {
	log := c.log
	if log == nil {
		if log, err = l.deltaTable(c.Table).Read(ctx, delta.Latest, intent.Mode.Detail()); err != nil {
			return false, err
		}
	}
	version, err := log.Commit(ctx, intent, txn)
	if err == nil && log.CheckpointDue(version) {
		if err := log.Checkpoint(ctx, version); err != nil { // readers manage without
			l.env.Log.Warn("no checkpoint was written", "error", err)
		}
	}
	return version >= 0, err
}

// close writes a record's marker. The owner reports what the marker says, so
// after an error it looks whether only the reply was lost.
func (l *Lake) close(ctx context.Context, seq int64, as outcome) error {
	err := l.store.Put(ctx, recordKey(seq, string(as)), strings.NewReader(""))
	if err != nil {
		if written, _ := l.closedAs(ctx, seq, as); written {
			return nil
		}
	}
	return err
}
