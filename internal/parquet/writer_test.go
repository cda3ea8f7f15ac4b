package parquet_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/record"
	"silt/internal/schema"
)

var columns = []schema.Column{
	{Name: "big", Type: schema.Bigint}, {Name: "tiny", Type: schema.Bigint, Precision: 8}, {Name: "flag", Type: schema.Bool},
	{Name: "ratio", Type: schema.Double}, {Name: "few", Type: schema.Text}, {Name: "long", Type: schema.Text},
	{Name: "cents", Type: schema.Decimal, Precision: 9}, {Name: "wide", Type: schema.Decimal, Precision: 38}, {Name: "late", Type: schema.Bigint},
}

// add stores a value made from n, and returns it as DuckDB prints it.
func add(c *parquet.Column, row int, n int64) string {
	switch c.Def.Name {
	case "tiny", "flag":
		n = map[string]int64{"tiny": n % 100, "flag": n & 1}[c.Def.Name]
		c.AddInt(row, n)
	case "ratio":
		c.AddFloat(row, float64(n))
	case "few":
		n %= 7
		c.AddText(row, fmt.Sprint(n))
	case "long":
		c.AddText(row, strings.Repeat("é", 40)+fmt.Sprint(n))
	case "cents", "wide":
		c.AddDecimal(row, decimal128.FromI64(n))
	default:
		c.AddInt(row, n)
	}
	return fmt.Sprint(n)
}

func TestReadersGetWhatWasWritten(t *testing.T) {
	db, err := duck.Open(env.New("", t.TempDir()))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 1))
		w := parquet.NewWriter(t.TempDir(), parquet.Options{LoadID: "1", Snappy: seed%2 == 0, Workers: 2, MaxRows: 9001})
		want, total := make([][]string, len(columns)), 0
		for batch := range 12 {
			rows := 1 + random.IntN([]int{10, 5000}[batch%2])
			var built []*parquet.Column
			for i, def := range columns {
				c, share := new(parquet.Column), []float64{0, 0.02, 0.6, 1}[random.IntN(4)]
				if c.Reset(def); def.Name == "late" && batch < 6 {
					continue
				}
				for row := range rows {
					if random.Float64() < share {
						want[i] = append(want[i], fmt.Sprint(total+row, "=", add(c, row, random.Int64N(2e8)-1e8)))
					}
				}
				built = append(built, c)
			}
			must(t, w.Append(rows, built))
			total += rows
		}
		files, err := w.Close()
		must(t, err)
		from := "(SELECT *, row_number() OVER () - 1 AS n FROM " + duck.Parquet(load.Paths(files)) + ")"
		for i, c := range columns {
			var got string
			var greatest int
			query := fmt.Sprintf(`SELECT coalesce(string_agg(n || '=' || CAST(replace(%[1]s::VARCHAR, 'é', '') AS %[3]s)::BIGINT, ' ' ORDER BY n), '') FROM %[2]s`,
				c.Name, from, map[bool]string{true: "BOOLEAN", false: "DOUBLE"}[c.Type == schema.Bool])
			if must(t, db.QueryRowContext(t.Context(), query).Scan(&got)); got != strings.Join(want[i], " ") {
				t.Errorf("seed %d: column %s differs", seed, c.Name)
			}
			// A filter prunes by the statistics, which must not exclude the extremes.
			query = fmt.Sprintf("SELECT count(DISTINCT %[1]s) FROM %[2]s WHERE %[1]s = (SELECT max(%[1]s) FROM %[3]s)", c.Name, duck.Parquet(load.Paths(files)), from)
			if must(t, db.QueryRowContext(t.Context(), query).Scan(&greatest)); greatest != min(len(want[i]), 1) {
				t.Errorf("seed %d: the greatest %s is pruned", seed, c.Name)
			}
		}
		read := 0
		for _, f := range files {
			stored, err := os.Open(f.Path)
			must(t, err)
			must(t, parquet.Read(t.Context(), stored, f.Path, func(b record.Batch, _ float64) error {
				defer b.Release()
				return b.Decode(&record.Row{}, record.VisitFunc(func(row *record.Row) error {
					if at := row.Member(0, "big"); row.Tokens[at].Kind != record.Null {
						if want[0][0] != fmt.Sprint(read, "=", row.Tokens[at].Int) {
							return fmt.Errorf("row %d: want %s", read, want[0][0])
						}
						want[0] = want[0][1:]
					}
					read++
					return nil
				}))
			}))
			must(t, stored.Close())
		}
		if read != total || slices.ContainsFunc(files, func(f load.File) bool { return f.Rows > 9001 || !parquet.Intact(f) }) {
			t.Errorf("seed %d: read %d of %d rows from %v", seed, read, total, files)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
