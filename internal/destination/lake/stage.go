package lake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
)

// staging puts a commit's data files in the store, where no reader sees them yet.
type staging struct {
	*Lake
	engine
	schema, loadID string
	began          time.Time

	mu       sync.Mutex
	families map[string]*stagedFamily // by root, kept from one try to the next
	uploaded map[string]bool          // keys to delete unless they are published
}

type stagedFamily struct {
	basis string // what its files were made from
	edits []*edit
}

// edit is the files that a table gains and loses.
type edit struct {
	outputs []output
	gone    []*dataFile

	added []delta.File // the outputs, once they are uploaded
	moves []move
}

func (l *Lake) newStaging(schemaName, loadID string) *staging {
	return &staging{
		Lake: l, settings: l.env, schema: schemaName, loadID: loadID, began: time.Now(),
		families: map[string]*stagedFamily{}, uploaded: map[string]bool{},
	}
}

// release hands the files of the last try over to a published record.
func (s *staging) release() {
	for root, family := range s.families {
		for _, e := range family.edits {
			for _, o := range e.outputs {
				delete(s.uploaded, o.key)
			}
		}
		delete(s.families, root)
	}
}

// close deletes what was not published. What it misses, Optimize finds.
func (s *staging) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := s.store.Delete(ctx, slices.Collect(maps.Keys(s.uploaded))...); err != nil {
		s.env.Log.Debug("unpublished files were left behind", "error", err)
	}
	s.stop()
}

func (s *staging) stage(ctx context.Context, m *moment, families []*load.Family) ([]*change, error) {
	changes := make([][]*change, len(families))
	err := each(ctx, families, func(ctx context.Context, i int, family *load.Family) (err error) {
		changes[i], err = s.stageFamily(ctx, m, family)
		return err
	})
	return slices.Concat(changes...), err
}

var modes = map[load.Disposition]delta.Mode{
	load.Append: delta.Append, load.Replace: delta.Replace,
	load.DeleteInsert: delta.Merge, load.Upsert: delta.Merge, load.SCD2: delta.Merge, load.Delete: delta.Merge,
}

