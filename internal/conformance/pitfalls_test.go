package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/testenv"
)

// step is a run: its input, and the table afterwards.
type step struct {
	rows  string // JSON values, separated by " | "
	want  string
	fails string // what the error must mention, if the run is to fail
}

const longName = "a_name_that_goes_on_and_on_and_on_until_it_is_longer_than_postgres_allows_them_"

// pitfalls are ways in which loaders lose or double rows. Each shows columns id and v of table t, unless it names others.
var pitfalls = map[string]struct {
	hints          object
	table, columns string
	steps          []step
}{
	"tie": {hints: object{"incremental": "v"}, steps: []step{
		{rows: `{"id":1,"v":7}`, want: "1:7"},
		{rows: `{"id":1,"v":7} | {"id":2,"v":7}`, want: "1:7 2:7"},
		{rows: `{"id":2,"v":7} | {"id":1,"v":7}`, want: "1:7 2:7"},
	}},
	"late commit, and lag with nothing new": {hints: object{"write_disposition": "merge", "primary_key": "id", "incremental": object{"cursor_path": "v", "lag": 5}}, steps: []step{
		{rows: `{"id":1,"v":50}`, want: "1:50"},
		{rows: `{"id":1,"v":50} | {"id":2,"v":48}`, want: "1:50 2:48"},
		{want: "1:50 2:48"}, {want: "1:50 2:48"}, {want: "1:50 2:48"},
		{rows: `{"id":3,"v":44} | {"id":4,"v":45}`, want: "1:50 2:48 4:45"},
	}},
	"null cursor": {hints: object{"incremental": "v"}, steps: []step{
		{rows: `{"id":1,"v":1}`, want: "1:1"},
		{rows: `{"id":2,"v":null} | {"id":3,"v":3}`, want: "1:1", fails: "on_cursor_value_missing"},
	}},
	"precision": {hints: object{"incremental": "v"}, columns: "id", steps: []step{
		{rows: `{"id":1,"v":"2024-01-01T00:00:00.654321Z"}`, want: "1"},
		{rows: `{"id":1,"v":"2024-01-01T00:00:00.654321Z"} | {"id":0,"v":"2024-01-01T00:00:00.654320Z"}`, want: "1"},
		{rows: `{"id":1,"v":"2024-01-01T00:00:00.654321Z"} | {"id":2,"v":"2024-01-01T00:00:00.654322Z"}`, want: "1 2"},
	}},
	"zoneless column": {hints: object{"incremental": "v", "columns": object{"v": object{"data_type": "timestamp", "timezone": false}}}, steps: []step{
		{rows: `{"id":1,"v":"2024-03-10 02:30:00"}`, want: "1:2024-03-10 02:30:00"},
		{rows: `{"id":1,"v":"2024-03-10 02:30:00"} | {"id":2,"v":"2024-03-10 02:31:00"}`, want: "1:2024-03-10 02:30:00 2:2024-03-10 02:31:00"},
	}},
	"unsorted input that breaks off": {hints: object{"incremental": "v"}, steps: []step{
		{rows: `{"id":1,"v":9} | {"id":`, fails: "in.jsonl"},
		{rows: `{"id":1,"v":9} | {"id":2,"v":2} | {"id":3,"v":5}`, want: "1:9 2:2 3:5"},
	}},
	"failed replace": {hints: object{"write_disposition": "replace", "columns": object{"v": object{"nullable": false}}}, steps: []step{
		{rows: `{"id":1,"v":1} | {"id":2,"v":2} | {"id":3,"v":3}`, want: "1:1 2:2 3:3"},
		{rows: `{"id":4,"v":4} | {"id":5}`, want: "1:1 2:2 3:3", fails: "v"},
	}},
	"empty merge": {hints: object{"write_disposition": "merge", "primary_key": "id", "incremental": "v"}, steps: []step{
		{rows: `{"id":1,"v":1} | {"id":2,"v":2}`, want: "1:1 2:2"}, {rows: `{"id":2,"v":2}`, want: "1:1 2:2"}, {want: "1:1 2:2"},
	}},
	"repeated key": {hints: object{"write_disposition": "merge", "primary_key": "id", "columns": object{"v": object{"dedup_sort": "desc"}}}, table: "t__c", columns: "value", steps: []step{
		{rows: `{"id":4,"v":2,"c":[2]} | {"id":4,"v":3,"c":[3]} | {"id":4,"v":1,"c":[1]}`, want: "3"},
	}},
	"null in a key": {hints: object{"write_disposition": "merge", "merge_key": []string{"id", "v"}}, steps: []step{
		{rows: `{"id":1,"v":1}`, want: "1:1"}, {rows: `{"id":1,"v":null}`, want: "1:1", fails: "v"},
	}},
	"shrinking list": {hints: object{"write_disposition": "merge", "primary_key": "id"}, table: "t__c", columns: "value", steps: []step{
		{rows: `{"id":1,"c":["a","b"]}`, want: "a b"}, {rows: `{"id":1,"c":["a"]}`, want: "a"}, {rows: `{"id":1,"c":[]}`},
	}},
	"change then delete": {hints: object{"write_disposition": "merge", "primary_key": "id", "columns": object{"gone": object{"hard_delete": true}}}, table: "t__c", columns: "value", steps: []step{
		{rows: `{"id":1,"c":["a"]} | {"id":2,"c":["b"]}`, want: "a b"},
		{rows: `{"id":1,"c":["x"]} | {"id":1,"gone":true} | {"id":2,"gone":true} | {"id":2,"c":["y"]}`, want: "y"},
	}},
	"scd2 replay and return": {hints: object{"write_disposition": object{"disposition": "merge", "strategy": "scd2"}}, steps: []step{
		{rows: `{"id":1,"v":1} | {"id":2,"v":2}`, want: "1:1 2:2"},
		{rows: `{"v":2,"id":2} | {"v":1,"id":1}`, want: "1:1 2:2"},
		{rows: `{"id":2,"v":2}`, want: "1:1 2:2"},
		{rows: `{"id":1,"v":1} | {"id":2,"v":2}`, want: "1:1 1:1 2:2"},
	}},
	"drift": {columns: "id, v, v__v_text", steps: []step{
		{rows: `{"id":1,"v":5}`, want: "1:5:"}, {rows: `{"id":2,"v":"five"} | {"id":3}`, want: "1:5: 2::five 3::"},
	}},
	"wide decimal": {hints: object{"columns": object{"v": object{"data_type": "decimal", "precision": 38, "scale": 25}}}, steps: []step{
		{rows: `{"id":1,"v":19.9} | {"id":2,"v":0.1234567890123456789012345}`, want: "1:19.9000000000000000000000000 2:0.1234567890123456789012345"},
	}},
}

