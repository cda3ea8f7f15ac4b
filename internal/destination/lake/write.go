package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/store"
)

const (
	targetFileSize = 128 << 20
	rowGroupBytes  = 32 << 20 // in memory, for each thread that writes
	wideTable      = 100      // columns
	fileChunks     = 200_000  // a file's columns times its row groups; each takes memory for its footer
)

// output is a file that is to become part of a table.
type output struct {
	path      string // local, or an s3:// URL within the dataset
	size      int64
	def       *schema.Table
	partition map[string]*string
	mixed     bool   // it may hold rows of earlier loads
	key       string // where it was uploaded
}

// write stores the rows of a SELECT of the table's fields in local files.
func (s *staging) write(ctx context.Context, t *table, def *schema.Table, query string, mixed bool) ([]output, error) {
	path, err := s.newPath()
	if err != nil {
		return nil, err
	}
	if err := t.checkStructs(); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	var outputs []output
	switch {
	case t.log == nil && s.format != parquetFormat:
		if len(t.fields) > wideTable {
			query = duck.Serial(query)
		}
		var rows int64
		if rows, err = s.copyTo(ctx, t, true, s.format.copyStatement(def, query, path)); rows > 0 {
			outputs = []output{{path: path}}
		}
	case len(t.partition) > 0:
		outputs, err = s.writePartitions(ctx, t, query, path)
	default:
		sizes := fmt.Sprintf("FILE_SIZE_BYTES %d, ROW_GROUPS_PER_FILE %d", targetFileSize, fileChunks/len(t.fields)+1)
		outputs, err = s.writeParquet(ctx, t, s.parquetCopy(t, query, path, sizes), path)
	}
	if err == nil {
		err = s.checkItems(ctx, t, outputs)
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	for i := range outputs {
		outputs[i].def, outputs[i].mixed = def, mixed
	}
	return outputs, nil
}

// parquetOptions keep the memory of a COPY about the same for any number of columns.
func (s *staging) parquetOptions(t *table) string {
	return fmt.Sprintf("%s, ROW_GROUP_SIZE_BYTES %d", duck.ParquetOptions(len(t.fields)), s.groupBytes(t))
}

func (s *staging) parquetCopy(t *table, query, dir, options string) string {
	return fmt.Sprintf("COPY (%s) TO %s (%s, %s)", query, duck.Literal(dir), s.parquetOptions(t), options)
}

// writeParquet runs a COPY, and returns the files that it made in dir.
func (s *staging) writeParquet(ctx context.Context, t *table, statement, dir string) (outputs []output, err error) {
	if err := s.checkWidth(t); err != nil {
		return nil, err
	}
	if rows, err := s.copyTo(ctx, t, false, statement); err != nil || rows == 0 {
		return nil, err
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		footer, size, err := s.footerAt(ctx, path)
		if err == nil && footer.Rows() > 0 {
			outputs = append(outputs, output{path: path, size: size})
		}
		return err
	})
	return outputs, err
}

// describe returns an output's size and statistics, and holds it to the table's NOT NULL.
func (s *staging) describe(ctx context.Context, t *table, o output) (int64, string, error) {
	footer, size, err := s.footerAt(ctx, o.path)
	if err != nil {
		return 0, "", err
	}
	var wanted delta.Fields
	for i, f := range t.fields {
		c, _ := o.def.Column(f.Name)
		_, isOwn := schema.Own(f.Name)
		if !slices.Contains(t.partition, f.Name) && (i-len(t.partition) < t.log.Indexed() || isOwn || !f.Nullable || c.Is("primary_key") || c.Is("merge_key")) {
			wanted = append(wanted, f)
		}
	}
	stats := footer.Stats(wanted)
	for _, f := range t.fields {
		value, isPartition := o.partition[f.Name]
		if nulls, _ := stats.Nulls[f.Name].(int64); !f.Nullable && (nulls > 0 || isPartition && value == nil) {
			return 0, "", fmt.Errorf("column %s.%s is NOT NULL, and some rows have no value for it", t.name, f.Name)
		}
	}
	return size, stats.String(), nil
}

// footerAt reads the footer and size of a local file, or of one in the dataset's bucket.
func (l *Lake) footerAt(ctx context.Context, path string) (footer delta.Footer, size int64, err error) {
	var content *io.SectionReader
	if store.IsRemote(path) {
		key, err := l.keyOf(path)
		if err != nil {
			return footer, 0, err
		}
		object, err := l.store.Stat(ctx, key)
		if err != nil {
			return footer, 0, err
		}
		content = store.Reader(ctx, l.store, object)
	} else {
		f, err := os.Open(path)
		if err != nil {
			return footer, 0, err
		}
		defer func() { _ = f.Close() }()
		info, err := f.Stat()
		if err != nil {
			return footer, 0, err
		}
		content = io.NewSectionReader(f, 0, info.Size())
	}
	if footer, err = delta.ReadFooter(content); err != nil {
		return footer, 0, fmt.Errorf("%s: %w", path, err)
	}
	return footer, content.Size(), nil
}

func (l *Lake) keyOf(url string) (string, error) {
	key, inside := strings.CutPrefix(url, l.store.URL("")+"/")
	if !inside {
		return "", errors.New(url + " is not staged within the dataset")
	}
	return key, nil
}

// localize downloads those of a package's files that were staged in the bucket.
func (s *staging) localize(ctx context.Context, files []load.File) ([]load.File, error) {
	local := slices.Clone(files)
	return local, each(ctx, files, func(ctx context.Context, i int, f load.File) error {
		if !store.IsRemote(f.Path) {
			return nil
		}
		key, err := s.keyOf(f.Path)
		if err != nil {
			return err
		}
		if local[i].Path, err = s.newPath(); err != nil {
			return err
		}
		return s.store.Download(ctx, key, local[i].Path)
	})
}
