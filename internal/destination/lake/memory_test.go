package lake_test

import (
	"fmt"
	"strings"
	"testing"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/testenv"
	"silt/manifest"
)

// within returns a Delta dataset whose commits have so many megabytes.
func within(t *testing.T, megabytes int) *desttest.Harness {
	h := local(t, "delta")
	h.Env.Runtime.Workers = 2
	h.Env.Runtime.MemoryLimit = manifest.Bytes(megabytes << 20)
	return h
}

func byDay(h *desttest.Harness, write load.Write, query string) *load.Package {
	pkg := h.Package(write, "t", query)
	def := pkg.Families[0].Root().Def
	day, _ := def.Column("day")
	def.Set(day.With("partition", true))
	return pkg
}

func optimize(h *desttest.Harness) destination.Optimized {
	h.T.Helper()
	results, err := h.Open().Optimize(h.T.Context(), destination.OptimizeOptions{})
	h.Must(err)
	return results[0]
}

func TestMorePartitionsThanMemoryHolds(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := within(t, 100)
	const days = 400
	rows := func(value string, from, to int) string {
		return fmt.Sprintf("SELECT i AS id, DATE '2016-01-01' + (i %% %d)::INTEGER AS day, '%s' AS v FROM range(%d, %d) AS t(i)", days, value, from, to)
	}
	h.Commit(byDay(h, desttest.Append, rows("old", 0, 3*days)))
	h.Commit(byDay(h, desttest.Merge, rows("new", 2*days, 4*days)))
	if got := optimize(h); got.FilesBefore != 2*days || got.FilesAfter != days {
		t.Errorf("optimized: %+v", got)
	}
	h.Expect("t", "id, day, v", h.Text("*", rows("old", 0, 2*days)+" UNION ALL "+rows("new", 2*days, 4*days)))
}

func TestMergeIntoLongRows(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := within(t, 300)
	for from := 1; from <= 300; from += 10 { // in row groups as short as a pipeline makes them
		h.Load(desttest.Append, "t", fmt.Sprintf("SELECT i AS id, i || repeat('x', 1000000) AS x FROM range(%d, %[1]d + 10) AS t(i)", from))
	}
	h.Load(desttest.Merge, "t", "SELECT unnest(range(1, 300, 10)) AS id, 'a' AS x")
	h.Expect("t", "count(*), count(*) FILTER (x = 'a'), count(*) FILTER (x = id || repeat('x', 1000000))", "300:30:270")
}

func TestWideTablesAreRewrittenColumnByColumn(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := within(t, 100)
	var sparse strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&sparse, ", if(id = %d, %d, NULL) AS c%[2]d", i%4+1, i)
	}
	rows := "SELECT * EXCLUDE (clock)" + sparse.String() + " FROM (" + desttest.EveryType + ")"
	const columns = "* EXCLUDE (_dlt_load_id)"
	h.Load(desttest.Append, "t", rows)
	want := h.Rows("t", columns)
	h.Load(desttest.Merge, "t", rows+" WHERE id = 3")
	if got := optimize(h); got.FilesBefore != 2 || got.FilesAfter != 1 {
		t.Errorf("optimized: %+v", got)
	}
	h.Expect("t", columns, want)
}

func TestATableTooWideToWriteIsRefused(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := within(t, 100)
	var columns strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&columns, ", %d AS c%[1]d", i)
	}
	pkg := h.Package(desttest.Merge, "t", "SELECT unnest([1, 1]) AS id"+columns.String())
	err := h.Open().Commit(t.Context(), pkg)
	expectError(t, err, "table t: it has 1202 columns")
	if !strings.Contains(fault.Hint(err), "runtime.memory_limit to 1GB") {
		t.Fatal(fault.Hint(err))
	}
	h.Env.Runtime.MemoryLimit = 1e9
	h.Commit(pkg)
	h.Expect("t", "id, c1199", "1:1199")
}