func TestPitfalls(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		for name, pitfall := range pitfalls {
			t.Run(name, func(t *testing.T) {
				p, resource := b.newProject(t), object{"name": "t", "file_glob": "*"}
				maps.Copy(resource, pitfall.hints)
				p.declareFiles(resource)
				for i, s := range pitfall.steps {
					zone := []string{"Asia/Tokyo", "America/Denver"}[i%2]
					p.environ = []string{"TZ=" + zone, "PGTZ=" + zone}
					p.write("in.jsonl", strings.Split(s.rows, " | ")...)
					if err := p.start().wait(); (err != nil) != (s.fails != "") || !strings.Contains(fmt.Sprint(err), s.fails) {
						t.Fatalf("run %d: got %v, want %q", i+1, err, s.fails)
					}
					p.expect(cmp.Or(pitfall.table, "t"), cmp.Or(pitfall.columns, "id, v"), s.want)
					p.forget()
				}
			})
		}
	})
}

func TestLongNames(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		p.declareFiles(object{"name": "t"})
		for _, line := range []string{`{"%[1]sa": "a", "%[1]sb": "b"}`, `{"%[1]sb": "b", "%[1]sa": "a"}`} {
			p.write("in.jsonl", fmt.Sprintf(line, longName))
			p.run()
			p.forget()
		}
		tables, _ := p.read()
		if rows := tables["t"].rows; len(tables["t"].columns) != 4 || rows[0].without([]string{"_dlt_id", "_dlt_load_id"}) != rows[1].without([]string{"_dlt_id", "_dlt_load_id"}) {
			t.Error(rows)
		}
	})
}

func TestMassTie(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		p.declareFiles(object{"name": "t", "incremental": "day"})
		lines := make([]string, 200_001)
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"id": %d, "day": "2024-01-01"}`, i)
		}
		for _, count := range []int{200_000, 200_001} {
			p.write("in.jsonl", lines[:count]...)
			p.run()
			p.forget()
		}
		if got := p.ask("SELECT count(*) || ' ' || count(DISTINCT id) || ' ' || (SELECT max(length(state)) < 10000 FROM _dlt_pipeline_state) FROM t"); got != "200001 200001 true" {
			t.Errorf("rows, distinct rows, and whether the state is small: %s", got)
		}
	})
}

// The destination takes no commit for a while. Its load is then finished by the next run, or dropped.
func TestPendingLoad(t *testing.T) {
	onEach(t, func(t *testing.T, b *backend) {
		for _, abandon := range []bool{false, true} {
			p := b.newProject(t)
			p.declareFiles(object{"name": "t", "incremental": "id"})
			obstacle := filepath.Join(p.location, "ds", map[string]string{"delta": "t", "parquet": "_dlt_staging"}[b.kind])
			must(t, os.MkdirAll(filepath.Dir(obstacle), 0o700))
			must(t, os.Symlink("nowhere", obstacle))
			p.write("a.jsonl", `{"id": 2}`, `{"id": 3}`)
			if p.start().wait() == nil {
				t.Fatal("the run succeeded")
			}
			must(t, os.Remove(obstacle))
			if p.write("b.jsonl", `{"id": 4}`); abandon {
				p.forget()
			} else {
				must(t, os.Remove(filepath.Join(p.input, "a.jsonl"))) // it need not be read again
			}
			p.run()
			p.expect("t", "id", "2 3 4")
		}
	}, "delta", "parquet")
}

func TestDiscardedRowsAreCounted(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		p.declareFiles(object{"name": "t", "columns": object{"id": "bigint"}, "schema_contract": object{"data_type": "discard_row"}})
		p.write("in.jsonl", `{"id": 1}`)
		p.run()
		p.write("in.jsonl", `{"id": 2}`, `{"id": "x"}`, `{"id": "y"}`)
		if summary := p.run(); !strings.Contains(summary, "2 rows") || !strings.Contains(summary, "iscard") {
			t.Error(summary)
		}
		p.expect("t", "id", "1 2")
	})
}
