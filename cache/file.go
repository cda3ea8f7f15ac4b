package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"silt/internal/duck"
	"silt/internal/lineage"
)

// made marks what silt has put in the cache's file. The rest is the user's.
const made = "made by silt"

type relation struct {
	lineage.Ref
	kind, comment string
}

// relations lists the tables and views in the cache's file.
func (s *Session) relations(ctx context.Context) (all []relation, err error) {
	query := fmt.Sprintf(`
		SELECT schema_name, table_name, 'TABLE', coalesce(comment, '') FROM duckdb_tables() WHERE database_name = %[1]s UNION ALL
		SELECT schema_name, view_name, 'VIEW', coalesce(comment, '') FROM duckdb_views() WHERE database_name = %[1]s AND NOT internal
		ORDER BY 1, 2`, duck.Literal(s.catalog))
	var schema, name, kind, comment string
	err = duck.Each(ctx, s.DB, query, []any{&schema, &name, &kind, &comment}, func() error {
		all = append(all, relation{lineage.RefOf(schema + "." + name), kind, comment})
		return nil
	})
	return all, err
}

// dropping spells the removal of the chosen relations of the cache's file.
func (s *Session) dropping(ctx context.Context, chosen func(relation) bool) (string, error) {
	relations, err := s.relations(ctx)
	var statements strings.Builder
	for _, r := range relations {
		if chosen(r) {
			statements.WriteString("DROP " + r.kind + " " + duck.Ident(s.catalog) + "." + r.SQL() + ";")
			if s.mode != InMemory {
				delete(s.defined, r.Ref)
			}
		}
	}
	return statements.String(), err
}

func (s *Session) drop(ctx context.Context, chosen func(relation) bool) error {
	statements, err := s.dropping(ctx, chosen)
	if err != nil || statements == "" {
		return err
	}
	return s.atomically(ctx, statements)
}

func (s *Session) atomically(ctx context.Context, statements string) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, statements); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// Clear removes the inputs and results that earlier commands left in the cache's file.
func (s *Session) Clear(ctx context.Context) error {
	// A populate that was killed may have left an input that it had not marked yet.
	if err := s.drop(ctx, func(r relation) bool {
		return r.comment == made || r.Schema == lineage.New || r.Schema == lineage.Input
	}); err != nil {
		return err
	}
	return os.RemoveAll(s.stagedDir())
}

// Forget removes the chosen tables from the cache's file.
func (s *Session) Forget(ctx context.Context, chosen func(lineage.Ref) bool) error {
	return s.drop(ctx, func(r relation) bool { return chosen(r.Ref) })
}

// Held lists the tables in the cache's file.
func (s *Session) Held(ctx context.Context) ([]Held, error) {
	relations, err := s.relations(ctx)
	held := []Held{}
	for _, r := range relations {
		if err == nil && r.Name != stageTable && (r.kind == "TABLE" || r.comment == made) {
			held = append(held, Held{Name: r.String(), Own: r.comment != made})
			err = s.DB.QueryRowContext(ctx, "SELECT count(*) FROM "+r.SQL()).Scan(&held[len(held)-1].Rows)
		}
	}
	return held, err
}

// Keep leaves the rows of a flush in the cache, under the names of their
// steps, in place of whatever silt had put there. It copies none of them.
func (s *Session) Keep(ctx context.Context, flush *Flush) error {
	statements, err := s.dropping(ctx, func(r relation) bool {
		return r.comment == made || r.Schema == "" && flush.files[r.Name] != nil
	})
	if err != nil {
		return err
	}
	kept := filepath.Join(s.dir(), "last")
	for step, files := range flush.files {
		name, paths := duck.Ident(s.catalog, "main", step), make([]string, len(files))
		for i, path := range files {
			paths[i] = kept + strings.TrimPrefix(path, flush.dir)
		}
		statements += "CREATE VIEW " + name + " AS FROM " + duck.Parquet(paths) + "; COMMENT ON VIEW " + name + " IS " + duck.Literal(made) + ";"
	}
	if err := errors.Join(os.RemoveAll(kept), os.RemoveAll(s.stagedDir()), os.Rename(flush.dir, kept)); err != nil || statements == "" {
		return err
	}
	return s.atomically(ctx, statements)
}

// Sweep deletes the work of runs that were killed. The caller holds the cache's Lock.
func (c *Cache) Sweep() {
	entries, _ := os.ReadDir(c.dir())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "work.") {
			_ = os.RemoveAll(filepath.Join(c.dir(), entry.Name()))
		}
	}
}
