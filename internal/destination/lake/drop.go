package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/store"
)

// Drop implements destination.Destination. The numbers of records and of Delta versions
// go on, so that no later commit has a name which a late request of an earlier one could hit.
func (l *Lake) Drop(ctx context.Context) error {
	s := l.newStaging("", "")
	defer s.close(ctx)
	var last *record
	err := l.publish(ctx, s, "", func(m *moment) (*record, error) {
		if m.record.Seq == 0 && len(m.Schemas) == 0 {
			return nil, nil
		}
		r := m.next()
		r.Commit, r.Unreported = &destination.Commit{Number: r.Seq, Drop: true}, nil
		r.LastStamp = m.newestStamp()
		for _, name := range m.Tables.Names() {
			if m.Tables[name].IsExternal() {
				continue
			}
			c, err := l.dropTable(ctx, m, name)
			if err != nil {
				return nil, err
			}
			r.Tables = append(r.Tables, c)
		}
		for _, prefix := range []string{loadsDir, versionDir, stateDir, StagingDir, removedDir} {
			objects, err := l.store.List(ctx, store.Query{Prefix: prefix, KeysOnly: true})
			if err != nil {
				return nil, err
			}
			r.Obsolete = append(r.Obsolete, keysOf(objects)...)
		}
		last = r
		return r, nil
	})
	if err != nil || last == nil {
		return err
	}
	return l.blank(ctx, last)
}

// blank empties the records before a drop, which hold cursors and values. Their names stay taken.
func (l *Lake) blank(ctx context.Context, drop *record) error {
	objects, err := l.store.List(ctx, store.Query{Prefix: commitsDir + "9", After: recordKey(drop.Seq, "~")})
	if err != nil {
		return err
	}
	empty := fmt.Sprintf(`{"format": %d}`, recordFormat)
	return each(ctx, objects, func(ctx context.Context, _ int, o store.Object) error {
		if o.Size <= int64(len(empty)) {
			return nil
		}
		return l.store.Put(ctx, o.Key, strings.NewReader(empty))
	})
}

// dropTable returns the change that drops a table. It deletes only files whose names are never used again.
func (l *Lake) dropTable(ctx context.Context, m *moment, name string) (*change, error) {
	t, err := l.open(ctx, m, name)
	if isDelta, _ := m.isDelta(name); err != nil && isDelta && !fault.IsPassing(err) && ctx.Err() == nil {
		return nil, fault.WithHint(err, "A drop must add to the table's log. Delete the folder %s yourself, and run this again.", l.store.URL(name))
	}
	if err != nil {
		return nil, err
	}
	c := &change{Table: name, effect: destination.Dropped}
	var garbage []store.Object
	var live []string
	for _, f := range t.files {
		live = append(live, f.key)
	}
	switch {
	case t.log == nil:
		c.Delete = live
		garbage, err = l.expiredCopies(ctx, name, 0)
	case t.log.Exists():
		// Earlier versions hold the least and greatest values of each file.
		history, historyErr := t.log.History(ctx)
		if historyErr != nil {
			return nil, historyErr
		}
		c.Delta, c.log, c.obsolete = &delta.Change{Mode: delta.Drop}, t.log, append(live, history...)
		garbage, err = t.log.Garbage(ctx, 0)
	}
	c.obsolete = slices.Concat(c.obsolete, keysOf(garbage))
	return c, err
}
