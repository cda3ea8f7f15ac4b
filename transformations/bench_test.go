package transformations_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"silt/internal/duck"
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
