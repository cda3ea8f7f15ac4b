package lake_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"silt/internal/destination/desttest"
	"silt/internal/load"
	"silt/internal/testenv"
)

// deltaRS runs Python statements against a table with delta-rs, and returns what they print.
func deltaRS(h *desttest.Harness, table, statements string) string {
	h.T.Helper()
	const prelude = `import datetime as dt, decimal, os, sys, pyarrow as pa, pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder, write_deltalake
path = sys.argv[1]
def rows(*columns):
    return sorted((":".join(map(str, r.values())) for r in DeltaTable(path).to_pyarrow_table(columns=list(columns)).to_pylist()))
def sql(query):
    return pa.table(QueryBuilder().register("t", DeltaTable(path)).execute(query).read_all()).to_pylist()
`
	// delta-rs can abort while the interpreter shuts down.
	script := prelude + statements + "\nsys.stdout.flush(); os._exit(0)"
	return strings.TrimSpace(string(testenv.Output(h.T, testenv.Python(h.T, "deltalake", "pyarrow"), "-c", script, storeOf(h).URL(table))))
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestDeltaRSReadsEveryTypeAndTrustsTheStatistics(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	for id := 1; id <= 4; id++ {
		h.Load(desttest.Append, "t", fmt.Sprint(desttest.EveryType, " WHERE id = ", id))
	}
	h.Load(desttest.Append, "t", `SELECT 5 AS id, repeat(unnest(['z', chr(1114111), 'é']), 50) AS "select", unnest(['1', 'nan', 'inf']::DOUBLE[]) AS ratio`)
	h.Load(desttest.Append, "t", `SELECT 6 AS id, unnest([repeat('y', 400), 'a']) AS "select", unnest(['0.25', 'nan']::DOUBLE[]) AS ratio`)
	expect(t, deltaRS(h, "t", `
assert DeltaTable(path).get_add_actions(flatten=True)["max.ratio"].null_count == 5
table = DeltaTable(path)
whole = table.to_pyarrow_table()
print(table.protocol().reader_features, [str(v) for v in whole.filter(pc.field("id") == 1).to_pylist()[0].values()][2:-1])
for name in whole.column_names:
    for value in whole[name].drop_null():
        for condition in (pc.field(name) == value, pc.field(name) != value, pc.field(name) >= value, pc.field(name).is_null()):
            assert table.to_pyarrow_table(filters=condition).num_rows == whole.filter(condition).num_rows, condition
print([sql(f"select count(*) as n from t where {c}")[0]["n"] for c in (
    "ratio > 2", "moment > '2024-02-29T23:59:59.9995Z'", "wall < '1970-01-01'", "\"select\" > repeat('z', 49)", "price < -1", "big > 5")])`),
		`['timestampNtz'] ['-128', '9223372036854775807', '0.1', 'True', '2024-02-29 23:59:59.999999+00:00', '1969-12-31 23:59:59.000001', '0001-01-01', '08:30:15.000000', `+
			`'12345678901234567890123456789.123456789', '-1.50', 'b\'\\x00\\xff",\'', '[1,null]']`+"\n[4, 1, 1, 3, 1, 1]")
}

func TestCheckpointsInBothDirections(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	for i := range 12 {
		h.Load(desttest.Merge, "t", fmt.Sprintf("SELECT %d AS id, %d AS v", i%3, i))
	}
	h.Must(storeOf(h).Delete(t.Context(), keys(h, "t/_delta_log/0000000000000000000")...)) // all before version 10
	expect(t, deltaRS(h, "t", `print(rows("id", "v"))
DeltaTable(path).delete("id = 0")
DeltaTable(path).create_checkpoint()`), "['0:9', '1:10', '2:11']")
	h.Must(storeOf(h).Delete(t.Context(), append(keys(h, "t/_delta_log/00000000000000000010"), "t/_delta_log/_last_checkpoint")...))
	h.Load(desttest.Merge, "t", "SELECT 1 AS id, 99 AS v")
	h.Expect("t", "id, v", "1:99 2:11")
}

func TestPartitionValues(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	partitioned := func(write load.Write, query string) *load.Package {
		pkg := h.Package(write, "t", `SELECT *, TIMESTAMPTZ '2024-01-02 03:04:05.000006+00' AS at_time FROM (`+query+`)`)
		def := pkg.Families[0].Root().Def
		def.Set(def.Columns[1].With("partition", true))
		def.Set(def.Columns[2].With("partition", true))
		return pkg
	}
	h.Commit(partitioned(desttest.Append, `SELECT unnest(range(9)) AS id, unnest(['x/y', '7%', 'p q', 'ñ', NULL, 'NULL', 'a+b=c:d', '..', '7%']) AS part`))
	h.Commit(partitioned(desttest.Merge, "SELECT 1::BIGINT AS id, 'moved' AS part"))
	const want = "0:x/y 1:moved 2:p q 3:ñ 4:NULL 5:NULL 6:a+b=c:d 7:.. 8:7%"
	h.Expect("t", "id, part", want)
	h.Expect("t", "count(part), count(DISTINCT at_time), min(at_time)", "8:1:2024-01-02 03:04:05.000006+00")
	expect(t, deltaRS(h, "t", `print(*rows("id", "part"), DeltaTable(path).metadata().partition_columns, rows("at_time")[0], len(sql("select * from t")))`),
		strings.Replace(want, "NULL", "None", 1)+" ['part', 'at_time'] 2024-01-02 03:04:05.000006+00:00 9")
	expectError(t, h.Open().Commit(t.Context(), partitioned(desttest.Append, "SELECT 9::BIGINT AS id, '' AS part")), "empty text")
}

func TestTableThatDeltaRSMade(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := local(t, "delta")
	deltaRS(h, "t", `
schema = pa.schema([pa.field("ID", pa.int32(), False), ("ratio", pa.float32()), ("info", pa.struct([("tags", pa.list_(pa.string()))])), ("day", pa.date32()), ("place", pa.string())])
write_deltalake(path, pa.table([[1, 2], [0.5, 1.5], [{"tags": ["a"]}, None], [dt.date(2024, 1, 2)] * 2, ["x/y 7%"] * 2], schema), partition_by=["day", "place"])`)
	h.Expect("t", "*", `1:0.5:{"tags":["a"]}:2024-01-02:x/y 7% 2:1.5:NULL:2024-01-02:x/y 7%`)
	h.Load(desttest.Append, "t", `SELECT 3 AS id, '{"tags":["b"]}'::JSON AS info, 'new' AS extra`)
	h.Load(desttest.Merge, "t", "SELECT 2 AS id, 2.5::DOUBLE AS ratio")
	expect(t, deltaRS(h, "t", `print(*rows("ID", "ratio", "info", "place", "extra"), sep="|")`), "1:0.5:{'tags': ['a']}:x/y 7%:None|2:2.5:None:None:None|3:None:{'tags': ['b']}:None:new")
	h.Expect("t", "id", "1 2 3")
	expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Append, "t", "SELECT 'no id' AS extra")), "t.ID is NOT NULL")
	h.Must(h.Open().Drop(t.Context()))
	expect(t, deltaRS(h, "t", `print(len(rows("ID")))`), "3")
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	t.Parallel()
	h := local(t, "delta")
	deltaRS(h, "", `
for name, settings in {"vectors": {"delta.enableDeletionVectors": "true"}, "only": {"delta.appendOnly": "true"}, "feed": {"delta.enableChangeDataFeed": "true"}, "checked": {}}.items():
    write_deltalake(f"{path}/{name}", pa.table({"id": [1]}), configuration=settings)
DeltaTable(path + "/checked").alter.add_constraint({"positive": "id > 0"})`)
	for table, feature := range map[string]string{"vectors": "deletionVectors", "only": "appendOnly", "feed": "changeDataFeed", "checked": "checkConstraints"} {
		expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Merge, table, "SELECT 1::BIGINT AS id")), feature)
	}
	for _, table := range []string{"only", "feed"} {
		h.Load(desttest.Append, table, "SELECT 2::BIGINT AS id")
		h.Expect(table, "id", "1 2")
	}
}

