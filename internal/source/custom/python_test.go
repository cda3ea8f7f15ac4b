package custom_test

import (
	"strings"
	"testing"

	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/runner"
)

func function(t testing.TB, python, keys, code string) *sourcetest.Project {
	p := sourcetest.New(t, "{type: garden.source, python: %q, %s}", python, keys)
	p.Write("sources/garden.py", code)
	return p
}

func TestPythonValuesKeepTheirTypes(t *testing.T) {
	p := function(t, testenv.Python(t), "", `
		import datetime as dt, decimal, os, uuid
		def source():
		    print("this is no row")
		    os.system("echo nor this")
		    row = {"n": 2**53 + 1, "price": decimal.Decimal("19.90"), "day": dt.date(2031, 3, 5), "clock": dt.time(9), "raw": b"\x00\xff",
		           "seen": dt.datetime(2031, 3, 5, 10, tzinfo=dt.timezone.utc), "id": uuid.UUID(int=1), "odd": float("inf"), "name": "名前"}
		    yield row
		    row["n"] = 2
		    yield [row]
		    yield []
		    yield None`)
	p.Run()
	p.WantTypes("src", "n BIGINT; price DECIMAL(38,9); day DATE; clock TIME; raw BLOB; seen TIMESTAMP WITH TIME ZONE; id VARCHAR; odd DOUBLE; name VARCHAR")
	p.Want("SELECT n, price::text, day::text, hex(raw), odd::text, name FROM src",
		"9007199254740993|19.900000000|2031-03-05|00FF|inf|名前; 2|19.900000000|2031-03-05|00FF|inf|名前")
}

func TestPythonTablesAndFrames(t *testing.T) {
	p := function(t, testenv.Python(t, "pyarrow", "pandas", "polars"), "", `
		import pandas, polars, pyarrow
		def source():
		    yield pyarrow.table({"n": [1], "s": ["a"]})
		    yield {"n": 2, "s": "b"}
		    yield pandas.DataFrame({"n": [3], "s": ["c"]}).set_index("n")
		    yield polars.DataFrame({"n": [4], "s": ["d"]})`)
	p.Run()
	p.Want("SELECT n, s FROM src", "1|a; 2|b; 3|c; 4|d")
}

func TestPythonArgumentsStateAndCursors(t *testing.T) {
	p := function(t, testenv.Python(t), "label: tick, resources: [runs, {name: days, incremental: day}]", `
		from helper import bump
		def source(resource, state, start_value, label, api_key, step: int = 1):
		    state["n"] = bump(state.get("n"), step)
		    yield {"n": state["n"], "day": bump(start_value, 1), "what": f"{label} {resource} {len(api_key)}"}`)
	p.Write("sources/helper.py", "def bump(n, step): return (n or 0) + step")
	p.Fail("source() needs api_key")
	p.Write(".dlt/secrets.toml", "[sources.src]\napi_key = 'hush-hush'")
	p.Environ = []string{"SOURCES__SRC__STEP=10"}
	p.Run()
	p.Run()
	p.Want("SELECT n, day, what FROM runs UNION ALL SELECT n, day, what FROM days", "10|1|tick runs 9; 20|1|tick runs 9; 10|1|tick days 9; 20|2|tick days 9")
}

func TestPythonFailuresLoadNothing(t *testing.T) {
	python := testenv.Python(t)
	for ending, want := range map[string]string{
		"1 / 0":                 `File "sources/garden.py", line 4, in source`,
		"sys.exit(0)":           "before the source was finished",
		"os._exit(0)":           "before the source was finished",
		"yield {'a': object()}": "type object cannot be loaded",
		"(":                     "SyntaxError",
	} {
		text := function(t, python, "", "import os, sys\ndef source():\n    yield {'id': 1}\n    "+ending).Fail(want)
		if strings.Contains(text, "<silt>") {
			t.Errorf("the traceback shows the shim: %s", text)
		}
	}
	function(t, python, "colour: red", "def source(): yield 1").Fail("no parameter colour")
	function(t, "nowhere/python", "", "").Fail("no python program")
	sourcetest.New(t, "type: absent.source").Fail("sources/absent.py")
}

