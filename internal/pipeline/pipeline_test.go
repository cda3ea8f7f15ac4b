package pipeline_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"silt/internal/load"
	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/runner"
)

const files = `{type: filesystem, bucket_url: in, resources: [{name: t, %s}]}`

func project(t *testing.T, hints string) *sourcetest.Project { return sourcetest.New(t, files, hints) }

func lines(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func numbered(from, to int) string {
	return lines(to-from+1, func(i int) string { return fmt.Sprintf(`{"id":%d}`, from+i) })
}

func run(t *testing.T, p *sourcetest.Project, options runner.PipelineOptions) *runner.Report {
	t.Helper()
	opened, err := p.Open()
	must(t, err)
	report, err := opened.RunPipeline(t.Context(), "p", options)
	must(t, err)
	return report
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const ids = "SELECT string_agg(id::VARCHAR, ',' ORDER BY id) FROM t"

// Each file starts with other types and other spellings of its keys, so workers guess wrong all the time.
func TestTablesDoNotDependOnTheWorkers(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	keys := []string{"a", "A", "a_2", "b", "b__v_text", "c", "userId", "user_id", "l", "L", "l__x", "_dlt_load_id"}
	values := []string{"1", "2.5", `"x"`, "true", "null", `"2024-01-01T00:00:00Z"`, `[1,"y"]`, `{"x":[2.5]}`, `[{"a":1,"A":"z"}]`}
	var inputs []string
	for file := range 120 {
		inputs = append(inputs, lines(3, func(i int) string {
			row := fmt.Sprintf(`{"id":%d,"_dlt_id":"r%[1]d"`, 3*file+i)
			for range 1 + file/24 {
				row += fmt.Sprintf(`,"%s%s":%s`, keys[random.IntN(len(keys))], strings.Repeat("q", file/40), values[random.IntN(len(values))])
			}
			return row + "}"
		}))
	}
	var first string
	for _, workers := range []int{0, 1, 8} {
		p := project(t, "file_glob: '*'")
		p.Environ = []string{fmt.Sprint("RUNTIME__WORKERS=", max(workers, 1))}
		for i, text := range inputs {
			p.Write(fmt.Sprintf("in/%03d.jsonl", i), text)
		}
		options := runner.PipelineOptions{}
		if workers == 0 {
			options.Limit = 1e6 // which takes one chunk at a time, with no guessing
		}
		report := run(t, p, options)
		var tables []string
		for _, table := range report.Tables {
			tables = append(tables, "SELECT to_json(r) FROM (SELECT COLUMNS(c -> c != '_dlt_load_id') FROM "+table.Table+") AS r")
		}
		got := fmt.Sprint(report.Changes) + p.Result("FROM ("+strings.Join(tables, " UNION ALL ")+") ORDER BY 1")
		if first = cmp.Or(first, got); got != first {
			t.Errorf("%d workers give other tables", workers)
		}
	}
}

func TestAMassTieKeepsTheStateSmall(t *testing.T) {
	testenv.Slow(t)
	for _, hints := range []string{"", "write_disposition: merge, primary_key: id"} {
		p := project(t, "incremental: day, "+hints)
		tied := func(count int) string {
			return lines(count, func(i int) string { return fmt.Sprintf(`{"id":%d,"day":"2024-01-01"}`, i) })
		}
		for _, count := range []int{200_000, 200_000, 200_005, 200_005} {
			p.Write("in/a.jsonl", tied(count))
			must(t, os.RemoveAll(filepath.Join(p.Dir, ".silt")))
			p.Run()
		}
		p.Want("SELECT count(*), count(DISTINCT id), count(DISTINCT _dlt_load_id) FROM t", "200005|200005|2")
		p.Want("SELECT max(length(state)) < 1000, count(*) FROM _dlt_pipeline_state", "true|2")
	}
}

func TestCursors(t *testing.T) {
	for name, c := range map[string]struct {
		hints  string
		inputs []string
		want   string
	}{
		"ids as text":       {"incremental: n", []string{`{"id":1,"n":"9"}`, `{"id":1,"n":"9"} {"id":2,"n":"10"}`}, "1,2"},
		"microseconds":      {"incremental: n", []string{`{"id":1,"n":"2024-01-01T00:00:00.654321Z"}`, `{"id":1,"n":"2024-01-01T00:00:00.654321Z"} {"id":2,"n":"2024-01-01T00:00:00.654322Z"}`}, "1,2"},
		"lag stands still":  {"incremental: {cursor_path: n, lag: 5}, write_disposition: merge, primary_key: id", []string{`{"id":1,"n":50}`, `{"id":2,"n":48}`, ``, `{"id":3,"n":44} {"id":4,"n":45}`}, "1,2,4"},
		"a day of lag":      {"incremental: {cursor_path: n, lag: 1}, write_disposition: merge, primary_key: id", []string{`{"id":1,"n":"2024-03-01"}`, `{"id":2,"n":"2024-02-29"} {"id":3,"n":"2024-02-28"}`}, "1,2"},
		"another spelling":  {"incremental: updated_at", []string{`{"id":1,"Updated At":2}`, `{"id":2,"updatedAt":1} {"id":3,"updatedAt":3}`}, "1,3"},
		"changed and back":  {"incremental: n, write_disposition: merge, primary_key: k", []string{`{"k":1,"id":1,"n":7}`, `{"k":1,"id":2,"n":7}`, `{"k":1,"id":1,"n":7}`}, "1"},
		"a log of versions": {"incremental: n, write_disposition: merge, primary_key: k", []string{`{"k":1,"id":1,"n":7} {"k":1,"id":2,"n":7}`, `{"k":1,"id":1,"n":7} {"k":1,"id":2,"n":7}`}, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			p := project(t, c.hints)
			for _, input := range c.inputs {
				p.Write("in/a.json", input)
				p.Run()
			}
			p.Want(ids, c.want)
		})
	}
}

func TestAStrayValueCannotTakeOverACursor(t *testing.T) {
	p := project(t, "incremental: {cursor_path: n, initial_value: '2021'}")
	p.Write("in/a.json", `{"id":1,"n":"2024-01-01"}`)
	p.Run()
	p.Write("in/a.json", `{"id":2,"n":"unknown"}`)
	p.Fail("a.json:1", "cannot be compared")
}

func TestBoundaryHashesAreDlts(t *testing.T) {
	for key, want := range map[string]string{"id": "669czW83KR00ut4bv/U5", "[id]": "Lj3E34tIJ/ZxYHsNLfaH"} {
		p := project(t, "incremental: id, primary_key: "+key)
		p.Write("in/a.jsonl", numbered(1, 1))
		p.Run()
		state, err := load.DecodeState("", p.Result("SELECT state FROM _dlt_pipeline_state"))
		must(t, err)
		if got := fmt.Sprint(state.Get("sources", "src", "resources", "t", "incremental", "id", "unique_hashes")); got != "["+want+"]" {
			t.Errorf("primary_key %s: got %s, want %s", key, got, want)
		}
	}
}

func TestOnlyNewFiles(t *testing.T) {
	p := project(t, "only_new_files: true")
	p.Write("in/b.jsonl", numbered(1, 2))
	p.Run()
	p.Write("in/a.jsonl", numbered(3, 3))
	past := time.Now().Add(-100 * time.Hour)
	for _, name := range []string{"a.jsonl", "b.jsonl"} { // a late file with an old date, and one that is only touched
		must(t, os.Chtimes(filepath.Join(p.Dir, "in", name), past, past))
	}
	p.Run()
	p.Write("in/a.jsonl", numbered(4, 4))
	p.Run()
	if report := run(t, p, runner.PipelineOptions{}); report.LoadID != "" {
		t.Errorf("a run with nothing new made load %s", report.LoadID)
	}
	p.Want(ids, "1,2,3,4")
}

func TestALimitLosesAndDoublesNothing(t *testing.T) {
	for _, hints := range []string{"incremental: id", "only_new_files: true"} {
		p := project(t, hints)
		p.Write("in/a.jsonl", `{"id":9}`+"\n"+numbered(1, 2)+numbered(2, 5))
		run(t, p, runner.PipelineOptions{Limit: 2})
		p.Want(ids, "1,9")
		run(t, p, runner.PipelineOptions{Limit: 1})
		p.Run()
		p.Run()
		p.Want(ids, "1,2,2,3,4,5,9")
	}
	p := project(t, "write_disposition: replace")
	p.Write("in/a.jsonl", numbered(1, 3))
	p.Run()
	run(t, p, runner.PipelineOptions{Limit: 1})
	p.Want(ids, "1,2,3")
}

func TestAFullRefreshStartsAnew(t *testing.T) {
	p := project(t, "incremental: id, write_disposition: merge, primary_key: id")
	p.Write("in/a.jsonl", `{"id":5,"v":1,"old":[1]}`)
	p.Run()
	p.Write("in/a.jsonl", `{"id":1,"v":"one"} {"id":1,"v":"uno"} {"id":`)
	if p.Try(runner.PipelineOptions{FullRefresh: true}) == nil {
		t.Error("broken input was loaded")
	}
	p.Want(ids, "5")
	p.Write("in/a.jsonl", `{"id":1,"v":"one"} {"id":1,"v":"uno"}`)
	run(t, p, runner.PipelineOptions{FullRefresh: true})
	p.Want("SELECT id, v FROM t", "1|uno")
	p.WantTypes("t", "id BIGINT; v VARCHAR")
}

func TestAFirstFullRefreshSparesAnotherSourcesRows(t *testing.T) {
	p := project(t, "file_glob: '*'")
	p.Write("in/a.jsonl", numbered(1, 1))
	p.Run()
	p.Write("in/a.jsonl", numbered(2, 2))
	p.SetSource(`{type: filesystem, bucket_url: in, with_args: {name: other}, resources: [{name: t}]}`)
	if err := p.Try(runner.PipelineOptions{FullRefresh: true}); err == nil || !strings.Contains(err.Error(), "also holds rows of source src") {
		t.Errorf("got %v", err)
	}
	p.Want(ids, "1")
}

func TestAFailedCommitIsFinishedByTheNextRun(t *testing.T) {
	p := project(t, "file_glob: '*'")
	p.Write("in/a.jsonl", numbered(1, 2))
	blocked := filepath.Join(p.Dir, "out.duckdb.wal")
	must(t, os.Mkdir(blocked, 0o777))
	p.Fail("is kept")
	must(t, os.Remove(blocked))
	p.Write("in/b.jsonl", numbered(3, 3))
	if report := run(t, p, runner.PipelineOptions{}); len(report.Resumed) != 1 {
		t.Errorf("resumed %v", report.Resumed)
	}
	p.Want(ids, "1,2,3")
}

func TestQuarantineKeepsBadRowsWhole(t *testing.T) {
	p := project(t, "primary_key: id, on_bad_row: quarantine")
	p.Write("in/a.jsonl", `{"id":1,"l":[1]}`+"\n{oops\n"+`{"only_here":"x","l":[2],"m":[3]}`+"\n"+`{"id":"four"}`+"\n"+`{"id":5}`)
	report := run(t, p, runner.PipelineOptions{})
	p.Want(ids, "1,5")
	p.WantTypes("t", "id BIGINT")
	p.Want("SELECT value FROM t__l", "1")
	p.Want("SELECT line, record FROM _dlt_rejected ORDER BY line", `2|{oops; 3|{"only_here":"x","l":[2],"m":[3]}; 4|{"id":"four"}`)
	if d := report.Tables[0].Discarded; len(report.Tables) != 3 || len(d) != 1 || d[0].Rows != 3 {
		t.Errorf("%+v", report.Tables)
	}
}

func TestLimitsAreRefused(t *testing.T) {
	p := project(t, "file_glob: '*'")
	p.Write("in/a.jsonl", lines(10_001, func(i int) string { return fmt.Sprintf(`{"k%d":1}`, i) }))
	p.Fail("more than 10000 columns", "max_table_nesting")
	p.Write("in/a.jsonl", lines(2001, func(i int) string { return fmt.Sprintf(`{"k%d":[1]}`, i) }))
	p.Fail("more than 2000 tables")
	p.Write("in/a.jsonl", strings.Repeat(`{"a":`, 100_000))
	p.Fail("a.jsonl:1", "200 levels")
}

func TestAHintMayNotChangeAStoredType(t *testing.T) {
	p := project(t, "file_glob: '*'")
	p.Write("in/a.jsonl", numbered(1, 1))
	p.Run()
	p.SetSource(files, "columns: {id: text}")
	p.Fail("t.id is stored as bigint", "--full-refresh")
}

func TestTwoPipelinesOfOneSourceSpareEachOthersRows(t *testing.T) {
	for _, hints := range []string{"file_glob: '*'", "only_new_files: true"} {
		p := project(t, hints)
		manifest, err := os.ReadFile(filepath.Join(p.Dir, "dlt_project.yml"))
		must(t, err)
		p.Write("dlt_project.yml", strings.Replace(string(manifest), "pipelines: {", "pipelines: {west: {source: src, destination: db, dataset_name: ds}, ", 1))
		p.Environ = []string{"WEST__SOURCES__SRC__BUCKET_URL=west"}
		p.Write("in/a.jsonl", numbered(1, 1))
		p.Write("west/a.jsonl", numbered(2, 2))
		run(t, p, runner.PipelineOptions{})
		run(t, p, runner.PipelineOptions{FullRefresh: true})
		p.Run()

		opened, err := p.Open()
		must(t, err)
		_, refreshErr := opened.RunPipeline(t.Context(), "p", runner.PipelineOptions{FullRefresh: true})
		for _, err := range []error{refreshErr, opened.DropPipeline(t.Context(), "p")} {
			if err == nil || !strings.Contains(err.Error(), "also holds rows of pipeline west") {
				t.Errorf("%s: got %v", hints, err)
			}
		}
		p.Want(ids, "1,2")
	}
}

func TestARowWithALongListIsTakenBackWhole(t *testing.T) {
	p := project(t, "schema_contract: {data_type: freeze}, on_bad_row: quarantine")
	items := strings.Repeat(`{"n":1},{"m":2},`, 20_000)
	p.Write("in/a.jsonl", `{"id":1,"l":[{"n":7}]}`+"\n"+`{"id":2,"l":[`+items+`{"n":"bad"}]}`+"\n"+`{"id":3,"l":[{"k":8}]}`)
	p.Run()
	p.Want(ids, "1,3")
	p.Want("SELECT count(*), count(n), sum(n), sum(k) FROM t__l", "2|1|7|8")
	p.WantTypes("t__l", "n BIGINT; k BIGINT")
}

func TestStoredParquetHasOnlyEncodingsThatEveryReaderTakes(t *testing.T) {
	p := project(t, "")
	p.Write("dlt_project.yml", `
		sources: {src: {type: filesystem, bucket_url: in, resources: [{name: t, write_disposition: merge, primary_key: id}]}}
		destinations: {lake: {type: delta, bucket_url: lake}}
		pipelines: {p: {source: src, destination: lake, dataset_name: ds}}`)
	for _, rows := range []int{5000, 10} { // the second run rewrites the file of the first
		p.Write("in/a.jsonl", lines(rows, func(i int) string {
			return fmt.Sprintf(`{"id":%d,"at":"2026-01-01T00:00:00.%06[1]dZ","x":%[1]d.5,"s":"%[1]d","few":%d,"b":true}`, i, i%3)
		}))
		p.Run()
	}
	p.Want(fmt.Sprintf(`SELECT count(DISTINCT file_name), string_agg(DISTINCT e) FILTER (e NOT IN ('PLAIN', 'PLAIN_DICTIONARY', 'RLE_DICTIONARY', 'RLE')) IS NULL
		FROM (SELECT file_name, unnest(string_split(encodings, ', ')) AS e FROM parquet_metadata('%s/lake/ds/t/*.parquet'))`, p.Dir), "3|true")
}