// Another program commits between the point of no return and the table's log.
func TestOtherWriterGetsThereFirst(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.Python(t, "deltalake", "pyarrow") // a skip from inside the commit would be a panic
	const row = `pa.table({"item": ["z"], "_dlt_root_id": ["1:a"], "_dlt_parent_id": ["1:a"], "_dlt_list_idx": [1], "_dlt_id": ["z"]})`
	for name, c := range map[string]struct {
		write       load.Write
		other, want string
	}{
		"two appenders":     {desttest.Append, `write_deltalake(path, ` + row + `, mode="append")`, "['a', 'b', 'c', 'z']"},
		"two replacers":     {desttest.Replace, `write_deltalake(path, ` + row + `, mode="overwrite")`, "['c']"},
		"merge and compact": {desttest.Merge, `DeltaTable(path).optimize.compact()`, "['a', 'c']"},
	} {
		t.Run(name, func(t *testing.T) {
			h := local(t, "delta")
			h.Load(desttest.Append, desttest.Orders("1:a")...)
			h.Load(desttest.Append, desttest.Orders("2:b")...)
			interfere := sync.OnceFunc(func() { deltaRS(h, "orders__items", c.other) })
			h.Must(withHook(h, func(key string, do func() error) error {
				if strings.HasPrefix(key, "orders__items/_delta_log") {
					interfere()
				}
				return do()
			}).Commit(t.Context(), h.Package(c.write, desttest.Orders("2:c")...)))
			expect(t, deltaRS(h, "orders__items", `print(rows("item"))`), c.want)
			if name == "merge and compact" {
				h.ExpectOrders("1:a", "2:c")
				h.Expect("_dlt_loads", "count(*)", "3")
			}
		})
	}
}