const dltSource = `
	import datetime as dt, os, dlt
	@dlt.source(max_table_nesting=0)
	def source(region, api_key: str = dlt.secrets.value, upto: int = 2):
	    shared = dlt.current.source_state().get("runs", 0)
	    @dlt.resource(primary_key="id", write_disposition="merge", columns={"price": {"data_type": "decimal", "precision": 6, "scale": 2}})
	    def trees(seen=dlt.sources.incremental("seen")):
	        dlt.current.source_state()["runs"] = shared + 1
	        for i in range(1, upto + 1):
	            yield {"id": i, "price": 1.5, "tags": [region], "run": shared, "key": len(api_key), "seen": dt.datetime(2031, 1, i, tzinfo=dt.timezone.utc)}
	    @dlt.resource(selected=False)
	    def plots():
	        state = dlt.current.resource_state()
	        state["n"] = state.get("n", 0) + 1
	        yield {"id": state["n"]}
	    @dlt.transformer(data_from=plots)
	    def beds(plot):
	        yield {"plot": plot["id"]}
	        yield dlt.mark.with_table_name({"plot": plot["id"]}, "notes")
	    @dlt.resource(table_name=lambda row: row["kind"])
	    def events():
	        yield [{"kind": "rain"}, {"kind": "frost"}]
	    return trees, plots, beds, events`

func TestDltSourceKeepsItsHintsAndState(t *testing.T) {
	p := function(t, testenv.DltPython(t), "region: north, resources: {beds: {table_name: flower_beds}}", dltSource)
	p.Write(".dlt/secrets.toml", "[sources.src]\napi_key = 'hush-hush'")
	p.Run()
	p.Environ = []string{"SOURCES__SRC__UPTO=3"}
	p.Run()
	p.Want("SELECT id, run, price::text, tags, key FROM trees ORDER BY id", `1|0|1.50|["north"]|9; 2|0|1.50|["north"]|9; 3|1|1.50|["north"]|9`)
	p.Want("SELECT plot FROM flower_beds UNION ALL SELECT plot FROM notes", "1; 2; 1; 2")
	p.Want("SELECT kind FROM rain UNION ALL SELECT kind FROM frost", "rain; rain; frost; frost")
	if err := p.Try(runner.PipelineOptions{Resources: []string{"beds"}}); err != nil {
		t.Fatal(err)
	}
	p.Run()
	p.Want("SELECT plot FROM notes", "1; 2; 3; 4")
}

func TestDltResourceAndDltsOwnSources(t *testing.T) {
	python := testenv.DltPython(t)
	p := function(t, python, "n: 7", `
		import dlt
		@dlt.resource(name="sizes", write_disposition={"disposition": "merge", "strategy": "scd2"})
		def source(n: int = dlt.config.value):
		    yield {"n": n}`)
	p.Run()
	p.Run()
	p.Want("SELECT n, _dlt_valid_to IS NULL FROM sizes", "7|true")

	p = function(t, python, "", `
		import dlt
		from dlt.sources.filesystem import filesystem, read_jsonl
		def source():
		    return (filesystem("in", file_glob="*.jsonl") | read_jsonl()).with_name("rows")`)
	p.Write("in/a.jsonl", `{"n": 1}`)
	p.Run()
	p.Want("SELECT n FROM rows", "1")
}

func BenchmarkPython(b *testing.B) {
	const rows = 200_000
	for _, c := range [][2]string{
		{"dicts", "yield from rows"}, {"lists", "yield from (rows[i:i + 1000] for i in range(0, len(rows), 1000))"},
		{"arrow", "import pyarrow; yield pyarrow.Table.from_pylist(rows)"},
	} {
		b.Run(c[0], func(b *testing.B) {
			p := function(b, testenv.Python(b, "pyarrow"), "with_args: {write_disposition: replace}", `
				def source():
				    rows = [{"id": i, "amount": i / 8, "status": "paid", "email": f"user{i}@example.com", "paid": True} for i in range(200_000)]
				    `+c[1])
			for b.Loop() {
				p.Run()
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
