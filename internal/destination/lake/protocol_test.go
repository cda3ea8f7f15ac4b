package lake_test

import (
	"fmt"
	"strings"
	"testing"

	"silt/internal/delta"
	"silt/internal/destination/desttest"
	"silt/internal/testenv"
)

func filesOf(h *desttest.Harness, table string) []delta.File {
	log, err := delta.Table{Store: storeOf(h), Dir: table + "/"}.Read(h.T.Context(), delta.Latest, delta.WithFiles)
	h.Must(err)
	return log.Files()
}

// delta-rs spells these values without a zone, as earlier versions of silt did.
func TestTimestampPartitionsNameTheirZone(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	deltaRS(h, "t", `at = dt.datetime(2024, 1, 2, 3, 4, 5, 6, dt.timezone.utc)
write_deltalake(path, pa.table({"id": [1, 2], "at_time": [at, at]}), partition_by=["at_time"])`)
	const at = "2024-01-02 03:04:05.000006"
	if got := *filesOf(h, "t")[0].Partition["at_time"]; got != at {
		t.Fatalf("delta-rs wrote %s", got)
	}
	h.Load(desttest.Append, "t", "SELECT 3::BIGINT AS id, TIMESTAMPTZ '"+at+"+00' AS at_time")
	expect(t, *filesOf(h, "t")[1].Partition["at_time"], "2024-01-02T03:04:05.000006Z")
	h.Expect("t", "count(*), count(DISTINCT at_time), min(at_time)", "3:1:"+at+"+00")
	h.Load(desttest.Merge, "t", "SELECT 2::BIGINT AS id")
	h.Expect("t", "id, at_time", fmt.Sprintf("1:%[1]s+00 2:NULL 3:%[1]s+00", at))
	expect(t, deltaRS(h, "t", `print(*rows("id", "at_time"), len(sql("select id from t where at_time = '2024-01-02T03:04:05.000006Z'")))`),
		fmt.Sprintf("1:%[1]s+00:00 2:None 3:%[1]s+00:00 2", at))
}

func TestCheckpointsKeepParsedStatistics(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	deltaRS(h, "t", `
settings = {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false", "delta.checkpointInterval": "1"}
write_deltalake(path, pa.table({"id": [2**62 + 1], "day": [dt.date(2024, 1, 2)], "name": ["(null)"], "price": [decimal.Decimal("12.34")], "ratio": [0.5],
    "at_time": [dt.datetime(2024, 1, 2, 3, 4, 5, 6000, dt.timezone.utc)], "info": [{"n": 7}]}), partition_by=["day"], configuration=settings)
DeltaTable(path).create_checkpoint()`)
	h.Load(desttest.Append, "t", "SELECT 5::BIGINT AS id, DATE '2025-01-01' AS day")
	h.Must(storeOf(h).Delete(t.Context(), keys(h, "t/_delta_log/00000000000000000000")...))
	got := deltaRS(h, "t", `import pyarrow.parquet as pq
adds = pq.read_table(path + "/_delta_log/00000000000000000001.checkpoint.parquet")["add"].drop_null().to_pylist()
for add in adds:
    print("stats" in add, add["partitionValues_parsed"]["day"], add["stats_parsed"]["numRecords"], *add["stats_parsed"]["maxValues"].values())
print([len(sql("select id from t where " + c)) for c in ("id > 5", "id = 5", "price = 12.34", "day = '2025-01-01'", "name is null")])`)
	for _, want := range []string{
		"False 2024-01-02 1 4611686018427387905 (null) 12.34 0.5 2024-01-02 03:04:05.006000+00:00 {'n': 7} None\n",
		"False 2025-01-01 1 5 None", "[1, 1, 1, 1, 1]",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}

func TestNestedNotNullIsKeptOrRefused(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	deltaRS(h, "", `
number = lambda name: pa.field(name, pa.int64(), False)
for name, (kind, value) in {
    "point": (pa.list_(pa.struct([number("a")])), [{"a": 1}]),
    "list": (pa.struct([("l", pa.list_(pa.list_(number("element"))))]), {"l": [[1]]}),
    "map": (pa.map_(pa.string(), number("value")), [("k", 1)]),
}.items():
    write_deltalake(f"{path}/{name}", pa.table({"id": [1], "x": pa.array([value], kind)}))`)
	commit := func(table, value string) error {
		return h.Open().Commit(t.Context(), h.Package(desttest.Append, table, "SELECT 2::BIGINT AS id, '"+value+"'::JSON AS x"))
	}
	expectError(t, commit("point", `[null]`), "NOT NULL field, such as x.a")
	expectError(t, commit("list", `{"l":[[2],[null]]}`), "items of column x are NOT NULL")
	expectError(t, commit("map", `{"k":null}`), "items of column x are NOT NULL")
	h.Must(commit("list", `{"l":[[2],null]}`))
	h.Must(commit("map", `{"k":2}`))
	for table, want := range map[string]string{"point": "1 1", "list": "2 2", "map": "2 2"} {
		expect(t, deltaRS(h, table, `print(len(rows("x")), len(sql("select x from t")))`), want)
	}
}
