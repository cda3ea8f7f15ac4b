package lake

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"silt/internal/delta"
	"silt/internal/destination"
)

// Changes implements destination.History with whole files: those that the commits since added, and those that they removed.
func (s *snapshot) Changes(ctx context.Context, name string, since destination.Version) (changes destination.Changes, err error) {
	records, err := s.records(ctx, since.At.Commit, s.moment.record)
	if err != nil {
		return changes, err
	}
	now, err := s.LogVersion(ctx, name)
	if err != nil {
		return changes, err
	}
	// Each record wrote one version of a Delta table. Any other version is another writer's.
	expected := since.Log
	for _, r := range records {
		if c := r.changeOf(name); c != nil && c.Delta != nil {
			expected.Number++
		}
	}
	if now != expected {
		return destination.NotKnown("another program has written to it"), nil
	}
	changes.Came, changes.Left, err = s.changedRows(ctx, name, records)
	if err == nil && changes.Left != "" {
		_, changes.LeftRoots, err = s.changedRows(ctx, s.moment.Tables.Root(name), records)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return destination.NotKnown("the files that left it are not kept"), nil
	}
	return changes, err
}

// changedRows spells the rows of the files that came into a table, and of those that left it, if any.
func (s *snapshot) changedRows(ctx context.Context, name string, records []*record) (came, left string, err error) {
	def := s.moment.Tables[name]
	t, err := s.table(ctx, def)
	if err != nil {
		return "", "", err
	}
	files := fileChanges{came: map[string]*dataFile{}, left: map[string]*dataFile{}, kept: map[string]string{}}
	for _, r := range records {
		if err := files.add(t, r); err != nil {
			return "", "", err
		}
	}
	spell := func(byKey map[string]*dataFile) (string, error) {
		chosen := &selection{table: t, def: def}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			chosen.files = append(chosen.files, byKey[key])
		}
		err := each(ctx, chosen.files, func(ctx context.Context, _ int, f *dataFile) error {
			if aside, ok := files.kept[f.key]; ok {
				f.key = aside
			}
			object, err := s.store.Stat(ctx, f.key)
			if t.log == nil {
				f.Size, f.Modified = object.Size, object.Modified.UnixMilli()
			}
			return err
		})
		if err != nil {
			return "", err
		}
		return s.selectFrom(ctx, chosen)
	}
	if came, err = spell(files.came); err != nil || len(files.left) == 0 {
		return came, "", err
	}
	left, err = spell(files.left)
	return came, left, err
}

// fileChanges is what some commits did to a table's files, by key. A file that came and left again is in neither.
type fileChanges struct {
	came, left map[string]*dataFile
	kept       map[string]string // where deleted plain files were set aside
}

func (files fileChanges) add(t *table, r *record) error {
	c := r.changeOf(t.name)
	if c == nil {
		return nil
	}
	maps.Copy(files.kept, c.Kept)
	if r.commit().Effects[t.name] == "" { // it only moved rows between files
		return nil
	}
	added, removed, err := c.files(t)
	for _, f := range added {
		files.came[f.key] = f
	}
	for _, f := range removed {
		if files.came[f.key] == nil {
			files.left[f.key] = f
		}
		delete(files.came, f.key)
	}
	return err
}

// files lists what a change adds to a table and what it removes.
func (c *change) files(t *table) (added, removed []*dataFile, err error) {
	for _, m := range c.Moves {
		added = append(added, &dataFile{key: m.To})
	}
	for _, key := range c.Delete {
		removed = append(removed, &dataFile{key: key})
	}
	if c.Delta == nil || t.log == nil {
		return added, removed, nil
	}
	convert := func(logged []delta.File) (files []*dataFile) {
		for _, f := range logged {
			key, keyErr := t.log.Key(f)
			files, err = append(files, &dataFile{File: f, key: key}), errors.Join(err, keyErr)
		}
		return files
	}
	added, removed = convert(c.Delta.Add), convert(c.Delta.Remove)
	return added, removed, err
}
