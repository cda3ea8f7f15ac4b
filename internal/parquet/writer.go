package parquet

import (
	"cmp"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"silt/internal/load"
	"silt/internal/pool"
	"silt/internal/schema"
)

const (
	groupRows = 122_880 // DuckDB's own, so that it takes a row group as it is
	fileRows  = 8 * groupRows
	fileBytes = 128 << 20
)

// GroupRows is the length of DuckDB's row groups for a table of so many columns.
// A thread holds a whole group in memory, and only separate groups are written in parallel.
func GroupRows(columns int) int {
	const cells, vector = 11 << 20, 2048
	return min(max(cells/max(columns, 1)/vector, 1)*vector, groupRows)
}

// Options apply to all the files of a load.
type Options struct {
	LoadID string
	Snappy bool
	// ForDatabase makes row groups of the size that DuckDB will store.
	ForDatabase bool
	Workers     int
	MaxRows     int64 // of a file; 0 is the default
	MaxBytes    int64
}

// Writer turns one table's rows into files. It encodes a row group in the
// background while the next one fills.
type Writer struct {
	dir     string
	options Options
	index   map[string]int

	filling group
	busy    chan error // of the background work, if there is any

	file  *openFile
	files []load.File
}

type group struct {
	columns     []*Column
	rows, bytes int
}

// NewWriter returns a writer of files in dir, which it creates when it needs it.
func NewWriter(dir string, options Options) *Writer {
	options.MaxRows, options.MaxBytes = cmp.Or(options.MaxRows, fileRows), cmp.Or(options.MaxBytes, fileBytes)
	return &Writer{dir: dir, options: options, index: map[string]int{}}
}

// Declare adds a column to the files from here on, unless they have it.
func (w *Writer) Declare(def schema.Column) *Column {
	i, ok := w.index[def.Name]
	if !ok {
		i, w.index[def.Name] = len(w.index), len(w.index)
		w.filling.columns = append(w.filling.columns, new(Column))
		w.filling.columns[i].Reset(def)
	}
	return w.filling.columns[i]
}

// Buffered is the size of the values that wait for Flush.
func (w *Writer) Buffered() int { return w.filling.bytes }

// Append copies rows into the writer.
func (w *Writer) Append(rows int, columns []*Column) error {
	limit := int(min(groupRows, w.options.MaxRows))
	if w.options.ForDatabase {
		limit = max(min(limit, GroupRows(max(len(w.index), len(columns)))), w.filling.rows+1)
	}
	for from := 0; from < rows; {
		g := &w.filling
		to := min(rows, from+limit-g.rows)
		for _, src := range columns {
			c := w.Declare(src.Def)
			g.bytes -= c.Size()
			c.extend(g.rows, src, from, to)
			g.bytes += c.Size()
		}
		g.rows, from = g.rows+to-from, to
		if g.rows == limit || int64(g.bytes) >= w.options.MaxBytes {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush ends the row group.
func (w *Writer) Flush() error {
	if err := w.wait(); err != nil || w.filling.rows == 0 {
		return err
	}
	full := w.filling
	w.filling, w.busy = group{}, make(chan error, 1)
	for _, c := range full.columns {
		w.filling.columns = append(w.filling.columns, &Column{Def: c.Def, width: c.width})
	}
	go func(done chan<- error) { done <- w.write(full) }(w.busy)
	return nil
}

func (w *Writer) wait() (err error) {
	if w.busy != nil {
		err, w.busy = <-w.busy, nil
	}
	return err
}

func (w *Writer) write(g group) (err error) {
	chunks := make([]chunk, len(g.columns))
	var encoders errgroup.Group
	encoders.SetLimit(max(1, w.options.Workers))
	for i, c := range g.columns {
		encoders.Go(func() error {
			defer pool.Put(c.data)
			return chunks[i].encode(c, g.rows, w.options.Snappy)
		})
	}
	if err := encoders.Wait(); err != nil {
		return err
	}
	if f := w.file; f != nil && (f.columns != len(g.columns) || f.Rows+int64(g.rows) > w.options.MaxRows || f.Bytes >= w.options.MaxBytes) {
		if err := w.closeFile(); err != nil {
			return err
		}
	}
	if w.file == nil {
		if err := os.MkdirAll(w.dir, 0o777); err != nil {
			return err
		}
		if w.file, err = create(filepath.Join(w.dir, load.FileName(w.options.LoadID, "parquet")), g.columns, w.options.Snappy); err != nil {
			return err
		}
	}
	w.file.RowBytes = max(w.file.RowBytes, int64(g.bytes/g.rows)+1)
	return w.file.addGroup(g.rows, chunks)
}

func (w *Writer) closeFile() error {
	f := w.file
	if w.file = nil; f == nil {
		return nil
	}
	err := f.close()
	w.files = append(w.files, f.File)
	return err
}

// Close writes what is left and returns the files in the order of their rows.
func (w *Writer) Close() ([]load.File, error) {
	err := cmp.Or(w.Flush(), w.wait(), w.closeFile())
	return w.files, err
}

// Abort stops without finishing the files.
func (w *Writer) Abort() {
	_ = w.wait()
	if w.file != nil {
		_ = w.file.os.Close()
	}
}
