package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"silt/internal/store"
)

const (
	checkpointInterval = 10
	checkpointsKept    = 10
	checkpointBatch    = 4096
	smallCheckpoint    = 1 << 20 // is fetched whole, even for its header
)

// CheckpointDue reports whether a version of the table should get a checkpoint.
func (s *Snapshot) CheckpointDue(version int64) bool { return version > 0 && version%s.interval() == 0 }

func (s *Snapshot) interval() int64 {
	if n, err := strconv.ParseInt(s.Metadata.Configuration["delta.checkpointInterval"], 10, 64); err == nil && n > 0 {
		return n
	}
	return checkpointInterval
}

// Checkpoint sums up the log as far as a version, so that readers can start there.
func (t Table) Checkpoint(ctx context.Context, version int64) error {
	s, err := t.Read(ctx, version, WithFiles)
	if err != nil {
		return err
	}
	header, files := s.state()
	content, err := encodeCheckpoint(header, files, s.addLayout(files))
	if err == nil {
		err = t.Store.Put(ctx, t.logKey(version, ".checkpoint.parquet"), bytes.NewReader(content))
	}
	if err == nil {
		hint := fmt.Sprintf(`{"version":%d,"size":%d,"sizeInBytes":%d,"numOfAddFiles":%d}`, version, len(header)+len(files), len(content), len(s.files))
		err = t.Store.Put(ctx, t.Dir+lastCheckpoint, strings.NewReader(hint))
	}
	// Each checkpoint lists every file, so keeping them all would take quadratic
	// space. While the first commit is there, no version depends on an old one.
	if old := version - checkpointsKept*s.interval(); err == nil && old > 0 {
		if _, missing := t.Store.Stat(ctx, t.logKey(0, ".json")); missing == nil {
			err = t.Store.Delete(ctx, t.logKey(old, ".checkpoint.parquet"))
		}
	}
	return t.wrap(err)
}

// state returns the actions that rebuild the snapshot.
func (s *Snapshot) state() (header, files []action) {
	header = []action{{Protocol: &s.protocol}, {Metadata: &s.Metadata}}
	for _, txn := range s.txns {
		header = append(header, action{Txn: &txn})
	}
	for _, d := range s.domains {
		if !d.Removed {
			files = append(files, action{Domain: &d})
		}
	}
	for _, f := range s.Files() {
		f.DataChange, f.Partition = false, orEmpty(f.Partition)
		files = append(files, action{Add: &f})
	}
	expired := time.Now().Add(-s.Retention()).UnixMilli()
	for _, removed := range s.tombstones {
		if removed.DataChange = false; removed.Deleted >= expired {
			files = append(files, action{Remove: &removed})
		}
	}
	return header, files
}

// encodeCheckpoint gives the header a row group of its own, so that it can be read alone.
func encodeCheckpoint(header, files []action, layout addLayout) ([]byte, error) {
	row := codecOf(reflect.TypeFor[action]())
	builder := array.NewStructBuilder(memory.DefaultAllocator, row.typ.(*arrow.StructType))
	defer builder.Release()
	var out bytes.Buffer
	fields := row.typ.(*arrow.StructType).Fields()
	add, _ := row.typ.(*arrow.StructType).FieldIdx("add")
	fields[add].Type = layout.typeOf(fields[add].Type.(*arrow.StructType))
	columns := arrow.NewSchema(fields, nil)
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	w, err := pqarrow.NewFileWriter(columns, &out, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	for _, actions := range slices.AppendSeq([][]action{header}, slices.Chunk(files, 16*checkpointBatch)) {
		for _, a := range actions {
			row.write(builder, reflect.ValueOf(a))
		}
		rows := builder.NewStructArray()
		values := make([]arrow.Array, len(fields))
		for i := range values {
			values[i] = rows.Field(i)
		}
		values[add] = layout.arrange(values[add].(*array.Struct), actions)
		batch := array.NewRecordBatch(columns, values, int64(len(actions)))
		err = errors.Join(err, w.Write(batch))
		batch.Release()
		rows.Release()
	}
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func (t Table) readCheckpoint(ctx context.Context, o store.Object, detail Detail) ([]action, error) {
	var source parquet.ReaderAtSeeker = store.Reader(ctx, t.Store, o)
	if detail == WithFiles || o.Size <= smallCheckpoint {
		content, err := store.Read(ctx, t.Store, o.Key)
		if err != nil {
			return nil, err
		}
		source = bytes.NewReader(content)
	}
	footer, err := file.NewParquetReader(source)
	if err != nil {
		return nil, err
	}
	var leaves []int
	for i := range footer.MetaData().Schema.NumColumns() {
		path := footer.MetaData().Schema.Column(i).ColumnPath()
		inHeader := path[0] == "txn" || path[0] == "metaData" || path[0] == "protocol"
		if len(path) > 1 && (path[1] == parsedStats || !strings.HasSuffix(path[1], "_parsed")) && (inHeader || detail == WithFiles) {
			leaves = append(leaves, i)
		}
	}
	reader, err := pqarrow.NewFileReader(footer, pqarrow.ArrowReadProperties{BatchSize: checkpointBatch}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	batches, err := reader.GetRecordReader(ctx, leaves, nil)
	if err != nil {
		return nil, err
	}
	defer batches.Release()
	var actions []action
	row := codecOf(reflect.TypeFor[action]())
	for batches.Next() {
		rows := array.RecordToStructArray(batches.RecordBatch())
		read := row.bind(rows)
		first := len(actions)
		actions = append(actions, make([]action, rows.Len())...)
		for i := range rows.Len() {
			read(i, reflect.ValueOf(&actions[first+i]).Elem())
		}
		recoverStats(rows, actions[first:])
		rows.Release()
	}
	if err := batches.Err(); !errors.Is(err, io.EOF) {
		return actions, err
	}
	return actions, nil
}
