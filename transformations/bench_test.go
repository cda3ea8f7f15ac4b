package transformations_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/transformations"
)

// BenchmarkTwentyMillionRows sets a run, from Delta to Delta in 1 GB, against DuckDB writing the same query as Parquet.
func BenchmarkTwentyMillionRows(b *testing.B) {
	p := newProject(b, "{o: {write_disposition: replace}}")
	p.input, p.output = onDelta, onDelta
	for part := range 4 {
		p.load("orders", fmt.Sprintf(`SELECT i AS id, 'customer ' || hash(i) %% 50000 AS customer, (hash(i + 1) %% 10000)::BIGINT AS amount,
			TIMESTAMPTZ '2024-01-01' + INTERVAL (i) SECOND AS placed, left(to_base64(uuid()::BLOB), 14) AS _dlt_id FROM range(%d, %d) AS t(i)`, part*5_000_000, (part+1)*5_000_000))
	}
	files, _ := filepath.Glob(filepath.Join(p.root, "a", "raw", "orders", "*.parquet"))
	for _, c := range [][2]string{
		{"aggregate", "SELECT customer, date_trunc('month', placed::TIMESTAMP) AS month, sum(amount) AS total, count(*) AS orders FROM new.orders GROUP BY ALL"},
		{"every column", "SELECT *, amount * 2 AS twice FROM new.orders"},
		{"some columns", "SELECT id, upper(customer) AS customer, amount * 2 AS twice, placed FROM new.orders"},
	} {
		b.Run(c[0], func(b *testing.B) {
			p.tb = b
			p.step("o.sql", c[1])
			t := p.open(0)
			t.Cache.Env.Runtime.MemoryLimit = 1 << 30
			var alone time.Duration
			for b.Loop() {
				_, err := t.Run(b.Context(), transformations.Options{FullRefresh: true})
				p.must(err)
				b.StopTimer()
				started, target := time.Now(), filepath.Join(p.root, "alone")
				db, err := duck.Open(t.Cache.Env)
				p.must(err)
				p.must(db.Run(b.Context(), "CREATE SCHEMA new; CREATE VIEW new.orders AS FROM "+duck.Parquet(files)+
					"; COPY ("+c[1]+") TO "+duck.Literal(target)+" (FORMAT parquet, PER_THREAD_OUTPUT)"))
				p.must(db.Close())
				alone += time.Since(started)
				p.must(os.RemoveAll(target))
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(alone), "x-duckdb")
		})
	}
}

// BenchmarkMaintenance adds 10,000 orders and updates or deletes 2,000 recent ones before each run. Run it with -benchtime 3x.
func BenchmarkMaintenance(b *testing.B) {
	for _, kind := range [][2]string{{"delta", onDelta}, {"duckdb", onDuckDB}} {
		for _, size := range []int{2_000_000, 20_000_000} {
			b.Run(fmt.Sprint(kind[0], "/", size), func(b *testing.B) {
				p := newShop(b, kind[1], size)
				timed := func(prepare, run func()) func(*testing.B) {
					return func(b *testing.B) {
						for p.tb = b; b.Loop(); run() {
							b.StopTimer()
							prepare()
							p.must(os.RemoveAll(filepath.Join(p.root, ".silt")))
							b.StartTimer()
						}
					}
				}
				p.run()
				b.Run("small change", timed(func() {
					p.mergeOrders(size-2000, size+10_000, "i < "+fmt.Sprint(size)+" AND i % 4 = 0")
					size += 10_000
				}, func() { p.run() }))
				b.Run("half changed", timed(func() { p.mergeOrders(size/2, size, "false") }, func() { p.run() }))
				b.Run("full refresh", timed(func() {}, p.refresh))
			})
		}
	}
}

func newShop(b *testing.B, destination string, orders int) *project {
	p := newProject(b, "{by_day: by_day, by_customer: by_customer, joined: joined, by_region: by_region, buyers: buyers, top: top}",
		"by_day.sql", "SELECT day, sum(cents) AS revenue, avg(cents) AS mean FROM input.orders GROUP BY ALL",
		"by_customer.sql", "SELECT customer, sum(cents) AS revenue, avg(cents) AS mean FROM input.orders GROUP BY ALL",
		"joined.sql", "SELECT o.id, o.day, o.cents, c.region FROM input.orders o JOIN input.customers c ON c.id = o.customer",
		"by_region.sql", "SELECT day, region, sum(cents) AS revenue FROM joined GROUP BY ALL",
		"buyers.sql", "SELECT day, count(DISTINCT customer) AS buyers, max(cents) AS largest FROM input.orders GROUP BY ALL",
		"top.sql", "SELECT day, id, cents FROM input.orders QUALIFY row_number() OVER (PARTITION BY day ORDER BY cents DESC, id) <= 3")
	p.input, p.output = destination, destination
	p.load("customers", "SELECT i AS id, 'region ' || i % 20 AS region FROM range(100000) AS t(i)")
	const perLoad = 1_000_000
	for from := 0; from < orders; from += perLoad {
		p.load("orders", shopOrders(from, from+perLoad, "false"))
	}
	return p
}

// shopOrders spells orders in time order, 20,000 a day.
func shopOrders(from, to int, gone string) string {
	return fmt.Sprintf(`SELECT i AS id, (hash(i) %% 100000)::BIGINT AS customer, DATE '2020-01-01' + (i // 20000)::INTEGER AS day,
		(random() * 10000)::BIGINT AS cents, %s AS gone, left(to_base64(uuid()::BLOB), 14) AS _dlt_id FROM range(%d, %d) AS t(i)`, gone, from, to)
}

func (p *project) mergeOrders(from, to int, gone string) {
	write := load.Write{Disposition: load.DeleteInsert, PrimaryKey: []string{"id"}, HardDelete: "gone"}
	p.loadAs(load.NewID(p.last), write, "orders", shopOrders(from, to, gone))
}
