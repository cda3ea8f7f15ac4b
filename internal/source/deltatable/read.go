package deltatable

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/record"
	"silt/internal/source"
	"silt/internal/store"
)

const (
	cellsPerChunk   = 1 << 18
	downloadsAtOnce = 8
)

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, _ source.Run, split source.Split, sink source.Sink) error {
	var p part
	if err := json.Unmarshal(split.Spec, &p); err != nil {
		return err
	}
	db, err := s.engine()
	if err != nil {
		return err
	}
	downloads, err := os.MkdirTemp(s.env.Dir, "delta.*.tmp")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(downloads) }()
	scan, err := s.fetch(ctx, p, downloads)
	if err != nil {
		return err
	}
	origin := s.store.URL(p.Dir)
	rows, err := db.Arrow(ctx, fmt.Sprintf("SELECT * EXCLUDE (%s, %s) FROM (%s)", delta.FileColumn, delta.RowColumn, scan.SQL()))
	if err != nil {
		return fmt.Errorf("table %s: %w", origin, err)
	}
	defer rows.Release()
	if err := emit(rows, source.Chunk{Resource: p.Resource, Bytes: split.Bytes}, origin, sink); err != nil || p.Reached == nil {
		return err
	}
	return sink.SetState(p.Resource, []string{stateKey}, p.Reached)
}

func (s *Source) engine() (_ *duck.DB, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		s.db, err = duck.Open(s.env)
	}
	return s.db, err
}

func (s *Source) fetch(ctx context.Context, p part, dir string) (delta.Scan, error) {
	scan := delta.Scan{Fields: p.Fields, Partition: p.Partition, Files: p.Files, Paths: make([]string, len(p.Files))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloadsAtOnce)
	for i, f := range p.Files {
		group.Go(func() error {
			key, err := delta.Table{Store: s.store, Dir: p.Dir}.Key(f)
			if scan.Paths[i] = s.store.URL(key); err != nil || !store.IsRemote(scan.Paths[i]) {
				return err
			}
			scan.Paths[i] = filepath.Join(dir, fmt.Sprint(i))
			return s.store.Download(ctx, key, scan.Paths[i])
		})
	}
	return scan, group.Wait()
}

// emit passes the rows on, several of DuckDB's small batches at a time. The first chunk accounts for all the bytes.
func emit(rows array.RecordReader, chunk source.Chunk, origin string, sink source.Sink) error {
	for first, more := int64(1), true; more; chunk.Bytes = 0 {
		var batches []arrow.RecordBatch
		var count int64
		for count*int64(rows.Schema().NumFields()) < cellsPerChunk {
			if more = rows.Next(); !more {
				break
			}
			batch := rows.RecordBatch()
			batch.Retain()
			batches, count = append(batches, batch), count+batch.NumRows()
		}
		if count == 0 {
			break
		}
		chunk.Batch, first = record.Arrow(origin, first, batches...), first+count
		for _, batch := range batches {
			batch.Release()
		}
		if err := sink.Emit(chunk); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("table %s: %w", origin, err)
	}
	return nil
}
