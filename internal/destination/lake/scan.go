package lake

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/schema"
)

// selection is the files of a table that may hold rows of some loads.
type selection struct {
	*table
	def   *schema.Table
	files []*dataFile
	exact []bool // whether each holds no other rows
}

// choose picks files by the load id in their name, or failing that in their statistics.
func (s *snapshot) choose(ctx context.Context, name string, loads []string) (*selection, error) {
	def, err := s.definition(name)
	if err != nil {
		return nil, err
	}
	t, err := s.table(ctx, def)
	if err != nil {
		return nil, err
	}
	wanted := slices.Sorted(slices.Values(loads))
	root := s.moment.Tables[s.moment.Tables.Root(name)]
	// A version that returns under scd2 takes up the children that an earlier load wrote.
	shared := def.Parent != "" && root.KeepsHistory()
	unfinished := map[string]bool{}
	if loads == nil && !root.IsExternal() {
		if unfinished, err = s.unfinishedIn(ctx, t); err != nil {
			return nil, err
		}
	}
	chosen := &selection{table: t, def: def}
	for _, f := range t.files {
		low, high, pure := t.loadRange(f)
		pure = pure && !shared
		var keep bool
		switch from, _ := slices.BinarySearch(wanted, low); {
		case loads == nil && root.IsExternal():
			keep, pure = true, true
		case loads == nil:
			// The caller must meet an unfinished root row, to know that its children need hiding.
			keep = !pure || !unfinished[low] || def.Has(schema.LoadID)
			pure = pure && !unfinished[low]
		case low == "" || shared:
			keep = len(wanted) > 0
		default:
			keep = from < len(wanted) && wanted[from] <= high
		}
		if keep {
			chosen.files, chosen.exact = append(chosen.files, f), append(chosen.exact, pure)
		}
	}
	return chosen, nil
}

// unfinishedIn finds the unfinished loads among those that have files of their own in a table.
func (s *snapshot) unfinishedIn(ctx context.Context, t *table) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, f := range t.files {
		if id, _, pure := t.loadRange(f); pure {
			ids[id] = true
		}
	}
	found, err := s.Unfinished(ctx, slices.Collect(maps.Keys(ids)))
	clear(ids)
	for _, id := range found {
		ids[id] = true
	}
	return ids, err
}

// loadRange bounds the load ids in a file, or gives "". pure says that all its rows have the same.
func (t *table) loadRange(f *dataFile) (low, high string, pure bool) {
	if f.loadID != "" {
		return f.loadID, f.loadID, true
	}
	if id := f.Partition[schema.LoadID]; id != nil && *id != "" {
		return *id, *id, true
	}
	stats := f.ParseStats()
	low, high, ok := stats.Range(delta.FieldOf(schema.Column{Name: schema.LoadID, Type: schema.Text}))
	if !ok {
		return "", "", false
	}
	return low, high, low == high && fmt.Sprint(stats.Nulls[schema.LoadID]) == "0"
}

func (s *snapshot) selectFrom(ctx context.Context, chosen *selection) (string, error) {
	rows, err := s.scan(ctx, chosen.table, chosen.def, chosen.files)
	return "SELECT " + chosen.asColumns(chosen.def) + " FROM (" + rows + ")", err
}

func (s *snapshot) Scan(ctx context.Context, name string, loads []string) (destination.Scan, error) {
	if name == schema.VersionTable {
		loads = nil
	}
	chosen, err := s.choose(ctx, name, loads)
	if err != nil {
		return destination.Scan{}, err
	}
	query, err := s.selectFrom(ctx, chosen)
	return destination.Scan{SQL: query, Exact: name == schema.VersionTable || !slices.Contains(chosen.exact, false)}, err
}

// Sample implements destination.Sampler. It fetches files one by one, until they give enough rows.
func (s *snapshot) Sample(ctx context.Context, name string, rows int) (string, error) {
	for count := 1; ; count *= 4 {
		whole := true
		relation := func(table string) (string, error) {
			chosen, err := s.choose(ctx, table, nil)
			if err != nil {
				return "", err
			}
			if table == name && count < len(chosen.files) {
				chosen.files, whole = chosen.files[:count], false
			}
			query, err := s.selectFrom(ctx, chosen)
			return "(" + query + ")", err
		}
		condition, err := s.hideUnfinished(ctx, name, count)
		if err != nil {
			return "", err
		}
		query, err := destination.Filter(s.moment.Tables, name, condition, relation)
		if query = fmt.Sprintf("FROM (%s) LIMIT %d", query, rows); err != nil || whole {
			return query, err
		}
		var found int
		if err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&found); err != nil || found == rows {
			return query, err
		}
	}
}

// hideUnfinished is the condition on root rows that a table's first files need, if any.
func (s *snapshot) hideUnfinished(ctx context.Context, name string, files int) (string, error) {
	chosen, err := s.choose(ctx, name, nil)
	if err != nil {
		return "", err
	}
	exact := !slices.Contains(chosen.exact[:min(files, len(chosen.exact))], false)
	if exact || !s.moment.Tables[s.moment.Tables.Root(name)].FollowsLoads() {
		return "", nil
	}
	completed, err := s.loadFiles(ctx, "")
	ids := make([]string, len(completed))
	for i, o := range completed {
		ids[i] = loadIDOf(o.Key)
	}
	return schema.LoadID + " IS NULL OR " + destination.OfLoads(ids), err
}

func (s *snapshot) Stat(ctx context.Context, name string) (destination.Stat, error) {
	chosen, err := s.choose(ctx, name, nil)
	if err != nil {
		return destination.Stat{}, err
	}
	stats, err := s.measure(ctx, chosen.table, chosen.files, nil)
	if err != nil {
		return destination.Stat{}, err
	}
	stat := destination.Stat{Files: len(chosen.files)}
	var text []*dataFile
	for i, f := range chosen.files {
		if stat.Bytes += f.Size; stats[i].Rows != nil {
			stat.Rows += *stats[i].Rows
		} else {
			text = append(text, f)
		}
	}
	if len(text) == 0 {
		return stat, nil
	}
	query, err := s.scan(ctx, chosen.table, chosen.def, text)
	var rows int64
	if err == nil {
		err = s.db.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&rows)
	}
	stat.Rows += rows
	return stat, err
}

// Files implements destination.FileLister.
func (s *snapshot) Files(ctx context.Context, name string, loads []string) ([]destination.DataFile, error) {
	chosen, err := s.choose(ctx, name, loads)
	if err != nil {
		return nil, err
	}
	stats, err := s.measure(ctx, chosen.table, chosen.files, nil)
	if err != nil {
		return nil, err
	}
	files := make([]destination.DataFile, len(chosen.files))
	for i, f := range chosen.files {
		if stats[i].Rows == nil {
			return nil, fmt.Errorf("table %s is stored as %s, not as Parquet", name, formatOf(f.key))
		}
		files[i] = destination.DataFile{URL: s.store.URL(f.key), Rows: *stats[i].Rows, Partition: f.Partition, Exact: chosen.exact[i]}
	}
	return files, nil
}
