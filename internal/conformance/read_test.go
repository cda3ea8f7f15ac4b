package conformance

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/testenv"
)

// row holds the values that are not NULL, as text.
type row map[string]string

type table struct {
	columns map[string]string // dlt's name of each type
	rows    []row
}

// dataset is tables by name.
type dataset map[string]*table

// deltaReader is one Python process, since starting delta-rs takes longer than a case.
type deltaReader struct {
	mu      sync.Mutex
	input   io.Writer
	replies *bufio.Reader
}

func startDeltaReader(t *testing.T) *deltaReader {
	cmd := exec.Command(testenv.Python(t, "deltalake", "pyarrow"), "testdata/dump_delta.py")
	cmd.Env = testenv.Environ()
	input, err := cmd.StdinPipe()
	must(t, err)
	replies, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = input.Close(); _ = cmd.Wait() })
	return &deltaReader{input: input, replies: bufio.NewReader(replies)}
}

func (r *deltaReader) toParquet(t testing.TB, folder string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := filepath.Join(t.TempDir(), "table.parquet")
	_, _ = fmt.Fprintf(r.input, "%s\t%s\n", folder, path)
	if reply, err := r.replies.ReadString('\n'); reply != "ok\n" {
		t.Fatalf("delta-rs: %s%v", reply, err)
	}
	return path
}

// read returns the data tables, and the ids of the completed loads.
func (p *project) read() (tables dataset, loads []string) {
	tables = dataset{}
	switch p.kind {
	case "postgres":
		db, err := sql.Open("pgx", p.location+"&timezone=UTC")
		must(p.t, err)
		defer func() { _ = db.Close() }()
		p.readSQL(db, tables)
	case "duckdb":
		if _, err := os.Stat(p.location); err != nil {
			break
		}
		db, err := duck.OpenFile(p.t.Context(), env.New(p.dir, p.t.TempDir()), p.location, duck.ReadOnly, time.Minute)
		must(p.t, err)
		defer func() { _ = db.Close() }()
		p.readSQL(db.DB, tables)
	default:
		p.readFiles(tables)
	}
	for name, t := range tables {
		for _, r := range t.rows {
			if name == "_dlt_loads" && r["status"] == "0" {
				loads = append(loads, r["load_id"])
			}
		}
		if strings.HasPrefix(name, "_dlt_") {
			delete(tables, name)
		}
	}
	return tables, loads
}

func (p *project) query(db *sql.DB, query string) (result []row) {
	rows, err := db.QueryContext(p.t.Context(), query)
	must(p.t, err)
	defer func() { _ = rows.Close() }()
	names, _ := rows.Columns()
	values := make([]any, len(names))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for rows.Next() {
		must(p.t, rows.Scan(values...))
		r := row{}
		for i, value := range values {
			if text := value.(*sql.NullString); text.Valid {
				r[names[i]] = text.String
			}
		}
		result = append(result, r)
	}
	must(p.t, rows.Err())
	return result
}

var logicalTypes = map[string]string{
	"varchar": "text", "character varying": "text", "integer": "bigint(32)", "smallint": "bigint(16)", "double precision": "double",
	"boolean": "bool", "timestamp with time zone": "timestamp", "timestamp": "timestamp(naive)", "timestamp without time zone": "timestamp(naive)",
	"time without time zone": "time", "blob": "binary", "bytea": "binary", "jsonb": "json",
}

func (t *table) declare(name, physical string) {
	kind := strings.ToLower(physical)
	if logical, ok := logicalTypes[kind]; ok {
		kind = logical
	}
	if before, ok := t.columns[name]; ok && before != kind {
		kind = before + " in one file and " + kind + " in another"
	}
	t.columns[name] = kind
}

func (p *project) readRows(db *sql.DB, t *table, from string) {
	var columns []string
	for name, kind := range t.columns {
		value := "CAST(" + duck.Ident(name) + " AS VARCHAR)"
		if kind == "binary" && p.kind == "postgres" {
			value = "'0x' || encode(" + duck.Ident(name) + ", 'hex')"
		} else if kind == "binary" {
			value = "'0x' || lower(hex(" + duck.Ident(name) + "))"
		}
		columns = append(columns, value+" AS "+duck.Ident(name))
	}
	t.rows = p.query(db, "SELECT "+strings.Join(columns, ", ")+" FROM "+from)
}

func (p *project) readSQL(db *sql.DB, tables dataset) {
	for _, c := range p.query(db, `SELECT table_name, column_name, CASE data_type WHEN 'numeric'
		THEN 'decimal(' || numeric_precision || ',' || numeric_scale || ')' ELSE data_type END AS kind FROM information_schema.columns WHERE table_schema = 'ds'`) {
		if tables[c["table_name"]] == nil {
			tables[c["table_name"]] = &table{columns: map[string]string{}}
		}
		tables[c["table_name"]].declare(c["column_name"], c["kind"])
	}
	for name, t := range tables {
		p.readRows(db, t, duck.Ident("ds", name))
	}
}

func (p *project) readFiles(tables dataset) {
	root := filepath.Join(p.location, "ds")
	folders, _ := os.ReadDir(root)
	for _, folder := range folders {
		name, path := folder.Name(), filepath.Join(root, folder.Name())
		files, _ := filepath.Glob(path + "/*.parquet")
		if log, _ := filepath.Glob(path + "/_delta_log/*.json"); p.kind == "delta" {
			if files = nil; len(log) > 0 {
				files = []string{p.deltaRS.toParquet(p.t, path)}
			}
		}
		if loads, _ := filepath.Glob(path + "/*.jsonl"); name == "_dlt_loads" && len(loads) > 0 {
			tables[name] = &table{rows: p.query(p.engine.DB, "FROM read_json("+duck.Paths(loads)+", columns = {load_id: 'VARCHAR', status: 'VARCHAR'})")}
		}
		if len(files) == 0 {
			continue
		}
		t := &table{columns: map[string]string{}}
		for _, file := range files {
			columns, err := p.engine.Describe(p.t.Context(), "FROM read_parquet("+duck.Literal(file)+")")
			must(p.t, err)
			for _, c := range columns {
				t.declare(c.Name, c.Type)
			}
		}
		p.readRows(p.engine.DB, t, "read_parquet("+duck.Paths(files)+", union_by_name = true)")
		tables[name] = t
	}
}

// expect compares some columns of a table: values joined by ":", and sorted rows by spaces.
func (p *project) expect(name, columns, want string) {
	p.t.Helper()
	tables, _ := p.read()
	if got := tables.text(name, columns); got != want {
		p.t.Errorf("%s(%s):\n got %.500s\nwant %.500s", name, columns, got, want)
	}
}

func (d dataset) text(name, columns string) string {
	if d[name] == nil {
		return ""
	}
	var lines []string
	for _, r := range d[name].rows {
		values := strings.Split(columns, ", ")
		for i, column := range values {
			values[i] = r[column]
		}
		lines = append(lines, strings.Join(values, ":"))
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}
