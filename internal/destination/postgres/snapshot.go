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
	*session
	catalog *sqldb.Catalog
	scratch *env.Scratch
	fetched map[string]string // by query
}

// Snapshot implements destination.Destination.
func (d *Destination) Snapshot(ctx context.Context, _ *duck.DB, pipeline string) (destination.Snapshot, error) {
	s, err := d.begin(ctx, reading)
	if err != nil {
		return nil, err
	}
	catalog, err := s.Read(ctx, pipeline)
	if err != nil {
		return nil, s.end(ctx, err)
	}
	return &snapshot{session: s, catalog: catalog, fetched: map[string]string{}}, nil
}

func (s *snapshot) Head() *destination.Head { return s.catalog.Head }

func (s *snapshot) Close() error { return errors.Join(duck.Discard(s.Conn), s.scratch.Remove()) }

func (s *snapshot) Loads(ctx context.Context) ([]destination.Load, error) {
	loads, err := s.Session.Loads(ctx, s.catalog)
	return loads, pg.Explain(err)
}

func (s *snapshot) Stat(ctx context.Context, table string) (destination.Stat, error) {
	stat, err := s.Session.Stat(ctx, s.catalog, table)
	if err == nil {
		_, err = s.unchanged(ctx, table)
	}
	if err == nil {
		stat.Bytes, err = s.Count(ctx, "SELECT pg_total_relation_size("+duck.Literal(s.Name(table))+")")
	}
	return stat, pg.Explain(err)
}

func (s *snapshot) Scan(ctx context.Context, table string, loads []string) (destination.Scan, error) {
	query, err := s.fetch(ctx, table, loads, "ALL")
	return destination.Scan{SQL: query, Exact: true}, pg.Explain(err)
}

func (s *snapshot) Sample(ctx context.Context, table string, rows int) (string, error) {
	query, err := s.fetch(ctx, table, nil, fmt.Sprint(rows))
	return query, pg.Explain(err)
}

// unchanged returns a table's name after making sure that it has not been
// emptied or made anew since the snapshot, which would then see no rows in it.
func (s *snapshot) unchanged(ctx context.Context, table string) (string, error) {
	name := s.Name(table)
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
	def, err := s.catalog.Table(table)
	if err != nil {
		return "", err
	}
	tables, condition := s.Head().Tables, destination.OfLoads(loads)
	switch hasLoadID := s.catalog.Physical[tables.Root(table)].Has(schema.LoadID) && s.catalog.Physical[schema.LoadsTable] != nil; {
	case !hasLoadID && loads == nil:
		condition = ""
	case !hasLoadID:
		condition = "false"
	case loads == nil:
		condition = fmt.Sprintf("(%[1]s IS NULL OR %[1]s IN (SELECT load_id FROM %s WHERE status = 0))", schema.LoadID, s.Name(schema.LoadsTable))
	}
	rows, err := destination.Filter(tables, table, condition, func(name string) (string, error) { return s.unchanged(ctx, name) })
	if err != nil {
		return "", err
	}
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
