package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"silt/internal/fault"
	"silt/internal/store"
)

const (
	commitsDir = "_dlt_commits/"
	// Records are numbered down from here, so that the newest is listed first.
	lastNumber   = 999_999_999_999
	numberDigits = 12
	// A local listing reads the whole folder. There this file names a recent record to count up from.
	recentKey   = commitsDir + "recent"
	recentEvery = 32
)

func recordKey(seq int64, extension string) string {
	return fmt.Sprintf("%s%0*d%s", commitsDir, numberDigits, lastNumber-seq, extension)
}

// listed is a record as a listing shows it.
type listed struct {
	store.Object
	seq     int64
	outcome outcome
}

// newestRecord returns the newest record, or one numbered 0.
func (l *Lake) newestRecord(ctx context.Context) (listed, error) {
	if !l.remote() {
		if newest, found, err := l.countUp(ctx); found || err != nil {
			return newest, err
		}
	}
	const filesPerRecord = 4
	objects, err := l.store.List(ctx, store.Query{Prefix: commitsDir + "9", Limit: filesPerRecord})
	newest := listed{outcome: done}
	for _, o := range objects {
		number, isRecord := strings.CutSuffix(strings.TrimPrefix(o.Key, commitsDir), ".json")
		if n, err := strconv.ParseInt(number, 10, 64); isRecord && err == nil {
			newest = listed{Object: o, seq: lastNumber - n}
			break
		}
	}
	for _, marker := range outcomes {
		if newest.outcome == unfinished && slices.Contains(keysOf(objects), recordKey(newest.seq, string(marker))) {
			newest.outcome = marker
		}
	}
	l.recent.Store(newest.seq)
	return newest, err
}

// countUp finds the newest record from an earlier one. The numbers of the records that exist have no gaps.
func (l *Lake) countUp(ctx context.Context) (newest listed, found bool, err error) {
	seq := l.recent.Load()
	if seq == 0 {
		text, _ := store.Read(ctx, l.store, recentKey) // without it, the caller lists the folder
		seq, _ = strconv.ParseInt(string(text), 10, 64)
	}
	for ; seq > 0; seq++ {
		object, err := l.store.Stat(ctx, recordKey(seq, ".json"))
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return newest, false, err
		}
		newest, found = listed{Object: object, seq: seq}, true
	}
	if !found {
		return newest, false, nil
	}
	l.recent.Store(newest.seq)
	newest.outcome, err = l.outcomeOf(ctx, newest.seq)
	return newest, true, err
}

// noteRecent keeps the count that countUp starts from short.
func (l *Lake) noteRecent(ctx context.Context, seq int64) {
	if seq%recentEvery == 0 && !l.remote() {
		_ = l.store.Put(ctx, recentKey, strings.NewReader(strconv.FormatInt(seq, 10)))
	}
}

func (l *Lake) outcomeOf(ctx context.Context, seq int64) (outcome, error) {
	for _, marker := range outcomes {
		if closed, err := l.closedAs(ctx, seq, marker); err != nil {
			return unfinished, err
		} else if closed {
			return marker, nil
		}
	}
	return unfinished, nil
}

func (l *Lake) readRecord(ctx context.Context, at listed) (*record, error) {
	content, err := l.readImmutable(ctx, at.Object)
	if err != nil {
		return nil, err
	}
	r := &record{Seq: at.seq, outcome: at.outcome}
	if err := json.Unmarshal(content, r); err != nil {
		return nil, fmt.Errorf("commit record %s: %w", l.store.URL(at.Key), err)
	}
	if r.Format < 1 || r.Format > recordFormat {
		err := fmt.Errorf("commit record %s has format %d", l.store.URL(at.Key), r.Format)
		return nil, fault.WithHint(err, "Use the version of silt that wrote it.")
	}
	return r, nil
}

// settle returns the newest record, after finishing it if need be. Without
// records it returns an empty one, numbered 0.
func (l *Lake) settle(ctx context.Context) (*record, error) {
	newest, err := l.newestRecord(ctx)
	if err != nil || newest.seq == 0 {
		return &record{outcome: done}, err
	}
	r, err := l.readRecord(ctx, newest)
	if err == nil && r.Nonce == "" { // a drop has followed it since it was listed, and blanked it
		if !l.overtaken(ctx, r) {
			return nil, fmt.Errorf("commit record %s is empty", l.store.URL(newest.Key))
		}
		return l.settle(ctx)
	}
	if err != nil || r.outcome != unfinished {
		return r, err
	}
	l.env.Log.Debug("finishing a published commit", "record", l.store.URL(newest.Key))
	if r.outcome, err = l.finish(ctx, r, recovered); err != nil {
		return nil, fmt.Errorf("finish commit %s: %w", l.store.URL(newest.Key), err)
	}
	return r, nil
}

// records returns, oldest first, those that are still kept of the records after a number and up to last.
func (l *Lake) records(ctx context.Context, after int64, last *record) ([]*record, error) {
	if after >= last.Seq {
		return nil, nil
	}
	found := []*record{last}
	// They are read backwards, a few at a time, since the old ones may be gone.
	for seq := last.Seq - 1; seq > after; seq -= requestsAtOnce {
		batch := make([]*record, min(requestsAtOnce, seq-after))
		err := each(ctx, batch, func(ctx context.Context, i int, _ *record) (err error) {
			batch[i], err = l.recordAt(ctx, seq-int64(i))
			return err
		})
		if err != nil {
			return nil, err
		}
		if gone := slices.Index(batch, nil); gone >= 0 {
			found = append(found, batch[:gone]...)
			break
		}
		found = append(found, batch...)
	}
	slices.Reverse(found)
	return found, nil
}

// recordAt returns the record with a number, or nil if there is none.
func (l *Lake) recordAt(ctx context.Context, seq int64) (*record, error) {
	at := listed{seq: seq}
	var r *record
	var err error
	if at.Object, err = l.store.Stat(ctx, recordKey(seq, ".json")); err == nil {
		at.outcome, err = l.outcomeOf(ctx, seq)
	}
	if err == nil {
		r, err = l.readRecord(ctx, at)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return r, err
}

// recordsAfter returns the records newer than seq, oldest first. The last may be unfinished.
func (l *Lake) recordsAfter(ctx context.Context, seq int64) ([]*record, error) {
	newest, err := l.newestRecord(ctx)
	if err != nil || newest.seq <= seq {
		return nil, err
	}
	last, err := l.readRecord(ctx, newest)
	if err != nil {
		return nil, err
	}
	return l.records(ctx, seq, last)
}

func (l *Lake) closedAs(ctx context.Context, seq int64, o outcome) (bool, error) {
	return l.exists(ctx, recordKey(seq, string(o)))
}

func (l *Lake) exists(ctx context.Context, key string) (bool, error) {
	_, err := l.store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
