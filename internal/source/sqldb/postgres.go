package sqldb

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"silt/internal/dburl"
	"silt/internal/pg"
	"silt/internal/record"
)

// postgres reads on many connections that share the snapshot of the first.
type postgres struct {
	config *pgconn.Config

	mu     sync.Mutex
	leader *pgconn.PgConn   // reads the catalogue and holds the snapshot
	idle   []*pgconn.PgConn // readers, inside the snapshot
}

// SET LOCAL also passes through a connection pooler. The scan settings keep the order of rows the same each time.
const beginSnapshot = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '60s';
SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL synchronize_seqscans = off;`

func openPostgres(ctx context.Context, a dburl.Address) (database, error) {
	config, err := pg.Config(a)
	if err != nil {
		return nil, err
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 256<<10), w)
	}
	p := &postgres{config: &config.Config}
	p.leader, err = pgconn.ConnectConfig(ctx, p.config)
	return p, pg.Explain(err)
}

func (*postgres) dialect() dialect {
	return dialect{quote: doubleQuote, bytewise: `%s::text COLLATE "C"`, bind: func(q *query, value any) string {
		q.args = append(q.args, value)
		placeholder := "$" + strconv.Itoa(len(q.args))
		switch value.(type) {
		case int64:
			return placeholder + "::bigint"
		case json.Number:
			return placeholder + "::numeric"
		}
		return placeholder
	}}
}

func textParams(args []any) (params [][]byte) {
	for _, arg := range args {
		params = append(params, fmt.Append([]byte{}, arg))
	}
	return params
}

// ask runs a catalogue query on the leader.
func (p *postgres) ask(ctx context.Context, sql string, args ...any) ([][][]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	result := p.leader.ExecParams(ctx, sql, textParams(args), nil, nil, nil).Read()
	return result.Rows, pg.Explain(result.Err)
}

func (p *postgres) relations(ctx context.Context, schemaName string) ([]relation, error) {
	rows, err := p.ask(ctx, `
		SELECT n.nspname, c.relname, c.relkind NOT IN ('r', 'p'), c.relispartition, (
			SELECT json_agg(a.attname ORDER BY k.place)
			FROM pg_constraint p, unnest(p.conkey) WITH ORDINALITY k (attnum, place), pg_attribute a
			WHERE p.conrelid = c.oid AND p.contype = 'p' AND a.attrelid = c.oid AND a.attnum = k.attnum)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND (n.nspname = $1::text
			OR $1::text = '' AND n.nspname = ANY (current_schemas(false)) AND pg_table_is_visible(c.oid))
		ORDER BY c.relname`, schemaName)
	list := make([]relation, len(rows))
	for i, row := range rows {
		list[i] = relation{
			name: string(row[1]), from: doubleQuote(string(row[0])) + "." + doubleQuote(string(row[1])),
			isView: row[2][0] == 't', isPart: row[3][0] == 't',
		}
		if row[4] != nil {
			err = errors.Join(err, json.Unmarshal(row[4], &list[i].key))
		}
	}
	return list, err
}

func (p *postgres) columns(ctx context.Context, from string) ([]column, error) {
	p.mu.Lock()
	statement, err := p.leader.Prepare(ctx, "", "SELECT * FROM "+from, nil)
	p.mu.Unlock()
	if err != nil {
		return nil, pg.Explain(err)
	}
	var oids []string
	for _, f := range statement.Fields {
		oids = append(oids, fmt.Sprint(f.DataTypeOID))
	}
	structured, err := p.ask(ctx, "SELECT oid FROM pg_type WHERE oid = ANY ($1::oid[]) AND (typcategory IN ('A', 'C') OR typname = 'record')", "{"+strings.Join(oids, ",")+"}")
	columns := make([]column, len(oids))
	for i, f := range statement.Fields {
		columns[i] = postgresColumn(f, slices.ContainsFunc(structured, func(row [][]byte) bool { return string(row[0]) == oids[i] }))
		columns[i].Name = f.Name
	}
	return columns, err
}

// freeze starts the snapshot that readers will join, and returns its name. The
// tables are locked first, since a TRUNCATE would show through a snapshot.
func (p *postgres) freeze(ctx context.Context, tables []string) (string, error) {
	names, err := json.Marshal(append([]string{}, tables...))
	if err != nil {
		return "", err
	}
	locks, err := p.ask(ctx, `
		SELECT coalesce('LOCK TABLE ' || string_agg(name, ', ') || ' IN ACCESS SHARE MODE;', '')
		FROM json_array_elements_text($1) name WHERE has_table_privilege(name, 'SELECT')`, string(names))
	if err != nil {
		return "", err
	}
	results, err := p.leader.Exec(ctx, beginSnapshot+string(locks[0][0])+"SELECT pg_export_snapshot()").ReadAll()
	if err != nil {
		return "", pg.Explain(err)
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

// size measures a table that can be read by ranges of pages, and gives 0 for any other.
func (p *postgres) size(ctx context.Context, table string) (pages, bytes int64, err error) {
	rows, err := p.ask(ctx, `
		SELECT pg_relation_size(c.oid) / current_setting('block_size')::bigint, pg_relation_size(c.oid)
		FROM pg_class c JOIN pg_am m ON m.oid = c.relam
		WHERE c.oid = $1::regclass AND m.amname = 'heap' AND NOT c.relhassubclass AND current_setting('server_version_num')::int >= 140000`, table)
	if err == nil && len(rows) > 0 {
		_, err = fmt.Sscan(string(rows[0][0])+" "+string(rows[0][1]), &pages, &bytes)
	}
	return pages, bytes, err
}

func (p *postgres) reader(ctx context.Context, snapshot string) (conn *pgconn.PgConn, err error) {
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		conn, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	p.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	if conn, err = pgconn.ConnectConfig(ctx, p.config); err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, beginSnapshot+"SET TRANSACTION SNAPSHOT '"+strings.ReplaceAll(snapshot, "'", "''")+"'").Close(); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

func (p *postgres) read(ctx context.Context, q query, emit func(record.Batch) error) error {
	conn, err := p.reader(ctx, q.snapshot)
	if err != nil {
		return pg.Explain(err)
	}
	formats := make([]int16, len(q.columns))
	for i, c := range q.columns {
		if c.binary {
			formats[i] = pgproto3.BinaryFormat
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := conn.ExecParams(ctx, q.sql, textParams(q.args), nil, nil, formats)
	rows := batcher{query: &q, emit: emit}
	for err == nil && result.NextRow() {
		err = rows.add(result.Values())
	}
	if err != nil {
		cancel() // or closing the result would read the rest of it
	}
	if _, closeErr := result.Close(); err == nil {
		err = pg.Explain(closeErr)
	}
	if err != nil {
		_ = conn.Close(ctx)
		return err
	}
	p.mu.Lock()
	p.idle = append(p.idle, conn)
	p.mu.Unlock()
	return rows.flush()
}

func (p *postgres) close() error {
	for _, conn := range append(p.idle, p.leader) {
		_ = conn.Close(context.Background()) // nothing was written, so nothing can be lost
	}
	return nil
}
