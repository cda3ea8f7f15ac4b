package lake_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/load"
	"silt/internal/store"
	"silt/internal/testenv"
)

func TestAnotherProgramsTableIsReadWholeAndLeftAlone(t *testing.T) {
	h := local(t, "delta")
	h.Load(desttest.Append, "own", "SELECT 1 AS a")
	deltaRS(h, "theirs", `for i in range(3):
    write_deltalake(path, pa.table({"id": [i], "_dlt_load_id": [f"170000000{i}.5"]}), mode="append")
DeltaTable(path).delete("id = 0")`)
	h.Expect("theirs", "id", "1 2")
	query, err := h.View().Sample(t.Context(), "theirs", 5)
	if h.Must(err); h.Text("id", query) != "1 2" {
		t.Errorf("sample: %s", h.Text("id", query))
	}
	before := fmt.Sprint(keys(h, "theirs/"))
	_, err = h.Open().Optimize(t.Context(), destination.OptimizeOptions{Retain: new(time.Duration)})
	h.Must(err)
	h.Drop()
	expect(t, fmt.Sprint(keys(h, "theirs/")), before)
}

func TestAFullRefreshKeepsTheColumnsOfAnotherProgramsTable(t *testing.T) {
	testenv.Slow(t)
	h := local(t, "delta")
	deltaRS(h, "t", `schema = pa.schema([pa.field("id", pa.int32(), nullable=False), ("part", pa.string()), ("note", pa.string())])
write_deltalake(path, pa.table({"id": [1], "part": ["a"], "note": ["n"]}, schema), partition_by="part")`)
	anew := func(query string) *load.Package {
		pkg := h.Package(desttest.Append, "t", query)
		pkg.Families[0].Fresh = true
		return pkg
	}
	h.Commit(anew("SELECT 2 AS id, 'b' AS part"))
	expect(t, deltaRS(h, "t", `table = DeltaTable(path)
print(rows("id", "part", "note"), table.metadata().partition_columns, table.to_pyarrow_table().schema.field("id"))`),
		"['2:b:None'] ['part'] pyarrow.Field<id: int32 not null>")
	expectError(t, h.Open().Commit(t.Context(), anew("SELECT 'text' AS id")), "column t.id is integer")
}

func TestChangesAreNotKnownAfterAnotherDeltaWriter(t *testing.T) {
	h := local(t, "delta")
	h.Load(desttest.Append, "t", "SELECT unnest([1, 2]) AS id")
	for _, alsoSilt := range []bool{false, true} {
		unknown := h.ChangesAfter("t", func() {
			deltaRS(h, "t", `DeltaTable(path).update({"id": "id + 10"})`)
			if alsoSilt {
				h.Load(desttest.Append, "t", "SELECT 3 AS id")
			}
		})
		if unknown == "" {
			t.Error("the changes are known")
		}
	}
}

// No reader has seen the rows of a load that dlt never finished, so they cannot be among those that left.
func TestChangesWhenAMergeRemovesHiddenRows(t *testing.T) {
	for _, table := range []string{"orders", "orders__items"} {
		h := local(t, "delta")
		unfinished := h.Load(desttest.Append, desttest.Orders("1:a")...)
		h.Must(storeOf(h).Delete(t.Context(), "_dlt_loads/src__"+unfinished.ID+".jsonl"))
		h.ChangesAfter(table, func() { h.Load(desttest.Merge, desttest.Orders("1:b")...) })
	}
}

// addOutsideLoads writes files of _dlt_loads as dlt does, with ids long before silt's.
func addOutsideLoads(h *desttest.Harness, from, count int) {
	s := storeOf(h)
	for i := range count {
		id := fmt.Sprint(1_700_000_000+from+i, ".5")
		row := fmt.Sprintf(`{"load_id": %q, "schema_name": "src", "status": 0, "inserted_at": "2024-01-01T00:00:00Z"}`, id)
		h.Must(s.Put(h.T.Context(), "_dlt_loads/src__"+id+".jsonl", strings.NewReader(row)))
	}
}

func TestLoadsOfDltAreCounted(t *testing.T) {
	for _, remote := range []bool{false, true} {
		t.Run(fmt.Sprint("in a bucket: ", remote), func(t *testing.T) {
			h := local(t, "parquet")
			if remote {
				server := testenv.MinIO(t)
				h.Config.BucketURL, h.Config.Credentials = server.URL, server.Credentials
			}
			expectLoads := func(want int64) {
				t.Helper()
				if got, err := h.View().Snapshot.CountLoads(t.Context()); got != want || err != nil {
					t.Errorf("got %d, %v; want %d", got, err, want)
				}
			}
			optimize := func() {
				_, err := h.Open().Optimize(t.Context(), destination.OptimizeOptions{})
				h.Must(err)
			}
			run := smallRuns(h)
			run()
			addOutsideLoads(h, 100, 400)
			expectLoads(401)
			for range testenv.Size(40, 260) { // in a bucket, the oldest loads are then counted and no longer listed
				run()
			}
			total := 401 + int64(testenv.Size(40, 260))
			expectLoads(total)
			addOutsideLoads(h, 500, 1)
			expectLoads(total + 1)
			if addOutsideLoads(h, 0, 1); remote {
				optimize()
			}
			expectLoads(total + 2)
			run()
			expectLoads(total + 3)
			h.Drop()
			run()
			expectLoads(1)
		})
	}
}

func TestALoadOfDltThatEndsDuringACommitIsCounted(t *testing.T) {
	h := local(t, "delta")
	h.Load(desttest.Append, "t", "SELECT 1 AS a")
	d := withHook(h, func(key string, do func() error) error {
		if strings.Contains(key, "_delta_log") {
			addOutsideLoads(h, 0, 1)
		}
		return do()
	})
	h.Must(d.Commit(t.Context(), h.Package(desttest.Append, "t", "SELECT 2 AS a")))
	if loads, err := h.View().Snapshot.CountLoads(t.Context()); loads != 3 || err != nil {
		t.Errorf("got %d, %v", loads, err)
	}
}

func TestADropEndsADeltaTablesValuesAndRules(t *testing.T) {
	testenv.Slow(t)
	h := local(t, "delta")
	h.Commit(h.WithState(h.Package(desttest.Append, "t", "SELECT 'a secret' AS v"), "1"))
	deltaRS(h, "t", `DeltaTable(path).alter.add_constraint({"known": "v = 'a secret'"})
DeltaTable(path).alter.set_table_properties({"delta.appendOnly": "true", "delta.enableChangeDataFeed": "true"})`)
	h.Drop()
	for _, key := range keys(h, "") {
		content, err := store.Read(t.Context(), storeOf(h), key)
		if h.Must(err); strings.Contains(string(content), "a secret") || strings.Contains(string(content), `"state"`) {
			t.Errorf("%s still holds: %s", key, content)
		}
	}
	expect(t, deltaRS(h, "t", "print(rows('_dlt_id'))"), "[]")
	h.Config.Type = "filesystem"
	expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Append, "t", "SELECT 1 AS id")), "holds a Delta log")
	h.Config.Type = "delta"
	for range 2 {
		h.Load(desttest.Merge, "t", "SELECT 1 AS id")
	}
	expect(t, deltaRS(h, "t", "print(rows('id'))"), "['1']")
}
