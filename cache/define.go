package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/load"
)

// widestTable bounds the columns of a DuckDB table. While one is filled, each
// thread pins half a megabyte or more for each column, so wider rows are kept as Parquet.
const widestTable = 64

// Define makes a query's result readable under a name. It is computed now if
// the session is Staged or if it is shared, and otherwise whenever it is read.
// In an error, the query starts on line 2.
func (s *Session) Define(ctx context.Context, ref lineage.Ref, query string, shared bool) error {
	kind, mark, stored := "VIEW", passing, s.mode == Staged || shared && s.mode == InMemory
	err := s.DB.Run(ctx, "CREATE VIEW "+ref.SQL()+" AS\n"+query)
	if err == nil && stored {
		mark = made
		if kind, err = s.store(ctx, ref, query); err != nil {
			_ = s.DB.Run(context.WithoutCancel(ctx), "DROP VIEW IF EXISTS "+ref.SQL())
		}
	}
	if err == nil && s.mode != InMemory {
		err = s.DB.Run(ctx, "COMMENT ON "+kind+" "+ref.SQL()+" IS "+duck.Literal(mark))
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.defined[ref] = stored
	return nil
}

// store replaces a view with its rows, and returns the kind of relation that has them.
func (s *Session) store(ctx context.Context, ref lineage.Ref, query string) (kind string, err error) {
	columns, err := s.DB.Describe(ctx, "FROM "+ref.SQL())
	if err != nil {
		return "", err
	}
	if len(columns) <= widestTable {
		if err := s.DB.Run(ctx, "DROP VIEW "+ref.SQL()); err != nil {
			return "", err
		}
		return "TABLE", s.DB.Run(ctx, "CREATE TABLE "+ref.SQL()+" AS\n"+query)
	}
	dir := s.work
	if s.mode == Staged {
		dir = s.stagedDir()
	}
	if query, err = s.spill(ctx, ref, columns, dir); err != nil {
		return "", err
	}
	return "VIEW", s.DB.Run(ctx, "CREATE OR REPLACE VIEW "+ref.SQL()+" AS "+query)
}

func (c *Cache) stagedDir() string { return filepath.Join(c.dir(), "staged") }

// spill writes a relation to a Parquet file, and returns a query that gives it back.
func (s *Session) spill(ctx context.Context, ref lineage.Ref, columns []duck.Described, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	written := duck.List(columns, func(c duck.Described) string {
		inexact := []string{"HUGEINT", "INTERVAL", "BIGNUM", "BIT", "UNION", "TIME WITH"} // in Parquet
		if slices.ContainsFunc(inexact, func(name string) bool { return strings.Contains(c.Type, name) }) {
			return duck.Ident(c.Name) + "::VARCHAR AS " + duck.Ident(c.Name)
		}
		return duck.Ident(c.Name)
	})
	read := duck.List(columns, func(c duck.Described) string {
		return "CAST(" + duck.Ident(c.Name) + " AS " + c.Type + ") AS " + duck.Ident(c.Name)
	})
	files, err := s.copyOut(ctx, "SELECT "+written+" FROM "+ref.SQL(), len(columns), true, dir, "rows")
	if len(files) == 0 {
		return duck.NoRows(columns), err
	}
	return "SELECT " + read + " FROM " + duck.Parquet(load.Paths(files)), err
}

// Lend lets another program work on a DuckDB file that has the given inputs,
// and attaches the file afterwards. It returns the file's catalog.
func (s *Session) Lend(ctx context.Context, path string, refs []lineage.Ref, use func() error) (string, error) {
	catalog, detach, err := s.DB.Attach(ctx, path, duck.ReadWrite, 0)
	if err != nil {
		return "", err
	}
	err = s.DB.Run(ctx, "CREATE SCHEMA "+duck.Ident(catalog, lineage.New)+"; CREATE SCHEMA "+duck.Ident(catalog, lineage.Input))
	for _, ref := range refs {
		if err == nil {
			err = s.share(ctx, catalog, ref)
		}
	}
	if err := errors.Join(err, detach()); err != nil {
		return "", err
	}
	if err := use(); err != nil {
		return "", err
	}
	// Its views name the catalog as the other program saw it: after the file.
	catalog = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return catalog, s.DB.Run(ctx, "ATTACH "+duck.Literal(path)+" AS "+duck.Ident(catalog)+" (READ_ONLY)")
}

// share gives another database an input: as a view if it lies in files, else as a copy.
func (s *Session) share(ctx context.Context, catalog string, ref lineage.Ref) error {
	name := duck.Ident(catalog) + "." + ref.SQL()
	if t, err := s.Table(ctx, ref); err == nil && !s.Has(ref) && t.InFiles() {
		query, err := t.query(ctx, s.LoadsOf(t, ref.Schema))
		if err != nil {
			return err
		}
		return s.DB.Run(ctx, "CREATE VIEW "+name+" AS "+query)
	}
	if err := s.Provide(ctx, ref); err != nil {
		return err
	}
	columns, err := s.DB.Describe(ctx, "FROM "+ref.SQL())
	if err != nil {
		return err
	}
	query, err := s.spill(ctx, ref, columns, s.work)
	if err != nil {
		return err
	}
	return s.DB.Run(ctx, "CREATE VIEW "+name+" AS "+query)
}

// undefine drops the inputs and steps of an InMemory session. What it has materialized stays.
func (s *Session) undefine(ctx context.Context) error {
	for ref := range s.defined {
		if strings.HasPrefix(ref.Name, keptPrefix) {
			continue
		}
		// A stored result that is too wide for a table is a view too.
		if s.DB.Run(ctx, "DROP VIEW "+ref.SQL()) != nil {
			if err := s.DB.Run(ctx, "DROP TABLE "+ref.SQL()); err != nil {
				return err
			}
		}
		delete(s.defined, ref)
	}
	return nil
}

const keptPrefix = "_silt_kept"

// Materialize computes a query now, and returns a SELECT of its rows.
func (s *Session) Materialize(ctx context.Context, query string) (string, error) {
	ref := lineage.Ref{Name: fmt.Sprint(keptPrefix, s.materialized.Add(1))}
	// Define would bind the query twice more, which for few rows takes longer than running it.
	if columns, err := s.DB.Describe(ctx, query); err == nil && len(columns) <= widestTable && s.mode == InMemory {
		return "FROM " + ref.SQL(), s.DB.Run(ctx, "CREATE TABLE "+ref.SQL()+" AS\n"+query)
	}
	return "FROM " + ref.SQL(), s.Define(ctx, ref, query, true)
}
