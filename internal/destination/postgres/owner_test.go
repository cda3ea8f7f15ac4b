package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/manifest"
	"silt/runner"
)

// owned is a dataset, and its owner's own connection to the server.
type owned struct {
	*desttest.Harness
	db  *sql.DB
	url string
}

func newOwned(t *testing.T) *owned {
	address := testenv.Postgres(t)
	db, err := sql.Open("pgx", address)
	o := &owned{Harness: desttest.New(t, configOf(address), "ds"), db: db, url: address}
	o.Must(err)
	t.Cleanup(func() { _ = db.Close() })
	return o
}

func configOf(address string) *manifest.Destination {
	return &manifest.Destination{Type: "postgres", Credentials: manifest.Credentials{URL: manifest.Secret(address)}}
}

func (o *owned) exec(statements string) {
	o.T.Helper()
	_, err := o.db.ExecContext(o.T.Context(), statements)
	o.Must(err)
}

type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (o *owned) wantFrom(from querier, query, want string) {
	o.T.Helper()
	var got string
	lines := "SELECT coalesce(string_agg(line::text, ' ' ORDER BY line::text), '') FROM (" + query + ") AS line"
	o.Must(from.QueryRowContext(o.T.Context(), lines).Scan(&got))
	if got != want {
		o.T.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func (o *owned) want(query, want string) {
	o.T.Helper()
	o.wantFrom(o.db, query, want)
}

// role makes a role that can log in, and returns a harness that works as it. Roles are the whole server's.
func (o *owned) role() (string, *desttest.Harness) {
	name := fmt.Sprint("role", time.Now().UnixNano())
	o.exec("CREATE ROLE " + name + " LOGIN PASSWORD 'secret'")
	address, _ := url.Parse(o.url)
	address.User = url.UserPassword(name, "secret")
	return name, desttest.New(o.T, configOf(address.String()), "ds")
}

func anew(pkg *load.Package) *load.Package {
	pkg.Families[0].Fresh = true
	return pkg
}

func refused(h *desttest.Harness, pkg *load.Package, parts ...string) {
	h.T.Helper()
	err := h.Open().Commit(h.T.Context(), pkg)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error()+fault.Hint(err), part) {
			h.T.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func (o *owned) project(resource string) *sourcetest.Project {
	p := sourcetest.New(o.T, "{}")
	p.Write("dlt_project.yml", fmt.Sprintf(`
		destinations: {db: {type: postgres, credentials: %q}}
		pipelines: {p: {source: src, destination: db, dataset_name: ds}}
		sources: {src: {type: filesystem, bucket_url: in, resources: [{name: t, file_glob: "*", %s}]}}`, o.url, resource))
	return p
}

func TestColumnsKeepTheTypesThatTheirOwnerGave(t *testing.T) {
	const id = "c0ffee00-0000-4000-8000-00000000000"
	for _, disposition := range []string{"append", "replace", "merge"} {
		o := newOwned(t)
		p := o.project("primary_key: u, write_disposition: " + disposition)
		p.Write("in/a.jsonl", `{"u":"`+id+`1","r":1.5,"m":1.5,"i":"1 day","n":1.5,"small":1,"c":"a","e":"sad","d":1.5}`)
		p.Run()
		o.exec(`CREATE TYPE mood AS ENUM ('sad', 'glad'); DELETE FROM ds.t;
			ALTER TABLE ds.t ALTER u TYPE uuid USING u::uuid, ALTER r TYPE real, ALTER m TYPE money USING m::numeric::money,
				ALTER i TYPE interval USING i::interval, ALTER n TYPE numeric, ALTER small TYPE integer, ALTER c TYPE char(3),
				ALTER e TYPE mood USING e::mood, ALTER d TYPE numeric(6,2)`)
		p.Write("in/a.jsonl", `{"u":"`+id+`2","r":12.5,"m":12.5,"i":"2 hours","n":12.125,"small":7,"c":"abc","e":"glad","d":12.5}`)
		for _, refresh := range []bool{false, true} {
			o.Must(p.Try(runner.PipelineOptions{FullRefresh: refresh}))
			o.want("SELECT u, r, m::numeric, i, n, small, c, e, d FROM ds.t", "("+id+"2,12.5,12.50,02:00:00,12.125,7,abc,glad,12.50)")
			o.want("SELECT pg_typeof(u), pg_typeof(r), pg_typeof(small), pg_typeof(d) FROM ds.t", "(uuid,real,integer,numeric)")
		}
		p.Want("SELECT r, small, e FROM t", "12.5|7|glad")
		p.Write("in/a.jsonl", `{"u":"`+id+`3","c":"too long"}`)
		p.Fail("column c is character(3)")
		p.Write("in/a.jsonl", `{"u":"none"}`)
		p.Fail("column u is uuid")
	}
}

func TestTheOwnersNotNullAndDefaultsStay(t *testing.T) {
	o := newOwned(t)
	p := o.project("")
	p.Write("in/a.jsonl", `{"id":1,"v":"a"}`)
	p.Run()
	o.exec(`ALTER TABLE ds.t ALTER v SET NOT NULL, ADD note text NOT NULL DEFAULT 'none', ADD twice bigint GENERATED ALWAYS AS (2 * id) STORED,
		ADD serial bigint GENERATED ALWAYS AS IDENTITY`)
	p.Write("in/a.jsonl", `{"id":2,"v":"b"}`)
	p.Run()
	o.want("SELECT id, note, twice, serial FROM ds.t", "(1,none,2,1) (2,none,4,2)")
	o.Must(p.Try(runner.PipelineOptions{FullRefresh: true}))
	p.Write("in/a.jsonl", `{"id":3}`)
	if text := p.Fail(`"v"`, "not-null"); strings.Contains(text, "finishes it") {
		t.Errorf("the failure will repeat: %s", text)
	}
	o.want("SELECT id, note, twice FROM ds.t", "(2,none,4)")
}

func TestATableThatIsMadeAnewKeepsWhatItsOwnerAdded(t *testing.T) {
	o := newOwned(t)
	reader, _ := o.role()
	tables := desttest.Orders("1:a")
	tables[1] = "SELECT *, 1 AS gone, 1 AS retyped FROM (" + tables[1] + ")"
	o.Load(desttest.Append, tables...)
	o.exec(`GRANT SELECT ON ds.orders, ds.orders__items TO ` + reader + `; ALTER TABLE ds.orders ENABLE ROW LEVEL SECURITY;
		CREATE POLICY small ON ds.orders USING (id < 5); CREATE INDEX by_id ON ds.orders (id); CREATE INDEX by_retyped ON ds.orders (retyped);
		CREATE VIEW public.report AS SELECT id, v FROM ds.orders; CREATE PUBLICATION some_tables FOR TABLE ds.orders`)

	o.Commit(anew(o.Package(desttest.Append, "orders", "SELECT 2::BIGINT AS id, 'b' AS v, 'text' AS retyped, 'x' AS _dlt_id, true AS added")))
	o.want("SELECT * FROM public.report", "(2,b)")
	o.Expect("orders", "* EXCLUDE _dlt_load_id", "2:b:x:text:true")
	o.want("SELECT count(*), has_table_privilege('"+reader+"', 'ds.orders__items', 'SELECT') FROM ds.orders__items", "(0,t)")
	o.want("SELECT relrowsecurity, has_table_privilege('"+reader+"', oid, 'SELECT') FROM pg_class WHERE relname = 'orders'", "(t,t)")
	o.want(`SELECT polname FROM pg_policy UNION ALL SELECT indexname FROM pg_indexes WHERE indexname LIKE 'by%'
		UNION ALL SELECT pubname FROM pg_publication_tables`, "(by_id) (by_retyped) (small) (some_tables)")

	refused(o.Harness, anew(o.Package(desttest.Append, "orders", "SELECT 3::BIGINT AS id, 'c' AS v")), "retyped", "by_retyped")
	refused(o.Harness, anew(o.Package(desttest.Append, "orders", "SELECT 3::BIGINT AS id, 3 AS v, '' AS retyped")), "report")
	o.want("SELECT * FROM public.report", "(2,b)")
}

func TestReadersSeeOldRowsOrNew(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, desttest.Orders("1:a")...)
	begin := func(first string) *sql.Tx {
		tx, err := o.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		o.Must(err)
		t.Cleanup(func() { _ = tx.Rollback() })
		o.wantFrom(tx, first, "(1)")
		return tx
	}
	// One has only taken its snapshot, and the other also holds a lock on the table.
	early, reading, view := begin("SELECT 1"), begin("SELECT id FROM ds.orders"), o.View()
	o.Load(desttest.Replace, desttest.Orders("2:b")...)
	o.Commit(anew(o.Package(desttest.Append, desttest.Orders("3:c")...)))
	o.wantFrom(early, "SELECT id FROM ds.orders", "(1)")
	o.wantFrom(reading, "SELECT id FROM ds.orders", "(1)")
	query, err := view.Select(t.Context(), "orders", nil)
	if o.Must(err); o.Text("id", query) != "1" {
		t.Errorf("the view has %s", o.Text("id", query))
	}
}

func TestALoadThatWaitsToAlterATableLetsReadersPass(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, "t", "SELECT 1 AS a")
	long, err := o.db.BeginTx(t.Context(), nil)
	o.Must(err)
	o.wantFrom(long, "SELECT a FROM ds.t", "(1)")
	pkg, d, committed := o.Package(desttest.Append, "t", "SELECT 2 AS a, 2 AS b"), o.Open(), make(chan error)
	go func() { committed <- d.Commit(t.Context(), pkg) }()
	for waiting := false; !waiting; {
		o.Must(o.db.QueryRowContext(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'ds.t'::regclass AND NOT granted)").Scan(&waiting))
	}
	o.exec("SET lock_timeout = '20s'; SELECT * FROM ds.t")
	o.Must(errors.Join(long.Rollback(), <-committed))
	o.Expect("t", "a, b", "1:NULL 2:2")
}

func TestAViewNoticesThatAnotherProgramTruncatedItsTable(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, "orders", "SELECT 1 AS id")
	view := o.View()
	o.exec("TRUNCATE ds.orders")
	if _, err := view.Select(t.Context(), "orders", nil); !errors.Is(err, destination.ErrConflict) {
		t.Errorf("got %v, want a conflict and not an empty table", err)
	}
}

func TestLoadsUnderAPublicationOfAllTables(t *testing.T) {
	o := newOwned(t)
	o.Tracked = true
	o.exec("CREATE PUBLICATION everything FOR ALL TABLES")
	for range 2 {
		o.Load(desttest.Merge, desttest.Orders("1:a")...)
		o.Load(desttest.History(), "history", "SELECT uuid()::VARCHAR AS _dlt_id")
		o.Load(desttest.Replace, "replaced", "SELECT 1 AS a")
	}
	pkg, d := o.Package(desttest.Append, "t", "SELECT 1 AS a"), o.Open()
	for i := range 101 { // old states are deleted at every fiftieth
		pkg.ID = load.NewID(pkg.ID)
		o.Must(d.Commit(t.Context(), o.WithState(pkg, fmt.Sprint(i))))
	}
	_, err := d.Optimize(t.Context(), destination.OptimizeOptions{Retain: new(time.Duration)})
	o.Must(err)
	o.ExpectOrders("1:a")
	o.want("SELECT (SELECT count(*) FROM ds._dlt_pipeline_state), (SELECT count(*) FROM ds._dlt_removed__orders)", "(51,0)")
}

func TestDeletesDoNotSpreadToTheOwnersTables(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Merge, desttest.Orders("1:a")...)
	o.exec(`ALTER TABLE ds.orders ADD UNIQUE (id); CREATE TABLE notes (id bigint CONSTRAINT of_order REFERENCES ds.orders (id) ON DELETE CASCADE);
		INSERT INTO notes VALUES (1)`)
	for _, write := range []load.Write{desttest.Replace, desttest.Merge} {
		refused(o.Harness, o.Package(write, desttest.Orders("1:b")...), "of_order", "DEFERRABLE")
	}
	o.exec("ALTER TABLE notes DROP CONSTRAINT of_order, ADD FOREIGN KEY (id) REFERENCES ds.orders (id) ON DELETE NO ACTION DEFERRABLE INITIALLY DEFERRED")
	o.Load(desttest.Replace, desttest.Orders("1:b")...)
	o.Load(desttest.Merge, desttest.Orders("1:c")...)
	o.want("SELECT v FROM notes JOIN ds.orders USING (id)", "(c)")
}