func (s *staging) stageFamily(ctx context.Context, m *moment, family *load.Family) ([]*change, error) {
	mode := modes[family.Write.Disposition]
	if family.Fresh {
		mode = delta.Recreate
	}
	tables, changes := make([]*table, len(family.Tables)), make([]*change, len(family.Tables))
	err := each(ctx, family.Tables, func(ctx context.Context, i int, t *load.Table) (err error) {
		switch {
		case t.Def == nil:
			changes[i], err = s.dropTable(ctx, m, t.Name())
		case mode != delta.Append || len(t.Files) > 0 || t.Stored == nil || len(t.Def.Columns) > len(t.Stored.Columns):
			tables[i], err = s.openForWriting(ctx, m, t, mode)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	from := basis(tables, mode)
	if mode == delta.Merge { // a rival's files appear before its schema, and a merge reads them by both
		from += duck.List(family.Tables, func(t *load.Table) string { return string(schema.SortedJSON(t.Stored)) })
	}
	edits, err := s.editsOf(ctx, family.Root().Name(), from, tables, func() ([]*edit, error) {
		if family.Write.Disposition.Merges() {
			return s.merge(ctx, family, tables)
		}
		return s.insert(ctx, family, tables)
	})
	if err != nil {
		return nil, err
	}
	for i, t := range tables {
		if t == nil {
			continue
		}
		c, err := t.change(mode, edits[i])
		if err == nil && c != nil && family.Tracked && mode == delta.Merge {
			err = s.setAside(ctx, c)
		}
		if err != nil {
			return nil, err
		}
		if changes[i] = c; c != nil {
			c.effect = destination.EffectOf(family, family.Tables[i], len(edits[i].outputs) > 0, len(edits[i].gone) > 0)
		}
	}
	return slices.DeleteFunc(changes, func(c *change) bool { return c == nil }), nil
}

// editsOf makes and uploads a family's files, unless an earlier try did so from the same basis.
func (s *staging) editsOf(ctx context.Context, root, basis string, tables []*table, produce func() ([]*edit, error)) ([]*edit, error) {
	s.mu.Lock()
	staged := s.families[root]
	delete(s.families, root)
	s.mu.Unlock()
	if staged == nil || staged.basis != basis {
		edits, err := produce()
		if err == nil {
			err = each(ctx, edits, func(ctx context.Context, i int, e *edit) error { return s.upload(ctx, tables[i], e) })
		}
		if err != nil {
			return nil, err
		}
		staged = &stagedFamily{basis, edits}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.families[root] = staged
	return staged.edits, nil
}

func basis(tables []*table, mode delta.Mode) string {
	var text strings.Builder
	for _, t := range tables {
		if text.WriteByte('\n'); t == nil {
			continue
		}
		text.Write(schema.SortedJSON([]any{t.name, t.fields, t.partition}))
		if mode == delta.Merge || mode == delta.Compact {
			text.WriteString(duck.List(t.files, func(f *dataFile) string { return f.key }))
		}
	}
	return text.String()
}

func (s *staging) openForWriting(ctx context.Context, m *moment, incoming *load.Table, mode delta.Mode) (*table, error) {
	name := incoming.Def.Name
	if err := s.checkTable(m, incoming); err != nil {
		return nil, err
	}
	if s.delta {
		t, err := s.openDelta(ctx, name, mode.Detail())
		if err != nil {
			return nil, err
		}
		if t.log.Dropped() {
			t.fields, t.partition = nil, nil
		} else if mode == delta.Recreate {
			t.keepProtected(incoming.Stored)
		}
		if err := t.fit(incoming.Def, incoming.Stored); err != nil {
			return nil, err
		}
		return t, t.log.CheckWritable(delta.Append) // whether rows may go is checked once that is known
	}
	if incoming.Stored == nil {
		if err := s.refuseDeltaFolder(ctx, name); err != nil {
			return nil, err
		}
	}
	t := &table{name: name}
	if incoming.Stored != nil && mode != delta.Append {
		var err error
		if t, err = s.openPlain(ctx, m, name); err != nil {
			return nil, err
		}
	}
	t.fields = plainFields(incoming.Def)
	return t, nil
}

// refuseDeltaFolder keeps plain files out of a folder whose readers would go by its Delta log, and not see them.
func (s *staging) refuseDeltaFolder(ctx context.Context, name string) error {
	hasLog, err := s.deltaTable(name).HasLog(ctx)
	if hasLog {
		return fault.WithHint(fmt.Errorf("the folder of table %s holds a Delta log", name),
			"If that table was dropped, delete %s. Otherwise set `type: delta`.", s.store.URL(name+"/_delta_log"))
	}
	return err
}

func (s *staging) checkTable(m *moment, t *load.Table) error {
	name := t.Def.Name
	if err := checkName("table", name); err != nil {
		return err
	}
	if name == initKey || name+"/" == commitsDir || name+"/" == StagingDir || name+"/" == removedDir || schema.IsBookkeeping(name) {
		return fault.WithHint(fmt.Errorf("a dataset of files uses the name %s itself", name), "Give the table another name, with table_name.")
	}
	if t.Stored == nil {
		return checkKey(name)
	}
	isDelta, err := m.isDelta(name)
	if err == nil && isDelta != s.delta {
		kind := "filesystem"
		if isDelta {
			kind = "delta"
		}
		err = fault.WithHint(fmt.Errorf("table %s was written by a destination of type %s", name, kind), "Set `type: %s`, or load into another dataset.", kind)
	}
	return err
}

// change returns what the record must say to apply an edit, or nil if that is nothing.
func (t *table) change(mode delta.Mode, e *edit) (*change, error) {
	if t.log == nil {
		c, gone := &change{Table: t.name, Moves: e.moves}, e.gone
		if mode == delta.Replace || mode == delta.Recreate {
			gone = t.files
		}
		for _, f := range gone {
			c.Delete = append(c.Delete, f.key)
		}
		return c, nil
	}
	if (mode == delta.Merge || mode == delta.Compact) && len(e.gone) == 0 {
		mode = delta.Append
	}
	if t.log.Dropped() {
		mode = delta.Recreate
	}
	intent := &delta.Change{Mode: mode, Fields: t.fields, Partition: t.partition, Add: e.added}
	for _, f := range e.gone {
		intent.Remove = append(intent.Remove, f.File)
	}
	if mode == delta.Append && len(e.added) == 0 && len(t.fields) == len(t.log.Fields) && string(schema.SortedJSON(t.fields)) == string(schema.SortedJSON(t.log.Fields)) {
		return nil, nil
	}
	return &change{Table: t.name, Delta: intent, log: t.log}, t.log.CheckWritable(mode)
}
