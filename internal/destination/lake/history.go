package lake

import (
	"context"
	"slices"

	"silt/internal/destination"
	"silt/internal/store"
)

// loadFiles lists the files of the snapshot's loads whose ids are greater than after.
func (s *snapshot) loadFiles(ctx context.Context, after string) ([]store.Object, error) {
	found, err := s.listLoads(ctx, s.moment, after)
	if err != nil {
		return nil, err
	}
	added, err := s.later(ctx, "")
	return slices.DeleteFunc(found, func(o store.Object) bool { return added[o.Key] || loadIDOf(o.Key) > s.moment.LastLoad }), err
}

func (s *snapshot) Loads(ctx context.Context, after string) ([]destination.Load, error) {
	files, err := s.loadFiles(ctx, after)
	if err != nil {
		return nil, err
	}
	return s.readLoads(ctx, files, after == "")
}

func (s *snapshot) CountLoads(ctx context.Context) (int64, error) {
	counted := s.moment.tally
	if !s.remote() {
		return counted.Count, nil
	}
	rest, err := s.loadFiles(ctx, counted.UpTo)
	return counted.Count + int64(len(rest)), err
}

func (s *snapshot) Unfinished(ctx context.Context, ids []string) ([]string, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	isOpen := func() []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return s.completed[id] })
	}
	open := isOpen()
	if len(open) == 0 || s.allCompleted {
		return open, nil
	}
	// One request lists as many loads as a great many would look up.
	const listedPerLookup = 100
	if lookups := int64(len(open) * len(s.moment.Schemas)); lookups*listedPerLookup < s.moment.tally.Count {
		if err := s.lookUp(ctx, open); err != nil {
			return nil, err
		}
		return isOpen(), nil
	}
	files, err := s.loadFiles(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, o := range files {
		s.completed[loadIDOf(o.Key)] = true
	}
	s.allCompleted = true
	return isOpen(), nil
}

// lookUp notes which of the ids have a file in _dlt_loads, under any schema.
func (s *snapshot) lookUp(ctx context.Context, ids []string) error {
	var keys []string
	for _, id := range ids {
		if id <= s.moment.Drop.LoadID || id > s.moment.LastLoad || checkName("load", id) != nil {
			continue
		}
		for name := range s.moment.Schemas {
			keys = append(keys, loadKey(name, id))
		}
	}
	found := make([]bool, len(keys))
	err := each(ctx, keys, func(ctx context.Context, i int, key string) (err error) {
		found[i], err = s.exists(ctx, key)
		return err
	})
	if err != nil {
		return err
	}
	added, err := s.later(ctx, "")
	for i, key := range keys {
		if err == nil && found[i] && !added[key] {
			s.completed[loadIDOf(key)] = true
		}
	}
	return err
}

func (s *snapshot) Commits(ctx context.Context, after int64) ([]destination.Commit, error) {
	records, err := s.records(ctx, after, s.moment.record)
	commits := make([]destination.Commit, len(records))
	for i, r := range records {
		commits[i] = *r.commit()
	}
	return commits, err
}

func (s *snapshot) LogVersion(ctx context.Context, name string) (destination.LogVersion, error) {
	def, err := s.definition(name)
	if err != nil {
		return destination.LogVersion{}, err
	}
	if isDelta, err := s.moment.isDelta(name); !isDelta {
		return destination.LogVersion{}, err
	}
	t, err := s.table(ctx, def)
	if err != nil || t.log == nil {
		return destination.LogVersion{Number: -1}, err
	}
	return destination.LogVersion{Table: t.log.Metadata.ID, Number: t.log.Version}, nil
}
