package maintenance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/testenv"
	"silt/runner"
)

// Transformation second reads an output of first.
const manifestText = `
runtime: {log_level: DEBUG}
destinations: {a: %s, b: %s}
datasets: {raw: {destination: a}, out: {destination: b}, last: {destination: b}}
sources:
  shop:
    type: filesystem
    bucket_url: in
    resources:
      - name: orders
        file_glob: orders.jsonl
        write_disposition: merge
        primary_key: id
        columns:
          {id: bigint, customer: bigint, day: date, cents: bigint, price: {data_type: decimal, precision: 8, scale: 3}, ratio: double,
           status: text, gone: {data_type: bool, hard_delete: true}}
      - name: customers
        file_glob: customers.jsonl
        write_disposition: %s
        primary_key: id
        columns: {id: bigint, region: text, gone: {data_type: bool, hard_delete: true}}
      - {name: plans, file_glob: plans.jsonl, write_disposition: {disposition: merge, strategy: scd2}}
      - {name: events, file_glob: events.jsonl, columns: {id: bigint, customer: bigint, cents: bigint}}
pipelines: {p: {source: shop, destination: a, dataset_name: raw}}
caches:
  first: {inputs: [{dataset: raw}], outputs: [{dataset: out, tables: {%s}}]}
  second: {inputs: [{dataset: out, tables: {out0: out0}}], outputs: [{dataset: last, tables: {copied: copied}}]}
transformations: {first: {cache: first}, second: {cache: second}}
`

// history is one seeded project over time.
type history struct {
	model
	t            *testing.T
	dir          string
	destinations [2]string
	steps        []step
	judge        *duck.DB // runs the steps over the model
	log          bytes.Buffer
	methods      map[string]int
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v\n%s", err, runner.Hint(err))
	}
}

func (h *history) write(name, text string) {
	path := filepath.Join(h.dir, name)
	h.must(os.MkdirAll(filepath.Dir(path), 0o700))
	h.must(os.WriteFile(path, []byte(text), 0o600))
}

