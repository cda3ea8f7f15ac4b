package lake

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/store"
)

const smallFile = targetFileSize / 2

// Optimize implements destination.Destination.
func (l *Lake) Optimize(ctx context.Context, options destination.OptimizeOptions, tracked func(string) bool) ([]destination.Optimized, error) {
	m, err := l.steady(ctx, "")
	if err != nil {
		return nil, err
	}
	var results []destination.Optimized
	for _, name := range m.Tables.Names() {
		if m.Tables[name].IsExternal() { // its files and their retention are its owner's business
			continue
		}
		result, err := l.compact(ctx, name, options.DryRun, tracked(m.Tables.Root(name)))
		if err == nil {
			err = l.vacuum(ctx, &result, options)
		}
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	if options.DryRun {
		return results, nil
	}
	if err := l.audit(ctx); err != nil {
		return results, err
	}
	return results, l.sweep(ctx)
}

// compact joins a table's small files in a commit of its own.
func (l *Lake) compact(ctx context.Context, name string, dryRun, tracked bool) (destination.Optimized, error) {
	result := destination.Optimized{Table: name}
	s := l.newStaging("", "")
	defer s.close(ctx)
	build := func(m *moment) (*record, error) {
		def := m.Tables[name]
		if def == nil {
			return nil, nil
		}
		chosen, err := l.snapshotOf(m, nil).choose(ctx, name, nil)
		if err != nil {
			return nil, err
		}
		bins := chosen.bins(m)
		result.FilesBefore, result.FilesAfter = len(chosen.files), len(chosen.files)-len(slices.Concat(bins...))+len(bins)
		if len(bins) == 0 || dryRun {
			return nil, nil
		}
		if err := s.checkTable(m, &load.Table{Def: def, Stored: def}); err != nil {
			return nil, err
		}
		s.schema, s.loadID = m.schemaOf(name), cmp.Or(m.LastLoad, load.NewID(""))
		tables := []*table{chosen.table}
		edits, err := s.editsOf(ctx, name, basis(tables, delta.Compact), tables, func() ([]*edit, error) { return s.join(ctx, chosen, bins) })
		if err != nil {
			return nil, err
		}
		result.FilesAfter += len(edits[0].outputs) - len(bins)
		r := m.next()
		c, err := chosen.change(delta.Compact, edits[0])
		if err == nil && tracked {
			err = s.setAside(ctx, c)
		}
		r.Tables = []*change{c}
		return r, err
	}
	err := l.publish(ctx, s, "", build)
	return result, err
}

func (m *moment) schemaOf(table string) (name string) {
	for _, s := range m.Schemas {
		if s.Tables[table] != nil {
			name = max(name, s.Name)
		}
	}
	return name
}

// bins groups the small files of each partition, in their order.
func (chosen *selection) bins(m *moment) (bins [][]*dataFile) {
	if chosen.log == nil && !m.Tables[m.Tables.Root(chosen.name)].Has(schema.LoadID) {
		return nil // only the files' names say which load a row is from
	}
	open, sizes := map[string]int{}, map[string]int64{}
	for _, f := range chosen.files {
		if f.Size >= smallFile {
			continue
		}
		partition := string(schema.SortedJSON(f.Partition))
		if _, ok := open[partition]; !ok || sizes[partition]+f.Size > targetFileSize {
			open[partition], sizes[partition], bins = len(bins), 0, append(bins, nil)
		}
		bins[open[partition]], sizes[partition] = append(bins[open[partition]], f), sizes[partition]+f.Size
	}
	return slices.DeleteFunc(bins, func(bin []*dataFile) bool { return len(bin) < 2 })
}

func (s *staging) join(ctx context.Context, chosen *selection, bins [][]*dataFile) ([]*edit, error) {
	e := new(edit)
	for _, bin := range bins {
		outputs, err := s.rewriteWhole(ctx, chosen.table, chosen.def, bin)
		if err != nil {
			return nil, err
		}
		e.outputs, e.gone = append(e.outputs, outputs...), append(e.gone, bin...)
	}
	return []*edit{e}, nil
}

// garbage lists the files that left a table longer ago than the retention.
func (l *Lake) garbage(ctx context.Context, table string, retain *time.Duration) ([]store.Object, error) {
	log, err := l.deltaTable(table).Read(ctx, delta.Latest, delta.WithFiles)
	if err != nil {
		return nil, err
	}
	if !log.Exists() {
		return l.expiredCopies(ctx, table, *cmp.Or(retain, new(destination.DefaultRetention)))
	}
	if err := log.CheckWritable(delta.Compact); err != nil {
		return nil, err
	}
	return log.Garbage(ctx, *cmp.Or(retain, new(log.Retention())))
}

func (l *Lake) vacuum(ctx context.Context, result *destination.Optimized, options destination.OptimizeOptions) error {
	before, err := l.settle(ctx)
	if err != nil {
		return err
	}
	garbage, err := l.garbage(ctx, result.Table, options.Retain)
	if err != nil || len(garbage) == 0 {
		return err
	}
	// A commit that is undone brings back the files that it removed.
	meanwhile, err := l.recordsAfter(ctx, before.Seq)
	if err != nil || slices.ContainsFunc(meanwhile, func(r *record) bool { return r.outcome == unfinished || r.outcome == void }) {
		return err
	}
	for _, o := range garbage {
		result.DeletedFiles, result.DeletedBytes = result.DeletedFiles+1, result.DeletedBytes+o.Size
	}
	if options.DryRun {
		return nil
	}
	return l.store.Delete(ctx, keysOf(garbage)...)
}

// sweep deletes what killed runs left behind, and old commit records.
func (l *Lake) sweep(ctx context.Context) error {
	newest, err := l.settle(ctx)
	if err != nil {
		return err
	}
	var keys []string
	for prefix, age := range map[string]time.Duration{StagingDir: 7 * delta.InFlight, store.TempPrefix: delta.InFlight} {
		objects, err := l.store.List(ctx, store.Query{Prefix: prefix})
		if err != nil {
			return err
		}
		keys = append(keys, keysOf(slices.DeleteFunc(objects, func(o store.Object) bool { return time.Since(o.Modified) <= age }))...)
	}
	// Records are kept long, because a run that began before one was deleted could use its number again.
	old, err := l.store.List(ctx, store.Query{Prefix: commitsDir + "9", After: recordKey(newest.Seq-destination.CommitsKept, "")})
	if err != nil {
		return err
	}
	for _, o := range slices.Backward(old) { // the oldest first, which leaves no gap in the numbers
		if time.Since(o.Modified) > destination.CommitRetention {
			keys = append(keys, o.Key)
		} else if strings.HasSuffix(o.Key, ".json") {
			break
		}
	}
	return l.store.Delete(ctx, keys...)
}
