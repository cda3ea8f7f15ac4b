package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/schema"
)

// snapshot opens a table when it is first read, and takes out of it what later commits did.
type snapshot struct {
	*Lake
	moment *moment
	db     *duck.DB

	mu     sync.Mutex
	tables map[string]*table

	loading      sync.Mutex
	completed    map[string]bool // ids that are known to be those of completed loads
	allCompleted bool            // no other is
}

// Snapshot implements destination.Destination.
func (l *Lake) Snapshot(ctx context.Context, db *duck.DB, pipeline string) (destination.Snapshot, error) {
	m, err := l.steady(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	for _, err := range m.unreadable {
		l.env.Log.Warn("a table is left out", "reason", err)
	}
	return l.snapshotOf(m, db), nil
}

func (l *Lake) snapshotOf(m *moment, db *duck.DB) *snapshot {
	return &snapshot{Lake: l, moment: m, db: db, tables: map[string]*table{}, completed: map[string]bool{}}
}

func (s *snapshot) Head() *destination.Head { return s.moment.Head }

func (s *snapshot) Close() error { return nil }

// later returns the keys that commits after the snapshot have added, or are
// about to. Call it after a listing, so that it covers all that was listed.
func (s *snapshot) later(ctx context.Context, table string) (map[string]bool, error) {
	records, err := s.recordsAfter(ctx, s.moment.record.Seq)
	if err != nil {
		return nil, err
	}
	added := map[string]bool{}
	for _, r := range records {
		if r.commit().Drop || r.Nonce == "" { // only a drop blanks a record
			return nil, overtakenError("it was dropped")
		}
		for _, d := range slices.Concat(r.Bookkeeping...) {
			added[d.Key] = true
		}
		for _, c := range r.Tables {
			for _, m := range c.Moves {
				added[m.To] = true
			}
			if c.Table == table && slices.ContainsFunc(c.Delete, func(key string) bool { return !added[key] }) {
				return nil, overtakenError("table " + table + " was rewritten")
			}
		}
	}
	return added, nil
}

func overtakenError(what string) error {
	return fault.WithHint(fault.Passing(fmt.Errorf("%w: %s while it was being read", destination.ErrConflict, what)), "Run again.")
}

// Revoked implements destination.Revocable.
func (s *snapshot) Revoked(ctx context.Context) error {
	if !s.overtaken(ctx, s.moment.record) {
		return nil
	}
	if _, err := s.later(ctx, ""); errors.Is(err, destination.ErrConflict) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		err := each(ctx, t.files, func(ctx context.Context, _ int, f *dataFile) error {
			_, err := s.store.Stat(ctx, f.key)
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			return overtakenError("table " + t.name + " was rewritten")
		}
	}
	return nil
}

func (s *snapshot) definition(name string) (*schema.Table, error) {
	if schema.IsBookkeeping(name) {
		return schema.Bookkeeping()[name], nil
	}
	if def := s.moment.Tables[name]; def != nil {
		return def, nil
	}
	return nil, fmt.Errorf("there is no table %s", name)
}

func (s *snapshot) table(ctx context.Context, def *schema.Table) (t *table, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.tables[def.Name]; t != nil {
		return t, nil
	}
	if schema.IsBookkeeping(def.Name) {
		t, err = s.bookkeepingTable(ctx, def)
	} else if t, err = s.open(ctx, s.moment, def.Name); err == nil {
		t, err = s.rewind(ctx, t, def)
	}
	if err == nil {
		s.tables[def.Name] = t
	}
	return t, err
}

func (s *snapshot) bookkeepingTable(ctx context.Context, def *schema.Table) (*table, error) {
	dropped := s.moment.Drop.LoadID
	if def.Name == schema.VersionTable {
		dropped = s.moment.record.LastStamp
	}
	entries, _, err := s.entries(ctx, def.Name+"/", "", dropped)
	if err != nil {
		return nil, err
	}
	added, err := s.later(ctx, "")
	t := &table{name: def.Name, fields: plainFields(def)}
	for _, e := range entries {
		if !added[e.Key] {
			t.files = append(t.files, &dataFile{Size: e.Size, Modified: e.Modified.UnixMilli(), key: e.Key})
		}
	}
	return t, err
}

// rewind returns a table as it was at the snapshot.
func (s *snapshot) rewind(ctx context.Context, t *table, def *schema.Table) (*table, error) {
	added, err := s.later(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if t.log == nil {
		t.files = slices.DeleteFunc(t.files, func(f *dataFile) bool { return added[f.key] })
		return t, nil
	}
	last := s.moment.record.txn()
	if s.moment.record.Seq == 0 { // the dataset's id came with the first record
		first, err := s.recordsAfter(ctx, 0)
		if err != nil {
			return nil, err
		}
		for _, r := range first {
			last.App = r.txn().App
		}
	}
	log := t.log
	for log.Version > 0 && log.TxnVersion(last.App) > last.Version+1 {
		if log, err = log.Read(ctx, log.Version-1, delta.WithFiles); err != nil {
			return nil, err
		}
	}
	switch {
	case !log.Exists() || log.TxnVersion(last.App) > last.Version+1: // dlt makes no log for a table without rows
		return &table{name: t.name, fields: plainFields(def)}, nil
	case log != t.log:
		return s.tableOfLog(t.name, log)
	}
	return t, nil
}
