package sqldb_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/runner"
)

// server is a real database, and a way to change it.
type server struct {
	kind, url string
	exec      func(t testing.TB, statements string)
}

func start(t testing.TB, kind string) server {
	s, dir := server{kind: kind}, t.TempDir()
	driver, address := "", ""
	switch kind {
	case "postgres":
		s.url = testenv.Postgres(t)
		driver, address = "pgx", s.url
	case "mysql":
		s.url = testenv.MariaDB(t)
		host, database, _ := strings.Cut(strings.TrimPrefix(s.url, "mysql://root@"), "/")
		driver, address = "mysql", "root@tcp("+host+")/"+database+"?multiStatements=true&sql_mode=ANSI_QUOTES"
	default:
		driver, address = "sqlite3", filepath.Join(dir, "in #1.db")
		s.url = kind + ":///" + address
	}
	s.exec = func(t testing.TB, statements string) {
		t.Helper()
		var db interface {
			Exec(string, ...any) (sql.Result, error)
			Close() error
		}
		var err error
		if kind == "duckdb" {
			db, err = duck.OpenFile(t.Context(), env.New(dir, dir), address, duck.ReadWrite, 0)
		} else {
			db, err = sql.Open(driver, address)
		}
		if err == nil {
			_, err = db.Exec(statements)
			_ = db.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s server) project(t testing.TB, keys string) *sourcetest.Project {
	return sourcetest.New(t, "{type: sql_database, credentials: %q, %s}", s.url, keys)
}

func TestEveryDatabase(t *testing.T) {
	for _, kind := range []string{"postgres", "mysql", "sqlite", "duckdb"} {
		t.Run(kind, func(t *testing.T) {
			s := start(t, kind)
			t.Run("catalogue", s.testCatalogue)
			t.Run("types", s.testTypes)
			t.Run("cursor", s.testCursor)
			t.Run("text cursors", s.testTextCursors)
			t.Run("limit", s.testLimit)
		})
	}
}

func (s server) testCatalogue(t *testing.T) {
	s.exec(t, `CREATE TABLE "Order ""Lines%s" (b int, a int, note varchar(9), card varchar(9), PRIMARY KEY (a, b));
		INSERT INTO "Order ""Lines%s" VALUES (1, 1, 'old', 'x'), (2, 1, '', 'y');
		CREATE TABLE nothing_yet (id int, born date); CREATE VIEW seen AS SELECT 1 AS one`)
	p := s.project(t, "write_disposition: merge, excluded_columns: card")
	p.Run()
	s.exec(t, `UPDATE "Order ""Lines%s" SET note = 'new' WHERE b = 1`)
	p.Run()
	p.Want("SELECT * EXCLUDE (_dlt_id, _dlt_load_id) FROM order_lines_s ORDER BY b", "1|1|new; 2|1|")
	p.WantTypes("nothing_yet", "id BIGINT; born DATE")
	p.Want("SELECT count(*) FROM information_schema.tables WHERE table_name = 'seen'", "0")

	p = s.project(t, `table_names: [seen], resources: [{name: sums, query: "SELECT a, count(*) AS n FROM \"Order \"\"Lines%s\" GROUP BY a -- all\n;"}]`)
	if s.kind == "mysql" {
		p = s.project(t, "table_names: [seen], resources: [{name: sums, query: 'SELECT a, count(*) AS n FROM `Order \"Lines%s` GROUP BY a;'}]")
	}
	p.Run()
	p.Want("SELECT one, a, n FROM seen, sums", "1|1|2")
	s.project(t, "table_names: [nothing_yat]").Fail(`did you mean "nothing_yet"`)
	s.project(t, "resources: [{name: nothing_yet, excluded_columns: [bron]}]").Fail(`no column "bron"`)
	s.project(t, "excluded_columns: [crad]").Fail(`no table has a column "crad"`)
	s.project(t, "query: 'SELECT nosuch FROM seen'").Fail("nosuch")
}

func (s server) testTypes(t *testing.T) {
	for i, c := range typeCases[s.kind] {
		t.Run(c.declared, func(t *testing.T) {
			s.exec(t, fmt.Sprintf("CREATE TABLE type%d (v %s); INSERT INTO type%[1]d VALUES (%[3]s), (NULL)", i, c.declared, c.literal))
			p := s.project(t, fmt.Sprintf("table: type%d, table_name: t", i))
			p.Run()
			name, _, _ := strings.Cut(c.column, " ")
			p.Want(fmt.Sprintf("SELECT '%s ' || typeof(%[1]s), %[1]s::text, (SELECT count(*) FROM t) FROM t WHERE %[1]s IS NOT NULL", name), c.column+"|"+c.value+"|2")
		})
	}
}

func (s server) testCursor(t *testing.T) {
	clock := map[bool]string{true: "datetime(6)", false: "timestamp"}[s.kind == "mysql"]
	s.exec(t, `CREATE TABLE events (id int PRIMARY KEY, seen_at `+clock+`);
		INSERT INTO events VALUES (1, '2031-01-01 00:00:00'), (2, '2031-03-05 10:00:00.654321')`)
	p := s.project(t, "table: events, incremental: seen_at")
	for range 3 {
		p.Run()
	}
	s.exec(t, `INSERT INTO events VALUES (3, '2031-03-05 10:00:00.654321'), (4, '2031-03-05 10:00:00.654322'), (5, '2031-03-05 10:00:00.654320')`)
	p.Run()
	p.Want("SELECT id FROM events ORDER BY id", "1; 2; 3; 4")
	if log := p.Log.String(); !strings.Contains(log, " >= ") {
		t.Errorf("the cursor is not in the query: %s", log)
	}
	s.exec(t, `INSERT INTO events VALUES (6, NULL)`)
	p.Fail("seen_at")

	p = s.project(t, "table: events, write_disposition: merge, incremental: {cursor_path: id, initial_value: 5, lag: 1.5, last_value_func: min}")
	p.Run()
	s.exec(t, `INSERT INTO events VALUES (0, NULL); UPDATE events SET seen_at = NULL`)
	p.Run()
	p.Want("SELECT id FROM events WHERE seen_at IS NULL ORDER BY id", "0; 1; 2")
}

// A database may order text by other rules than the cursor does, and must not drop rows for that.
func (s server) testTextCursors(t *testing.T) {
	collation := map[string]string{"sqlite": "COLLATE NOCASE", "duckdb": "COLLATE NOCASE"}[s.kind]
	s.exec(t, `CREATE TABLE words (id int, word varchar(40) `+collation+`, stamp varchar(40)); INSERT INTO words VALUES (1, 'Z''; --', '2031-03-05T01:00:00+03:00')`)
	p := s.project(t, "resources: [{name: by_word, table: words, incremental: word}, {name: by_stamp, table: words, incremental: stamp}]")
	p.Run()
	s.exec(t, `INSERT INTO words VALUES (2, 'a', '2031-03-04T23:00:00Z')`)
	p.Run()
	p.Want("SELECT id FROM by_word UNION ALL SELECT id FROM by_stamp", "1; 2; 1; 2")
}

// fill makes a table of twelve columns whose ids count from 0. rows is a power of ten.
func (s server) fill(t testing.TB, table string, rows int) {
	id, from := "0", ""
	for n := 1; n < rows; n *= 10 {
		id, from = fmt.Sprintf("%s + d%d.n * %[2]d", id, n), fmt.Sprintf("%s, digits d%d", from, n)
	}
	s.exec(t, fmt.Sprintf(`CREATE TABLE digits (n int); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		CREATE TABLE %s (id bigint, customer int, quantity int, amount decimal(12, 2), weight double precision, paid boolean,
			placed timestamp, due date, status varchar(9), country varchar(2), email varchar(40), note varchar(80));
		INSERT INTO %[1]s SELECT %s, 4711, 3, 19.90, 1.25, true, '2031-03-05 10:00:00', '2031-04-01', 'shipped', 'NZ', 'someone@example.com', 'Leave it by the door, under the bench' FROM %s;
		DROP TABLE digits`, table, id, from[2:]))
}

func (s server) testLimit(t *testing.T) {
	s.fill(t, "many", 100_000)
	p := s.project(t, "resources: [{name: a, table: many}, {name: b, table: many}]")
	if err := p.Try(runner.PipelineOptions{Limit: 7}); err != nil {
		t.Fatal(err)
	}
	p.Want("SELECT count(*) FROM a UNION ALL SELECT count(*) FROM b", "7; 7")
}