// The dataset is as dlt leaves it: its grants are older than silt's own tables.
func TestOtherRolesKeepTheirRightsAndGainNone(t *testing.T) {
	o := newOwned(t)
	o.Tracked = true
	name, other := o.role()
	other.Tracked = true
	o.Load(desttest.Merge, desttest.Orders("1:a", "9:secret")...)
	o.exec(`DROP TABLE ds._dlt_commits; GRANT USAGE ON SCHEMA ds TO ` + name + `;
		GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA ds TO ` + name + `; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ` + name)
	refused(other, other.Package(desttest.Merge, desttest.Orders("1:b")...), "_dlt_commits", "may create tables")
	o.Commit(o.Deletion(9))
	other.Load(desttest.Merge, desttest.Orders("1:b")...)
	other.ExpectOrders("1:b")
	tx, err := o.db.BeginTx(t.Context(), nil)
	o.Must(err)
	o.wantFrom(tx, "SELECT v FROM ds._dlt_removed__orders", "(secret)")
	o.wantFrom(tx, "SELECT set_config('role', '"+name+"', true) <> ''", "(t)")
	o.wantFrom(tx, "SELECT v FROM ds._dlt_removed__orders", "")
	o.Must(tx.Rollback())

	// A policy would hide stored rows from the replace, which would then leave them.
	o.exec("ALTER TABLE ds.orders ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON ds.orders USING (id > 5) WITH CHECK (true)")
	refused(other, other.Package(desttest.Merge, desttest.Orders("1:c")...), "row-level security", "orders")
}

