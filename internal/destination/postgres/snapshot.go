package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"silt/internal/destination"
	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/pg"
	"silt/internal/schema"
)

// snapshot is a transaction. DuckDB reads the rows that it asks for from files.
type snapshot struct {
	*sqldb.Catalog
	env     env.Env
	scratch *env.Scratch
	fetched map[string]string // by query
}

// Snapshot implements destination.Destination.
func (d *Destination) Snapshot(ctx context.Context, _ *duck.DB, pipeline string) (destination.Snapshot, error) {
	s, err := d.begin(ctx, reading())
	if err != nil {
		return nil, err
	}
	catalog, err := s.Read(ctx, pipeline)
	if err != nil {
		return nil, s.end(ctx, err)
	}
	return &snapshot{Catalog: catalog, env: d.env, fetched: map[string]string{}}, nil
}

func (s *snapshot) Close() error { return errors.Join(duck.Discard(s.Conn), s.scratch.Remove()) }

// explain takes a table or column that has gone since the snapshot for a conflict.
func explain(err error) error {
	if hasCode(err, "42P01", "42703") { // undefined_table, undefined_column
		return fmt.Errorf("%w: %w", destination.ErrConflict, err)
	}
	return pg.Explain(err)
}

func (s *snapshot) Loads(ctx context.Context, after string) ([]destination.Load, error) {
	loads, err := s.Catalog.Loads(ctx, after)
	return loads, explain(err)
}

func (s *snapshot) Changes(ctx context.Context, table string, since destination.Version) (destination.Changes, error) {
	tables := s.Head().Tables
	for name := table; name != ""; name = tables[name].Parent {
		if _, err := s.unchanged(ctx, name); err != nil {
			return destination.Changes{}, explain(err)
		}
	}
	changes, err := s.Catalog.Changes(ctx, table, since)
	for query, def := range map[*string]*schema.Table{
		&changes.Came: tables[table], &changes.Left: tables[table], &changes.LeftRoots: tables[tables.Root(table)],
	} {
		if err == nil && *query != "" {
			*query, err = s.download(ctx, *query, def, "ALL")
		}
	}
	return changes, explain(err)
}

func (s *snapshot) Stat(ctx context.Context, table string) (destination.Stat, error) {
	stat, err := s.Catalog.Stat(ctx, table)
	if err == nil {
		_, err = s.unchanged(ctx, table)
	}
	if err == nil {
		stat.Bytes, err = s.Count(ctx, "SELECT pg_total_relation_size("+duck.Literal(s.Dialect.Name(table))+")")
	}
	return stat, explain(err)
}

func (s *snapshot) Scan(ctx context.Context, table string, loads []string) (destination.Scan, error) {
	query, err := s.fetch(ctx, table, loads, "ALL")
	return destination.Scan{SQL: query, Exact: true}, explain(err)
}

func (s *snapshot) Sample(ctx context.Context, table string, rows int) (string, error) {
	query, err := s.fetch(ctx, table, nil, fmt.Sprint(rows))
	return query, explain(err)
}

// unchanged returns a table's name after making sure that it has not been
// emptied or made anew since the snapshot, which would then see no rows in it.
func (s *snapshot) unchanged(ctx context.Context, table string) (string, error) {
	name := s.Dialect.Name(table)
	if err := s.Exec(ctx, "LOCK TABLE "+name+" IN ACCESS SHARE MODE"); err != nil {
		return "", err
	}
	same, err := s.Count(ctx, "SELECT count(*) FROM pg_class WHERE oid = "+duck.Literal(name)+"::regclass AND relfilenode = coalesce(pg_relation_filenode(oid), 0)")
	if err == nil && same == 0 {
		err = fmt.Errorf("%w: table %s was replaced while it was being read", destination.ErrConflict, table)
	}
	return name, err
}

func (s *snapshot) fetch(ctx context.Context, table string, loads []string, limit string) (string, error) {
	def, err := s.Table(table)
	if err != nil {
		return "", err
	}
	tables, condition := s.Head().Tables, destination.OfLoads(loads)
	root, err := s.Table(tables.Root(table))
	if err != nil {
		return "", err
	}
	switch {
	case loads == nil && root.FollowsLoads() && s.Has(schema.LoadsTable):
		condition = "(" + schema.LoadID + " IS NULL OR " + s.IsComplete(schema.LoadID) + ")"
	case loads == nil:
		condition = ""
	case !root.Has(schema.LoadID):
		condition = "false"
	}
	rows, err := destination.Filter(tables, table, condition, func(name string) (string, error) { return s.unchanged(ctx, name) })
	if err != nil {
		return "", err
	}
	return s.download(ctx, rows, def, limit)
}

// download returns a SELECT for DuckDB of the rows that the server gives for a query. It fetches them once.
func (s *snapshot) download(ctx context.Context, rows string, def *schema.Table, limit string) (_ string, err error) {
	query := fmt.Sprintf("SELECT 0, %s FROM (%s) AS chosen LIMIT %s", duck.Idents(def.Names()), rows, limit)
	if s.fetched[query] == "" {
		s.fetched[query], err = s.copyOut(ctx, query, def)
	}
	return s.fetched[query], err
}

// copyOut saves a query's rows as CSV. Their first column is a constant, so that no line is blank.
func (s *snapshot) copyOut(ctx context.Context, query string, def *schema.Table) (_ string, err error) {
	if s.scratch == nil {
		if s.scratch, err = s.env.NewScratch(); err != nil {
			return "", err
		}
	}
	file, err := os.CreateTemp(s.scratch.Dir, "*.csv")
	if err != nil {
		return "", err
	}
	out := &rowWriter{Writer: bufio.NewWriterSize(file, 1<<20)}
	err = raw(s.Conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyTo(ctx, out, "SET LOCAL bytea_output = hex; COPY ("+query+") TO STDOUT (FORMAT csv)")
		return err
	})
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		return "", err
	}
	types, values := []string{"'mark': 'VARCHAR'"}, make([]string, len(def.Columns))
	for i, c := range def.Columns {
		spelled, value := duck.Type(c), fmt.Sprint("c", i)
		if c.Type == schema.Binary {
			spelled, value = "VARCHAR", "unhex("+value+"[3:])"
		}
		types, values[i] = append(types, fmt.Sprintf("'c%d': '%s'", i, spelled)), value+" AS "+duck.Ident(c.Name)
	}
	line := max(2<<20, out.longest+1024)
	return fmt.Sprintf(`SELECT %s FROM read_csv(%s, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n',
		allow_quoted_nulls = false, hive_partitioning = false, max_line_size = %d, buffer_size = %d, columns = {%s})`,
		strings.Join(values, ", "), duck.Paths([]string{file.Name()}), line, 4*line, strings.Join(types, ", ")), nil
}

// rowWriter notes the longest row, each of which the server sends on its own.
type rowWriter struct {
	*bufio.Writer
	longest int
}

func (w *rowWriter) Write(row []byte) (int, error) {
	w.longest = max(w.longest, len(row))
	return w.Writer.Write(row)
}