func (h *history) open(customers string) *runner.Project {
	var outputs []string
	for _, s := range h.steps {
		if strings.HasPrefix(s.name, "out") {
			outputs = append(outputs, s.name+": "+s.name)
		}
	}
	h.write("dlt_project.yml", fmt.Sprintf(manifestText, h.destinations[0], h.destinations[1], customers, strings.Join(outputs, ", ")))
	project, err := runner.Open(h.dir, runner.WithEnviron(nil), runner.WithLog(slog.NewTextHandler(&h.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	h.must(err)
	return project
}

func (h *history) load(customers string, tables map[string][]row) {
	for name, rows := range tables {
		var lines bytes.Buffer
		for _, r := range rows {
			h.must(json.NewEncoder(&lines).Encode(r))
		}
		h.write("in/"+name+".jsonl", lines.String())
	}
	_, err := h.open(customers).RunPipeline(h.t.Context(), "p", runner.PipelineOptions{Resources: slices.Collect(maps.Keys(tables))})
	h.must(err)
}

// change does something that an input might go through between two runs.
func (h *history) change() {
	tables := map[string][]row{}
	switch choice := h.random.IntN(20); {
	case choice == 0:
		h.load("replace", map[string][]row{"customers": slices.Collect(maps.Values(h.customers))})
		return
	case choice < 3:
		_, err := h.open("merge").Optimize(h.t.Context(), []string{"raw", "out"}[choice-1], "", runner.OptimizeOptions{})
		h.must(err)
	case choice == 3:
		h.must(os.RemoveAll(filepath.Join(h.dir, ".silt")))
	}
	if h.random.IntN(3) == 0 {
		tables["customers"] = h.changeCustomers(1 + h.random.IntN(2))
	}
	if h.random.IntN(4) == 0 {
		tables["events"] = h.addEvents()
	}
	if h.random.IntN(5) == 0 {
		tables["plans"] = h.changePlans()
	}
	if len(tables) == 0 || h.random.IntN(3) > 0 {
		tables["orders"] = h.changeOrders(1 + h.random.IntN(4))
	}
	h.load("merge", tables)
}

func (h *history) transform(name string) {
	report, err := h.open("merge").RunTransformation(h.t.Context(), name, runner.TransformOptions{})
	h.must(err)
	for _, flush := range report.Flushes {
		for _, table := range flush.Tables {
			h.methods[table.Method]++
			// Only a replace, or a step of the other list, gives cause to compute all again.
			expected := table.Created || table.Name == "out_other" || strings.Contains(table.Reason, "replaced")
			if table.Method == "recompute all" && !expected {
				h.t.Fatalf("%s was computed again: %s\n%s\n%s", table.Name, table.Reason, h.describe(), &h.log)
			}
		}
	}
	h.log.Reset()
}

func (h *history) describe() string {
	return duck.List(h.steps, func(s step) string { return "\n" + s.name + ": " + s.sql })
}

// spell returns a query for the rows of a table as one text, with floats to 11 digits and without silt's columns.
func (h *history) spell(step, table string) string {
	columns, err := h.judge.Describe(h.t.Context(), "FROM "+step)
	h.must(err)
	columns = slices.DeleteFunc(columns, func(c duck.Described) bool { return strings.HasPrefix(c.Name, "_dlt_") })
	values := duck.List(columns, func(c duck.Described) string {
		if c.Type == "DOUBLE" {
			return "coalesce(printf('%.11g', " + duck.Ident(c.Name) + "), 'NULL')"
		}
		return "coalesce(" + duck.Ident(c.Name) + "::VARCHAR, 'NULL')"
	})
	return "SELECT coalesce(string_agg(line, ' ' ORDER BY line), '') FROM (SELECT concat_ws(':', " + values + ") AS line FROM " + table + ")"
}

// check compares tables of a dataset with the steps that they should equal.
func (h *history) check(name string, steps map[string]string) {
	dataset, err := h.open("merge").Dataset(h.t.Context(), name)
	h.must(err)
	defer func() { h.must(dataset.Close()) }()
	for table, step := range steps {
		var got, want string
		h.must(h.judge.QueryRowContext(h.t.Context(), h.spell(step, step)).Scan(&want))
		rows, err := dataset.Query(h.t.Context(), h.spell(step, table))
		h.must(err)
		for rows.Next() {
			h.must(rows.Scan(&got))
		}
		h.must(rows.Err())
		h.must(rows.Close())
		if got != want {
			h.t.Fatalf("%s\n got %s\nwant %s\n%s", table, got, want, h.describe())
		}
	}
}

func (h *history) live(runs int) {
	outputs := map[string]string{}
	h.write("transformations/second/copied.sql", "SELECT * FROM input.out0")
	for _, s := range h.steps {
		h.write("transformations/first/"+s.name+".sql", s.sql)
		if strings.HasPrefix(s.name, "out") {
			outputs[s.name] = s.name
		}
	}
	first := h.changeOrders(3)
	first[0]["tags"] = []string{"a"}
	h.load("merge", map[string][]row{"orders": first, "customers": h.changeCustomers(2), "plans": h.changePlans(), "events": h.addEvents()})
	for run := range runs {
		for range min(run, 1+h.random.IntN(2)) {
			h.change()
		}
		h.must(h.judge.Run(h.t.Context(), h.tables()))
		for _, s := range h.steps {
			h.must(h.judge.Run(h.t.Context(), "CREATE OR REPLACE VIEW "+s.name+" AS "+s.sql))
		}
		h.transform("first")
		h.check("out", outputs)
		if h.random.IntN(2) == 0 {
			h.transform("second")
			h.check("last", map[string]string{"copied": "out0"})
		}
	}
}

func destination(t *testing.T, kind, place string) string {
	switch kind {
	case "duckdb":
		return "{type: duckdb, credentials: " + place + ".duckdb}"
	case "postgres":
		return fmt.Sprintf("{type: postgres, credentials: %q}", testenv.Postgres(t))
	case "delta":
		return "{type: delta, bucket_url: " + place + "}"
	}
	return "{type: filesystem, loader_file_format: " + kind + ", bucket_url: " + place + "}"
}

// Set SILT_SEEDS to try more histories.
func TestOutputsEqualTheirSQL(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("SILT_SEEDS"))
	if err != nil {
		seeds = testenv.Size(3, 10)
	}
	kinds := []string{"delta", "duckdb", "parquet", "csv", "postgres"}
	var counting sync.Mutex
	methods := map[string]int{}
	t.Cleanup(func() {
		t.Log(methods)
		for _, method := range []string{"unchanged", "row by row", "add and subtract", "recompute the affected keys", "recompute all"} {
			if methods[method] == 0 && !t.Failed() {
				t.Errorf("no output was brought up to date by %q", method)
			}
		}
	})
	for seed := range seeds {
		input, output := kinds[seed%len(kinds)], kinds[(seed+seed/len(kinds))%len(kinds)]
		t.Run(fmt.Sprint(seed, "/", input, "/", output), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 13))
			h := &history{t: t, dir: t.TempDir(), steps: randomSteps(random, seed), methods: map[string]int{}}
			h.model = model{random: random, orders: map[int]row{}, customers: map[int]row{}, plans: map[int]row{}}
			h.destinations = [2]string{destination(t, input, "a"), destination(t, output, "b")}
			var err error
			h.judge, err = duck.Open(env.New(h.dir, t.TempDir()))
			h.must(err)
			defer func() { _ = h.judge.Close() }()
			h.live(testenv.Size(4, 8))
			counting.Lock()
			defer counting.Unlock()
			for method, count := range h.methods {
				methods[method] += count
			}
		})
	}
}
