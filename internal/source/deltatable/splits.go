package deltatable

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"silt/internal/delta"
	"silt/internal/fault"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/manifest"
)

const (
	splitBytes = 128 << 20
	splitFiles = 256
	stateKey   = "delta"
)

// part is some files of one version of a table.
type part struct {
	Resource  string
	Dir       string
	Fields    delta.Fields
	Partition []string
	Files     []delta.File
	Reached   *position // what to save once it is read, for a table's last part
}

// position is how far only_new_files has read a table.
type position struct {
	Table   string `json:"table_id"`
	Version int64  `json:"version"`
}

// Splits implements source.Source.
func (s *Source) Splits(ctx context.Context, run source.Run) (splits []source.Split, err error) {
	for _, r := range s.resources {
		if !run.Selected(r.Name) {
			continue
		}
		parts, err := s.parts(ctx, run, r)
		if err != nil {
			return nil, fmt.Errorf("resource %s: %w", r.Name, err)
		}
		for _, p := range parts {
			splits = append(splits, source.Split{Spec: schema.SortedJSON(p), Bytes: p.bytes(), Repeatable: true})
		}
	}
	return splits, nil
}

func (p *part) bytes() (total int64) {
	for _, f := range p.Files {
		total += f.Size
	}
	return total
}

func (s *Source) parts(ctx context.Context, run source.Run, r *manifest.FileResource) ([]*part, error) {
	log, err := s.locate(ctx, r)
	if err != nil {
		return nil, err
	}
	files, onlyNew := log.Files(), *cmp.Or(r.OnlyNewFiles, s.config.Files.OnlyNewFiles, new(false))
	if saved := run.State(r.Name)[stateKey]; onlyNew && saved != nil {
		if files, err = s.newFiles(ctx, log, r, saved); err != nil || len(files) == 0 {
			return nil, err
		}
	}
	var parts []*part
	begin := func() *part {
		parts = append(parts, &part{Resource: r.Name, Dir: log.Dir, Fields: log.Fields, Partition: log.Metadata.Partition})
		return parts[len(parts)-1]
	}
	last := begin()
	for _, f := range files {
		if last.bytes() >= splitBytes || len(last.Files) == splitFiles {
			last = begin()
		}
		f.Stats = ""
		last.Files = append(last.Files, f)
	}
	if onlyNew && run.Limit() == 0 {
		last.Reached = &position{log.Metadata.ID, log.Version}
	}
	return parts, nil
}

// newFiles follows the log from a saved position. A compaction brings no rows.
func (s *Source) newFiles(ctx context.Context, log *delta.Snapshot, r *manifest.FileResource, saved any) ([]delta.File, error) {
	const refresh = "Run with --full-refresh to read the whole table again."
	var from position
	if err := json.Unmarshal(schema.SortedJSON(saved), &from); err != nil {
		return nil, err
	}
	if from.Table != log.Metadata.ID || from.Version > log.Version {
		return nil, fault.WithHint(errors.New("the Delta table was replaced by another since the last run"), refresh)
	}
	files, removed, err := log.Changes(ctx, from.Version)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.WithHint(fmt.Errorf("the Delta log no longer reaches back to version %d, which the last run read", from.Version), refresh)
	}
	if removed && cmp.Or(r.WriteDisposition.Disposition, s.config.WithArgs.WriteDisposition.Disposition) != "merge" {
		return nil, fault.WithHint(fmt.Errorf("rows of the Delta table were updated or deleted after version %d, so its new files repeat old rows", from.Version),
			"Load it with write_disposition merge and a primary_key. Or: "+refresh)
	}
	return files, err
}
