package deltatable

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/record"
	"silt/internal/source"
	"silt/internal/store"
)

const downloadsAtOnce = 8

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
	downloads, err := s.env.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = downloads.Remove() }()
	scan, err := s.fetch(ctx, p, downloads.Dir)
	if err != nil {
		return err
	}
	origin := s.store.URL(p.Dir)
	rows, err := db.Arrow(ctx, fmt.Sprintf("SELECT * EXCLUDE (%s, %s) FROM (%s)", delta.FileColumn, delta.RowColumn, scan.SQL()))
	if err != nil {
		return fmt.Errorf("table %s: %w", origin, err)
	}
	defer rows.Release()
	chunk := source.Chunk{Resource: p.Resource, Bytes: split.Bytes}
	err = record.ReadArrow(rows, origin, func(batch record.Batch) error {
		defer func() { chunk.Bytes = 0 }() // the first accounts for them all
		chunk.Batch = batch
		return sink.Emit(chunk)
	})
	if err != nil || p.Reached == nil {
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
