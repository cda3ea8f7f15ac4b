// Package sqldb reads tables and queries from Postgres, MySQL, SQLite and DuckDB.
package sqldb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"silt/internal/dburl"
	"silt/internal/env"
	"silt/internal/record"
	"silt/internal/source"
	"silt/manifest"
)

// Source is a database.
type Source struct {
	env      env.Env
	name     string
	config   *manifest.SQLSource
	defaults manifest.Hints
	address  dburl.Address
	tables   []*table

	db database   // set by Resources
	mu sync.Mutex // guards the tables' columns
}

// Open checks a configuration. Resources connects.
func Open(e env.Env, config *manifest.Source) (s *Source, err error) {
	s = &Source{env: e, name: config.Name, config: config.SQL, defaults: config.WithArgs.Hints}
	if s.address, err = dburl.Parse(e.Root, s.config.Credentials); err != nil {
		return nil, fmt.Errorf("credentials: %w", err)
	}
	if s.tables, err = s.listed(); err != nil {
		return nil, err
	}
	if strings.HasSuffix(config.Type, "sql_table") && len(s.tables) == 0 {
		return nil, errors.New("sql_table needs table or query")
	}
	return s, nil
}

func (s *Source) connect(ctx context.Context) (database, error) {
	switch s.address.Driver {
	case "postgres":
		return openPostgres(ctx, s.address)
	case "mysql":
		return openMySQL(ctx, s.address)
	case "sqlite":
		return openSQLite(ctx, s.address)
	}
	return openDuckDB(ctx, s.env, s.address)
}

// Resources implements source.Source.
func (s *Source) Resources(ctx context.Context) (list []source.Resource, _ error) {
	db, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	s.db = db
	if err := s.discover(ctx); err != nil {
		return nil, err
	}
	for _, t := range s.tables {
		list = append(list, source.Resource{Name: t.name, Hints: t.config.Hints})
	}
	return list, nil
}

// part is a split: whole tables, or the pages From up to To of one; 0 is open.
type part struct {
	Tables   []string
	From, To int64
	Snapshot string
}

func (p part) condition() string {
	switch {
	case p.To > 0:
		return fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", p.From, p.To)
	case p.From > 0:
		return fmt.Sprintf("ctid >= '(%d,0)'", p.From)
	}
	return ""
}

func (p part) split(bytes int64, repeatable bool) source.Split {
	spec, _ := json.Marshal(p) // text and numbers cannot fail
	return source.Split{Spec: spec, Bytes: bytes, Repeatable: repeatable}
}

// Splits implements source.Source. Only Postgres can share a snapshot between
// connections, so any other database is one split.
func (s *Source) Splits(ctx context.Context, run source.Run) ([]source.Split, error) {
	tables := slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return !run.Selected(t.name) })
	if server, ok := s.db.(*postgres); ok {
		return s.divide(ctx, server, run, tables)
	}
	var all part
	for _, t := range tables {
		all.Tables = append(all.Tables, t.name)
	}
	return []source.Split{all.split(0, false)}, nil
}

// Bounds on the size of a range of a table.
const (
	smallestRange = 4 << 20
	largestRange  = 16 << 20
)

func (s *Source) divide(ctx context.Context, server *postgres, run source.Run, tables []*table) (splits []source.Split, err error) {
	var base []string
	for _, t := range tables {
		if t.isBase {
			base = append(base, t.from)
		}
	}
	snapshot, err := server.freeze(ctx, base)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		_, narrowed, err := s.query(ctx, run, t, "")
		var pages, bytes int64
		if err == nil && t.isBase && !narrowed && run.Limit() == 0 { // an index serves a cursor better than ranges do
			pages, bytes, err = server.size(ctx, t.from)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
		count := max(1, bytes/min(max(bytes/int64(4*max(run.Parts(), 1)), smallestRange), largestRange))
		for i := range count {
			p := part{Tables: []string{t.name}, Snapshot: snapshot, From: pages * i / count, To: pages * ((i + 1) % count) / count}
			splits = append(splits, p.split(bytes/count, pages > 0))
		}
	}
	return splits, nil
}

func (s *Source) query(ctx context.Context, run source.Run, t *table, condition string) (q query, narrowed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.columns == nil {
		all, err := s.db.columns(ctx, t.from)
		if err == nil {
			t.columns, err = t.choose(all)
		}
		if err != nil {
			return q, false, err
		}
	}
	return t.selection(s.db.dialect(), run, condition)
}

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, run source.Run, split source.Split, sink source.Sink) error {
	var p part
	if err := json.Unmarshal(split.Spec, &p); err != nil {
		return err
	}
	for _, t := range s.tables {
		if !slices.Contains(p.Tables, t.name) {
			continue
		}
		q, _, err := s.query(ctx, run, t, p.condition())
		if q.snapshot = p.Snapshot; err == nil {
			s.env.Log.Debug("reading", "resource", t.name, "query", q.sql)
			left := split.Bytes
			err = s.db.read(ctx, q, func(batch record.Batch) error {
				share := min(left, batchBytes)
				left -= share
				return sink.Emit(source.Chunk{Resource: t.name, Batch: batch, Bytes: share})
			})
		}
		if err != nil && !errors.Is(err, source.ErrEnough) {
			return fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	return nil
}

// Describe implements source.Describer.
func (s *Source) Describe(resource string) (lines []string) {
	for _, t := range s.tables {
		if t.name == resource && len(t.config.PrimaryKey) > 0 {
			lines = append(lines, "primary_key: "+strings.Join(t.config.PrimaryKey, ", "))
		}
	}
	return lines
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.close()
}
