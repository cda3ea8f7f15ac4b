package sqldb_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"silt/internal/env"
	"silt/internal/record"
	"silt/internal/source"
	"silt/internal/source/sourcetest"
	"silt/internal/source/sqldb"
)

// through puts a proxy before a server. Once that has sent so many bytes on a
// connection, the proxy calls halfway, and cuts the connection if told to.
func (s server) through(t *testing.T, bytes int64, halfway func() (cut bool)) server {
	u, err := url.Parse(s.url)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn, target string) {
		defer func() { _ = client.Close() }()
		upstream, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
		if _, err := io.CopyN(client, upstream, bytes); err == nil && !halfway() {
			_, _ = io.Copy(client, upstream)
		}
	}
	go func(target string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	s.url = u.String()
	return s
}

func TestServers(t *testing.T) {
	for _, kind := range []string{"postgres", "mysql"} {
		t.Run(kind, func(t *testing.T) {
			s := start(t, kind)
			s.fill(t, "orders", 100_000)
			t.Run("dropped connection", s.testDroppedConnection)
			t.Run("busy table", s.testBusyTable)
			t.Run("zones", s.testZones)
			t.Run("refused login", s.testRefusedLogin)
		})
	}
}

func (s server) testDroppedConnection(t *testing.T) {
	p := s.project(t, "query: SELECT 1 AS id, table_name: orders")
	p.Run()
	p.SetSource("{type: sql_database, credentials: %q, table: orders, write_disposition: replace}", s.through(t, 3<<20, func() bool { return true }).url)
	p.Fail("orders")
	p.Want("SELECT id FROM orders", "1")
}

func (s server) testBusyTable(t *testing.T) {
	s.exec(t, "CREATE TABLE refunds (id int); INSERT INTO refunds VALUES (1)")
	write := sync.OnceFunc(func() {
		s.exec(t, "INSERT INTO orders (id) VALUES (100000); UPDATE orders SET quantity = 4 WHERE id IN (0, 50000, 99999); INSERT INTO refunds VALUES (2)")
	})
	p := s.through(t, 100<<10, func() bool { write(); return false }).project(t, "table_names: [orders, refunds], incremental: id")
	const summary = "SELECT count(*), count(DISTINCT id), max(quantity), (SELECT count(*) FROM refunds) FROM orders"
	p.Run()
	p.Want(summary, "100000|100000|3|1")
	s.exec(t, "UPDATE orders SET quantity = 3")
	p.Run()
	p.Want("SELECT count(*), (SELECT count(*) FROM refunds) FROM orders WHERE id = 100000", "1|2")
}

func (s server) testZones(t *testing.T) {
	clock, setZone := "timestamp", "ALTER ROLE CURRENT_USER SET timezone = '%s'"
	if s.kind == "mysql" {
		clock, setZone = "datetime", "SET GLOBAL time_zone = '%s'"
		defer s.exec(t, "SET GLOBAL time_zone = DEFAULT") // other tests use this server
	}
	s.exec(t, "CREATE TABLE shifts (began "+clock+")")
	p := s.project(t, "table: shifts, incremental: began")
	for hour, zone := range []string{"+09:00", "-07:00", "+09:00"} {
		s.exec(t, fmt.Sprintf(setZone+"; INSERT INTO shifts VALUES ('2031-03-05 1%d:00:00')", zone, hour))
		p.Run()
	}
	p.Want("SELECT strftime(began, '%H'), typeof(began) FROM shifts", "10|TIMESTAMP; 11|TIMESTAMP; 12|TIMESTAMP")
}

func (s server) testRefusedLogin(t *testing.T) {
	const secret = "mark/er+9#x"
	u, _ := url.Parse(s.url)
	for _, credentials := range []string{
		fmt.Sprintf("%s://nobody:%s@%s/nothing", u.Scheme, secret, u.Host),
		fmt.Sprintf("%s://nobody:%s@%s/nothing?sslmode=odd", u.Scheme, url.QueryEscape(secret), u.Host),
		fmt.Sprintf("%s://nobody:%s@127.0.0.1:port/x", u.Scheme, secret),
		fmt.Sprintf("{drivername: %s, host: 127.0.0.1, port: %s, username: nobody, database: nothing, password: '%s'}", u.Scheme, u.Port(), secret),
	} {
		p := sourcetest.New(t, "type: sql_database\ncredentials: "+credentials)
		p.WantHidden(p.Fail(), secret, url.QueryEscape(secret), "er+9")
	}
}

// counter is a run that wants everything, and a sink that decodes it.
type counter struct {
	source.Run
	source.Sink
	rows int
}

func (*counter) Selected(string) bool { return true }
func (*counter) Limit() int64         { return 0 }
func (*counter) Parts() int           { return 2 }

func (c *counter) Emit(chunk source.Chunk) error {
	defer chunk.Batch.Release()
	return chunk.Batch.Decode(new(record.Row), record.VisitFunc(func(*record.Row) error { c.rows++; return nil }))
}

// readApart reads each split with a source of its own, as other processes would, after calling between.
func readApart(t testing.TB, p *sourcetest.Project, between func()) (splits, rows int) {
	project, err := p.Open()
	if err != nil {
		t.Fatal(err)
	}
	open := func() *sqldb.Source {
		s, err := sqldb.Open(env.New(p.Dir, p.Dir), project.Manifest().Sources[0])
		if err == nil {
			_, err = s.Resources(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	run, planner := &counter{}, open()
	list, err := planner.Splits(t.Context(), run)
	between()
	for _, split := range list {
		reader := open()
		err = errors.Join(err, reader.Read(t.Context(), run, split, run), reader.Close())
	}
	if err := errors.Join(err, planner.Close()); err != nil {
		t.Fatal(err)
	}
	return len(list), run.rows
}

func TestPostgresRangesShareOneSnapshot(t *testing.T) {
	s := start(t, "postgres")
	s.fill(t, "orders", 100_000)
	splits, rows := readApart(t, s.project(t, "table: orders"), func() { s.exec(t, "DELETE FROM orders WHERE id % 2 = 0") })
	if splits < 2 || rows != 100_000 {
		t.Errorf("%d rows in %d splits", rows, splits)
	}
}

func TestPostgresPartitionsAndSchemas(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE SCHEMA "Sales"; CREATE TABLE "Sales".days (n int) PARTITION BY LIST (n);
		CREATE TABLE "Sales".first PARTITION OF "Sales".days FOR VALUES IN (1); INSERT INTO "Sales".days VALUES (1)`)
	p := s.project(t, "schema: Sales, table_name: t")
	p.Run()
	p.SetSource("{type: sql_database.sql_table, credentials: %q, table: Sales.days, with_args: {table_name: t}}", s.url)
	p.Run()
	p.Want("SELECT n FROM t", "1; 1")
}

// BenchmarkRead reads and decodes a table of twelve columns, on one core and without loading it.
func BenchmarkRead(b *testing.B) {
	const rows = 1_000_000
	for _, kind := range []string{"postgres", "mysql", "sqlite", "duckdb"} {
		b.Run(kind, func(b *testing.B) {
			s := start(b, kind)
			s.fill(b, "orders", rows)
			p, before := s.project(b, "table: orders"), sourcetest.CPUSeconds()
			for b.Loop() {
				if _, read := readApart(b, p, func() {}); read != rows {
					b.Fatalf("read %d rows", read)
				}
			}
			b.ReportMetric((sourcetest.CPUSeconds()-before)/float64(b.N), "cpu-s/op")
		})
	}
}