func TestNoValueIsCutOrRounded(t *testing.T) {
	o := newOwned(t)
	row := func(code, ratio, day string) *load.Package {
		return anew(o.Package(desttest.Append, "t", fmt.Sprintf("SELECT '%s' AS code, %s::DOUBLE AS ratio, TIMESTAMP '%s' AS day", code, ratio, day)))
	}
	o.Commit(row("a", "1", "2024-01-02"))
	o.exec("CREATE DOMAIN short AS varchar(3); ALTER TABLE ds.t ALTER code TYPE short, ALTER ratio TYPE numeric(6,2), ALTER day TYPE date")
	o.Commit(row("abc", "0.25", "2024-01-03"))
	refused(o.Harness, row("abcdef", "1", "2024-01-02"), "column code", "too long")
	refused(o.Harness, row("a", "0.333", "2024-01-02"), "column ratio", "0.333")
	refused(o.Harness, row("a", "1", "2024-01-02 03:04"), "column day", "03:04")
	o.want("SELECT code, ratio, day FROM ds.t", "(abc,0.25,2024-01-03)")
}

func TestAnOwnersNotNullLeavesTheTypeFreeAndADefaultLeavesNulls(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, "t", "SELECT 1 AS a, 'x' AS b")
	o.exec("ALTER TABLE ds.t ALTER a SET NOT NULL, ALTER b SET DEFAULT 'none'")
	o.Commit(anew(o.Package(desttest.Append, "t", "SELECT 'text' AS a, NULL::VARCHAR AS b")))
	o.want("SELECT a, b, attnotnull FROM ds.t, pg_attribute WHERE attrelid = 'ds.t'::regclass AND attname = 'a'", "(text,,t)")
}

