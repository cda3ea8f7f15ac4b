// Package bench times silt on shapes of input that the workloads of bench.py lack.
package bench

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"silt/internal/source/sourcetest"
)

// shape is an input and how it is loaded.
type shape struct {
	name        string
	files, rows int // rows in each file
	extension   string
	row         func(random *rand.Rand, i int) string
	hints       string
	destination string // default: delta
	again       bool   // time a second load of the same input
}

func flat(r *rand.Rand, i int) string {
	return fmt.Sprintf(`{"id":%d,"user":"u%x","kind":"k%d","amount":%.2f,"at":"2026-01-%02dT%02d:%02d:00Z","note":"%x %x"}`,
		i, r.Uint32(), r.IntN(9), r.Float64()*1000, 1+r.IntN(28), r.IntN(24), r.IntN(60), r.Uint64(), r.Uint32())
}

func nested(r *rand.Rand, i int) string {
	return strings.TrimSuffix(flat(r, i), "}") + fmt.Sprintf(`,"lines":[{"sku":%d},{"sku":%d}]}`, r.IntN(1e6), r.IntN(1e6))
}

func sparse(r *rand.Rand, i int) string {
	row, key := fmt.Sprintf(`{"id":%d`, i), r.IntN(2000)
	for range 10 {
		key = (key + 1 + r.IntN(150)) % 2000
		row += fmt.Sprintf(`,"c%d":"v%d"`, key, r.IntN(1e4))
	}
	return row + "}"
}

func long(_ *rand.Rand, i int) string {
	return fmt.Sprintf(`{"id":%d,"s":"%[1]d%s"}`, i, strings.Repeat("x", 2e6))
}

func oneOf9000(_ *rand.Rand, i int) string { return fmt.Sprintf(`{"id":%d,"c%d":1}`, i, i%9000) }

func daily(r *rand.Rand, i int) string {
	day := time.Date(2016, 1, 1+r.IntN(3653), 0, 0, 0, 0, time.UTC)
	return day.Format(`{"day":"2006-01-02",`) + flat(r, i)[1:]
}

const (
	byDay  = "columns: {day: {data_type: date, partition: true}}"
	duckdb = "{type: duckdb, credentials: out/db.duckdb}"
	merge  = "write_disposition: merge, primary_key: id"
	scd2   = "write_disposition: {disposition: merge, strategy: scd2}"
)

var shapes = []shape{
	{name: "plain", rows: 1e6, row: flat},
	{name: "plain-duckdb", rows: 1e6, row: flat, destination: duckdb},
	{name: "one-gzip", rows: 1e6, row: flat, extension: ".jsonl.gz"},
	{name: "array-1GB", rows: 8e6, row: flat, extension: ".json"},
	{name: "20000-files", files: 20_000, rows: 50, row: flat, hints: "only_new_files: true"},
	{name: "20000-files-none-new", files: 20_000, rows: 1, row: flat, hints: "only_new_files: true", again: true},
	{name: "2000-sparse-columns", rows: 100_000, row: sparse},
	{name: "2000-sparse-columns-duckdb", rows: 100_000, row: sparse, destination: duckdb},
	{name: "keys-keep-appearing", rows: 500_000, row: func(r *rand.Rand, i int) string { return fmt.Sprintf(`{"k%d":1,`, i/250) + flat(r, i)[1:] }},
	{name: "deep-lists", rows: 50_000, row: func(*rand.Rand, int) string { return strings.Repeat(`{"l":[`, 20) + "1" + strings.Repeat("]}", 20) }},
	{name: "long-strings", rows: 200, row: func(r *rand.Rand, _ int) string {
		return `{"s":"` + strings.Repeat(fmt.Sprintf(`%x\n`, r.Uint64()), 50_000) + `"}`
	}},
	{name: "merge-long-strings", rows: 500, row: long, hints: merge, again: true},
	{name: "merge-9000-sparse-columns", rows: 50_000, row: oneOf9000, hints: merge, again: true},
	{name: "one-long-list", rows: 1, row: func(*rand.Rand, int) string { return `{"l":[` + strings.Repeat("0,", 5e6) + "0]}" }},
	{name: "ten-years-of-days", rows: 1e6, row: daily, hints: byDay},
	{name: "merge-ten-years-of-days", rows: 1e6, row: daily, hints: merge + ", " + byDay, again: true},
	{name: "cursor", rows: 1e6, row: flat, hints: "incremental: id"},
	{name: "cursor-none-new", rows: 1e6, row: flat, hints: "incremental: at", again: true},
	{name: "children", rows: 300_000, row: nested},
	{name: "merge-children", rows: 300_000, row: nested, hints: merge, again: true},
	{name: "scd2-children", rows: 300_000, row: nested, hints: scd2, again: true},
	{name: "children-duckdb", rows: 300_000, row: nested, destination: duckdb},
	{name: "merge-children-duckdb", rows: 300_000, row: nested, hints: merge, destination: duckdb, again: true},
	{name: "scd2-children-duckdb", rows: 300_000, row: nested, hints: scd2, destination: duckdb, again: true},
	{name: "to-csv", rows: 1e6, row: flat, destination: "{type: filesystem, bucket_url: out, loader_file_format: csv}"},
	{name: "to-jsonl", rows: 1e6, row: flat, destination: "{type: filesystem, bucket_url: out, loader_file_format: jsonl}"},
	{name: "xlsx", rows: 100_000, extension: ".xlsx"},
}

