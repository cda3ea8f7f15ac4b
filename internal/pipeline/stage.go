package pipeline

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"

	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/parquet"
)

// stagedBytes is how much of a load waits in memory to fill row groups.
const stagedBytes = 32 << 20

// stage writes a load's rows to its files.
type stage struct {
	dir      string
	options  parquet.Options
	writers  map[string]*parquet.Writer
	buffered int
	files    map[string][]load.File
}

func newStage(job *Job, dir, loadID string) *stage {
	runtime, database := job.Env.Runtime, job.Dataset.Properties().DltType != "filesystem"
	return &stage{dir: dir, writers: map[string]*parquet.Writer{}, files: map[string][]load.File{}, options: parquet.Options{
		LoadID: loadID, Workers: job.Env.Workers(), MaxRows: runtime.FileMaxItems, MaxBytes: int64(runtime.FileMaxBytes),
		// A database reads the files once and at once, so they are not worth compressing.
		Snappy: !runtime.DisableCompression && !database, ForDatabase: database,
	}}
}

func (s *stage) add(model *normalize.Model, tables []normalize.Rows) error {
	for _, rows := range tables {
		w := s.writers[rows.Table]
		if w == nil {
			w = s.open(rows.Table)
			for _, c := range model.Columns(rows.Table) {
				w.Declare(c)
			}
		}
		s.buffered -= w.Buffered()
		err := w.Append(rows.Count, rows.Columns)
		if s.buffered += w.Buffered(); err != nil {
			return fmt.Errorf("stage table %s: %w", rows.Table, err)
		}
	}
	// One table at a time keeps row groups long, but rows for hundreds of tables come faster than that.
	for limit := stagedBytes; s.buffered > limit; limit = 4 * stagedBytes {
		if err := s.flushLargest(); err != nil {
			return err
		}
	}
	return nil
}

// open numbers its folders, because a table's name may be too long for one.
func (s *stage) open(table string) *parquet.Writer {
	s.writers[table] = parquet.NewWriter(filepath.Join(s.dir, strconv.Itoa(len(s.writers))), s.options)
	return s.writers[table]
}

func (s *stage) flushLargest() error {
	var largest *parquet.Writer
	for _, w := range s.writers {
		if largest == nil || w.Buffered() > largest.Buffered() {
			largest = w
		}
	}
	s.buffered -= largest.Buffered()
	return largest.Flush()
}

// close finishes the files that are being written.
func (s *stage) close() (err error) {
	for _, w := range s.writers {
		err = cmp.Or(err, w.Flush()) // so that they are all encoded at once
	}
	for table, w := range s.writers {
		files, closeErr := w.Close()
		s.files[table], err = append(s.files[table], files...), cmp.Or(err, closeErr)
	}
	clear(s.writers)
	s.buffered = 0
	return err
}

func (s *stage) all() (all []*load.File) {
	for _, files := range s.files {
		for i := range files {
			all = append(all, &files[i])
		}
	}
	return all
}

func (s *stage) abort() {
	for _, w := range s.writers {
		w.Abort()
	}
	clear(s.writers)
}
