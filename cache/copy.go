package cache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/parquet"
	"silt/internal/schema"
)

// copying spells a COPY into an empty folder, whose memory does not grow with the rows. Ordered rows go to one file.
func copying(query string, columns int, ordered bool, dir string) string {
	// A thread holds a row group in memory, so wide tables get short ones.
	const groupValues, groupRows = 2 << 20, 122880
	// A later change to one row rewrites its whole file, so files are kept small.
	target, options := dir, ", PER_THREAD_OUTPUT, FILE_SIZE_BYTES '32MB'"
	switch {
	case ordered && columns > widestTable:
		query, options = duck.Serial(query), ", PER_THREAD_OUTPUT"
	case ordered:
		target, options = filepath.Join(dir, "rows.parquet"), ""
	}
	return fmt.Sprintf("COPY (%s) TO %s (%s, RETURN_STATS, ROW_GROUP_SIZE %d%s)",
		query, duck.Literal(target), duck.ParquetOptions(columns), min(max(groupValues/columns, 2048), groupRows), options)
}

// copyOut writes a query's rows as Parquet files of a load, on every core unless their order matters.
func (s *Session) copyOut(ctx context.Context, query string, columns int, ordered bool, parent, loadID string) (files []load.File, err error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	var written load.File
	var unused any
	err = duck.Each(ctx, s.DB, copying(query, columns, ordered, dir), []any{&written.Path, &written.Rows, &written.Bytes, &unused, &unused, &unused}, func() error {
		if written.Rows == 0 {
			return nil
		}
		f := written
		f.Path = filepath.Join(dir, load.FileName(loadID, "parquet"))
		files = append(files, f)
		return os.Rename(written.Path, f.Path)
	})
	return files, err
}

// addIDs gives each row of some files a new id. DuckDB would take as long for that as for four other columns.
func (s *Session) addIDs(files []load.File) error {
	var group errgroup.Group
	group.SetLimit(s.Env.Workers())
	def, _ := schema.Own(schema.ID)
	for i := range files {
		group.Go(func() error {
			ids := normalize.NewIDs()
			return parquet.AddColumn(&files[i], def, func(c *parquet.Column, rows int) {
				for row := range rows {
					c.AddText(row, ids.Next())
				}
			})
		})
	}
	return group.Wait()
}