func BenchmarkShape(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			p := sourcetest.New(b, "{}")
			p.Write("dlt_project.yml", fmt.Sprintf(`
				sources: {src: {type: filesystem, bucket_url: in, resources: [{name: t, %s}]}}
				destinations: {dst: %s}
				pipelines: {p: {source: src, destination: dst, dataset_name: ds}}`, s.hints, cmp.Or(s.destination, "{type: delta, bucket_url: out}")))
			b.SetBytes(s.write(b, filepath.Join(p.Dir, "in")))
			var cpu float64
			for b.Loop() {
				b.StopTimer()
				check(b, os.RemoveAll(filepath.Join(p.Dir, "out")))
				if s.again {
					p.Run()
				}
				before := sourcetest.CPUSeconds()
				b.StartTimer()
				p.Run()
				cpu += sourcetest.CPUSeconds() - before
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
			p.Want("SELECT count(*) FROM t", fmt.Sprint(max(s.files, 1)*s.rows))
		})
	}
}

// write makes the input, and returns its size before any compression.
func (s shape) write(b *testing.B, dir string) (size int64) {
	check(b, os.Mkdir(dir, 0o777))
	random := rand.New(rand.NewPCG(1, 2))
	if s.extension == ".xlsx" {
		writeSheet(b, filepath.Join(dir, "0.xlsx"), s.rows, random)
		return 0
	}
	for n := range max(s.files, 1) {
		file, err := os.Create(filepath.Join(dir, fmt.Sprint(n, cmp.Or(s.extension, ".jsonl"))))
		check(b, err)
		var packed io.WriteCloser = file
		if strings.HasSuffix(s.extension, ".gz") {
			packed = gzip.NewWriter(file)
		}
		out, start, between, end := bufio.NewWriter(packed), "", "\n", "\n"
		if s.extension == ".json" {
			start, between, end = "[", ",", "]"
		}
		for i := range s.rows {
			written, _ := out.WriteString(start + s.row(random, n*s.rows+i))
			start, size = between, size+int64(written)
		}
		_, _ = out.WriteString(end)
		check(b, cmp.Or(out.Flush(), packed.Close()))
		_ = file.Close()
	}
	return size
}

func writeSheet(b *testing.B, path string, rows int, random *rand.Rand) {
	book := excelize.NewFile()
	sheet, err := book.NewStreamWriter("Sheet1")
	check(b, err)
	check(b, sheet.SetRow("A1", []any{"id", "user", "kind", "amount", "paid", "note"}))
	for i := range rows {
		row := []any{i, fmt.Sprint("u", random.Uint32()), fmt.Sprint("k", random.IntN(9)), random.IntN(1e5), i%2 == 0, fmt.Sprint("n", random.Uint64())}
		check(b, sheet.SetRow(fmt.Sprint("A", i+2), row))
	}
	check(b, cmp.Or(sheet.Flush(), book.SaveAs(path)))
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