func TestAReplaceEmptiesATableThatTakesNoDeletes(t *testing.T) {
	for _, obstacle := range []string{
		`CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
			CREATE TRIGGER soft BEFORE DELETE ON ds.t FOR EACH ROW EXECUTE FUNCTION keep()`,
		"CREATE RULE soft AS ON DELETE TO ds.t DO INSTEAD NOTHING",
		"CREATE PUBLICATION some_columns FOR TABLE ds.t (a)",
	} {
		o := newOwned(t)
		o.Load(desttest.Replace, "t", "SELECT 1 AS a")
		o.exec(obstacle)
		o.Load(desttest.Replace, "t", "SELECT 2 AS a")
		o.want("SELECT a FROM ds.t", "(2)")
	}
}

func TestATableWithNothingToKeepGetsItsNewColumnsInOrder(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, "t", "SELECT 1 AS a, 2 AS gone")
	o.Commit(anew(o.Package(desttest.Append, "t", "SELECT 3 AS first, 4 AS a")))
	o.want("SELECT attnum, attname FROM pg_attribute WHERE attrelid = 'ds.t'::regclass AND attnum IN (1, 2)", "(1,first) (2,a)")
}

func TestAChildTableMayCascade(t *testing.T) {
	o := newOwned(t)
	o.Tracked = true
	o.Load(desttest.Merge, desttest.Orders("1:a", "2:b")...)
	o.exec(`ALTER TABLE ds.orders ADD UNIQUE (_dlt_id);
		ALTER TABLE ds.orders__items ADD FOREIGN KEY (_dlt_parent_id) REFERENCES ds.orders (_dlt_id) ON DELETE CASCADE`)
	unknown := o.ChangesAfter("orders__items", func() {
		o.Load(desttest.Merge, desttest.Orders("1:c")...)
		o.Commit(o.Deletion(2))
	})
	if o.ExpectOrders("1:c"); unknown != "" {
		t.Error(unknown)
	}
}

func TestASideTableKeepsNothingThatItsOwnerDropped(t *testing.T) {
	for _, drop := range []string{"ALTER TABLE ds.t DROP secret", "DROP TABLE ds.t"} {
		o := newOwned(t)
		o.Tracked = true
		for range 2 {
			o.Load(desttest.Merge, "t", "SELECT 1 AS id, 'x' AS secret")
		}
		o.exec(drop)
		o.Load(desttest.Append, "other", "SELECT 1 AS a")
		o.want("SELECT table_name FROM information_schema.columns WHERE column_name = 'secret'", "")
	}
}

func TestATypeThatIsChangedBackIsSiltsAgain(t *testing.T) {
	o := newOwned(t)
	o.Load(desttest.Append, "t", "SELECT 1::BIGINT AS a")
	o.exec("ALTER TABLE ds.t ALTER a TYPE integer")
	o.Load(desttest.Append, "t", "SELECT 2::INTEGER AS a")
	o.exec("ALTER TABLE ds.t ALTER a TYPE bigint")
	o.Commit(anew(o.Package(desttest.Append, "t", "SELECT 'text' AS a")))
	o.want("SELECT a FROM ds.t", "(text)")
}
