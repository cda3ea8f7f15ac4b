package lake

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/load"
	"silt/internal/pool"
	"silt/internal/schema"
)

// insert makes the files of a family whose stored rows play no part.
func (s *staging) insert(ctx context.Context, family *load.Family, tables []*table) ([]*edit, error) {
	edits := make([]*edit, len(tables))
	return edits, each(ctx, family.Tables, func(ctx context.Context, i int, incoming *load.Table) (err error) {
		if edits[i] = new(edit); tables[i] != nil {
			edits[i].outputs, err = s.convert(ctx, tables[i], incoming)
		}
		return err
	})
}

// convert returns a package's files in the table's form, which mostly is theirs already.
func (s *staging) convert(ctx context.Context, t *table, incoming *load.Table) (outputs []output, err error) {
	files := slices.DeleteFunc(slices.Clone(incoming.Files), func(f load.File) bool { return f.Rows == 0 })
	asIs, err := s.takesAsIs(ctx, t, incoming.Def, files)
	if err != nil {
		return nil, err
	}
	if asIs {
		for _, f := range files {
			outputs = append(outputs, output{path: f.Path, size: f.Bytes, def: incoming.Def})
		}
		return outputs, nil
	}
	if files, err = s.localize(ctx, files); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(files, func(f load.File) bool { return f.Rows*f.RowBytes > rowGroupBytes }) {
		pool.Drain() // DuckDB is about to work, and has a heap of its own
	}
	step := 1 // keeps to file_max_items
	if len(t.partition) > 0 {
		step = len(files)
	}
	for batch := range slices.Chunk(files, step) {
		rows := destination.Incoming(&load.Table{Def: incoming.Def, Files: batch})
		written, err := s.write(ctx, t, incoming.Def, "SELECT "+t.asFields(incoming.Def)+" FROM "+rows, false)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, written...)
	}
	return outputs, nil
}

// takesAsIs reports whether a package's Parquet files can be the table's own.
func (s *staging) takesAsIs(ctx context.Context, t *table, def *schema.Table, files []load.File) (bool, error) {
	if s.format != parquetFormat || len(t.partition) > 0 {
		return len(files) == 0, nil
	}
	index := t.fields.Index()
	var times []string // which Delta holds as text, and a package may too
	for _, c := range def.Columns {
		switch f := t.fields[index[strings.ToLower(c.Name)]]; {
		case f.Name == c.Name && c.Type == schema.Time && t.log != nil:
			times = append(times, c.Name)
		case f.Name != c.Name || f.DuckType() != delta.ParquetField(c).DuckType():
			return len(files) == 0, nil
		}
	}
	for i := 0; i < len(files) && len(times) > 0; i++ {
		if footer, _, err := s.footerAt(ctx, files[i].Path); err != nil || slices.ContainsFunc(times, footer.IsTime) {
			return false, err
		}
	}
	return true, nil
}

func (s *staging) upload(ctx context.Context, t *table, e *edit) error {
	if len(e.outputs) == 0 {
		return nil
	}
	if t.log != nil {
		e.added = make([]delta.File, len(e.outputs))
	} else {
		e.moves = make([]move, len(e.outputs))
	}
	return each(ctx, e.outputs, func(ctx context.Context, i int, o output) (err error) {
		name := fileName{s.schema, t.name, s.loadID, newFileID(i, o.mixed), string(s.format)}
		if s.format != parquetFormat && !s.env.Runtime.DisableCompression {
			if o.path, err = compress(ctx, o.path); err != nil {
				return err
			}
			name.ext += ".gz"
		}
		if t.log == nil {
			published := s.layout.fill(s.layout.pattern, name)
			o.key = stagingKey(published)
			e.moves[i] = move{o.key, published}
		} else {
			path := delta.PartitionFolder(t.partition, o.partition) + name.loadID + "." + name.fileID + ".parquet"
			o.key, e.added[i] = t.log.Dir+path, delta.File{Path: delta.EscapePath(path), Partition: o.partition, Modified: time.Now().UnixMilli()}
			if e.added[i].Size, e.added[i].Stats, err = s.describe(ctx, t, o); err != nil {
				return err
			}
		}
		s.mu.Lock()
		s.uploaded[o.key], e.outputs[i].key = true, o.key
		s.mu.Unlock()
		if err := s.store.Copy(ctx, o.key, o.path); err != nil || s.remote() {
			return err
		}
		// A link is as old as its package, and Optimize takes old unpublished files for garbage.
		return os.Chtimes(s.store.URL(o.key), time.Time{}, time.Now())
	})
}
