package lake

import (
	"context"
	"os"
	"slices"
	"time"
)

// This file counts a dataset's loads without listing them all. dlt adds files
// to _dlt_loads and writes no record, so the count is how silt notices it.
//
// In a folder, the owner of a commit sets the time of _dlt_loads to a value
// that the record names. While the folder has that time, no file has come or gone.
// In a bucket, the newest loads are listed, and the record counts the older ones.

const (
	// listedLoads is how many loads a bucket lists at least. A load of dlt's that
	// finishes after so many later ones is found by the next optimize.
	listedLoads  = 500
	recountEvery = 256 // commits; so one request lists all loads that are not counted
)

// tally counts the completed loads whose ids are not greater than UpTo.
type tally struct {
	UpTo  string `json:"up_to,omitempty"`
	Count int64  `json:"count,omitempty"`
}

// tallyAfter is the tally that holds once a record is finished.
func (l *Lake) tallyAfter(r *record) tally {
	t, commit := r.Tally, r.commit()
	switch {
	case commit.Drop:
		return tally{UpTo: r.LastLoad}
	case commit.Load != nil && (commit.Load.ID <= t.UpTo || !l.remote()):
		return tally{max(t.UpTo, commit.Load.ID), t.Count + 1}
	}
	return t
}

// surveyLoads brings a moment's last load and tally up to date with what dlt may have loaded.
func (l *Lake) surveyLoads(ctx context.Context, m *moment) error {
	m.tally = l.tallyAfter(m.record)
	after := m.LastLoad
	if !l.remote() {
		m.loadsChanged = l.loadsChanged()
		if m.record.LoadsTime != 0 && m.loadsChanged.Equal(time.Unix(m.record.LoadsTime, 0)) {
			return nil
		}
		after = ""
	}
	found, err := l.listLoads(ctx, m, after)
	for _, o := range found {
		m.LastLoad = max(m.LastLoad, loadIDOf(o.Key))
	}
	if m.uncounted = len(found); !l.remote() {
		m.tally = tally{m.LastLoad, int64(len(found))}
	}
	return err
}

func (l *Lake) loadsChanged() time.Time {
	info, err := os.Stat(l.store.URL(loadsDir))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// giveTally completes the record that follows a moment.
func (l *Lake) giveTally(ctx context.Context, m *moment, r *record) (err error) {
	// On disk too, the loads are counted anew now and then, in case a mark has hidden one.
	if !l.remote() && r.Seq%(16*recountEvery) != 0 {
		r.counted = &m.loadsChanged
		// No file system gives a folder this time by itself: it is past, and every one can store it.
		r.LoadsTime = time.Now().Add(-time.Minute).Unix() &^ 1
	}
	r.Tally = m.tally
	due := r.Seq%recountEvery == 0 || m.uncounted > recountEvery || m.record.Format == 1
	if l.remote() && due {
		r.Tally, _, err = l.recount(ctx, m, m.tally)
	}
	return err
}

// recount moves a tally on, as far as leaves listedLoads to be listed. It also returns the number of all loads.
func (l *Lake) recount(ctx context.Context, m *moment, from tally) (next tally, total int64, err error) {
	found, err := l.listLoads(ctx, m, from.UpTo)
	if err != nil {
		return from, 0, err
	}
	ids := make([]string, len(found))
	for i, o := range found {
		ids[i] = loadIDOf(o.Key)
	}
	slices.Sort(ids)
	next = from
	for _, id := range ids {
		if len(ids) > listedLoads && id <= ids[len(ids)-listedLoads-1] {
			next = tally{id, next.Count + 1}
		}
	}
	return next, from.Count + int64(len(ids)), nil
}

// audit counts every load, and commits the right tally if the dataset's is wrong.
func (l *Lake) audit(ctx context.Context) error {
	s := l.newStaging("", "")
	defer s.close(ctx)
	return l.publish(ctx, s, "", func(m *moment) (*record, error) {
		_, believed, err := l.recount(ctx, m, m.tally)
		if err != nil {
			return nil, err
		}
		right, total, err := l.recount(ctx, m, tally{})
		if err != nil || total == believed {
			return nil, err
		}
		if m.tally = right; !l.remote() {
			m.tally, m.loadsChanged = tally{}, time.Time{} // an unmarked folder is counted by its next reader
		}
		return m.next(), nil
	})
}

// markLoads runs addLoad, and then gives _dlt_loads the time that the record names. That would
// hide a file which dlt adds meanwhile, so the mark stays only if all this was quick.
// Without the mark, readers list the folder.
func (l *Lake) markLoads(r *record, addLoad func() error) error {
	const quick = 100 * time.Millisecond
	started := time.Now()
	tallyHolds := r.counted != nil && l.loadsChanged().Equal(*r.counted)
	if err := addLoad(); err != nil || !tallyHolds {
		return err
	}
	dir := l.store.URL(loadsDir)
	if os.Chtimes(dir, time.Time{}, time.Unix(r.LoadsTime, 0)) == nil && time.Since(started) > quick {
		_ = os.Chtimes(dir, time.Time{}, time.Now())
	}
	return nil
}
