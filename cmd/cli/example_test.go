package cli

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"silt/internal/testenv"
)

// silt runs a command that must succeed, and returns its result.
func silt(t *testing.T, dir string, environ []string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("silt", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(append(testenv.Environ(), "GORACE=atexit_sleep_ms=0"), environ...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("silt %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func python(t *testing.T, module, script string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(string(testenv.Output(t, testenv.Python(t, module), append([]string{"-c", script}, args...)...)))
}

func TestDeltaRsReadsTheExample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, copyExample(dir))
	silt(t, dir, nil, "pipeline", "events_to_lake", "run")
	const script = `import sys, os, deltalake
t = deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table()
print(t.num_rows, len(set(t["id"].to_pylist())), t.schema.field("created_at").type, flush=True)
os._exit(0)`
	if got := python(t, "deltalake", script, filepath.Join(dir, "_storage/events_lake/github_events_dataset/events")); got != "200 200 timestamp[us, tz=UTC]" {
		t.Errorf("delta-rs read %s", got)
	}
}

func TestExampleOnS3(t *testing.T) {
	t.Parallel()
	s3, dir := testenv.MinIO(t), t.TempDir()
	check(t, copyExample(dir))
	environ := append(s3.Environ(), "LAKE_BUCKET="+s3.Bucket, "SILT_PROFILE=prod")
	for range 2 {
		silt(t, dir, environ, "project", "clean")
		silt(t, dir, environ, "project", "run")
		got := silt(t, dir, environ, "dataset", "csv_results_dataset", "query", "SELECT count(*) || '/' || (SELECT sum(events) FROM events_aggregated) AS n FROM events")
		if _, err := os.Stat(filepath.Join(dir, "_storage")); got != "n\n200/200\n" || err == nil {
			t.Fatalf("got %q; local storage: %v", got, err)
		}
	}
}

func TestDownloadExampleData(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "curl")
	sample, err := os.ReadFile(filepath.Join(testenv.Root(), "example_package/_data/sample-2024-01-01-15.json.gz"))
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, ok := map[string][]byte{"/a.json.gz": sample, "/b.json.gz": sample, "/cut.json.gz": sample[:100]}[r.URL.Path]; ok {
			_, _ = w.Write(body)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	for hours, succeeds := range map[string]bool{"a b": true, "cut": false, "absent": false} {
		cmd := exec.Command(testenv.Tool(t, "make"), "-C", testenv.Root(), "download-example-data", "GHARCHIVE_URL="+server.URL, "HOURS="+hours, "DATA_DIR="+dir)
		cmd.Env = append(os.Environ(), "no_proxy=127.0.0.1")
		if out, err := cmd.CombinedOutput(); (err == nil) != succeeds {
			t.Errorf("%s: %v\n%s", hours, err, out)
		}
	}
	files, err := os.ReadDir(dir)
	check(t, err)
	if got, _ := os.ReadFile(filepath.Join(dir, "b.json.gz")); len(files) != 2 || !bytes.Equal(got, sample) {
		t.Errorf("the folder has %v", files)
	}
}

func TestWorkbookKeepsTextAndDigits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	silt(t, dir, nil, "project", "init")
	silt(t, dir, nil, "pipeline", "shop", "run")
	silt(t, dir, nil, "dataset", "shop_data", "export", "-o", "out.xlsx", "--query",
		`SELECT '=1+1' AS "=a", 9007199254740993 AS b, 19.9 AS c, DATE '2024-03-01' AS d, '007' AS e, NULL AS f, true AS g, placed_at FROM orders WHERE id = 1`)
	const script = `import sys, openpyxl
header, row = openpyxl.load_workbook(sys.argv[1]).active.rows
print(header[0].data_type, *(f"{c.data_type}:{c.value}" for c in row), sep="|")`
	want := "s|s:=1+1|s:9007199254740993|n:19.9|d:2024-03-01 00:00:00|s:007|n:None|b:True|d:2024-03-01 09:15:00"
	if got := python(t, "openpyxl", script, filepath.Join(dir, "out.xlsx")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestJSONSchemaAgreesWithValidation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	silt(t, dir, nil, "project", "init")
	for _, kind := range []string{"rest_api", "sql_database", "program", "python"} {
		silt(t, dir, nil, "source", "my_"+kind, "add", kind)
	}
	check(t, writeFile(filepath.Join(dir, "schema.json"), silt(t, dir, nil, "project", "config", "schema")))
	const script = `import sys, json, yaml, jsonschema
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
valid = jsonschema.Draft7Validator(schema).is_valid
for path in sys.argv[2:]:
    text = open(path).read()
    print(*(valid(yaml.safe_load(t)) for t in (text, text.replace("file_glob", "glob"), text.replace(": merge", ": merg"))))`
	got := python(t, "jsonschema", script, filepath.Join(dir, "schema.json"),
		filepath.Join(dir, "dlt_project.yml"), filepath.Join(testenv.Root(), "example_package/dlt_project.yml"))
	if got != "True False False\nTrue False False" {
		t.Errorf("valid, with a wrong key, with a wrong value:\n%s", got)
	}
}

func TestInterruptLoadsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, writeFile(filepath.Join(dir, "dlt_project.yml"), `
sources: {s: {type: program, command: [sh, -c, 'echo "{\"a\": 1}"; touch started; exec sleep 60']}}
pipelines: {p: {source: s, destination: duckdb}}`))
	cmd := exec.CommandContext(t.Context(), "silt", "pipeline", "p", "run")
	cmd.Dir = dir
	check(t, cmd.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(dir, "started")); err == nil {
			break
		}
	}
	check(t, cmd.Process.Signal(syscall.SIGINT))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != ExitInterrupted {
		t.Errorf("the run ended with %v", err)
	}
	if info := silt(t, dir, nil, "dataset", ".", "info"); !strings.Contains(info, "none yet") {
		t.Errorf("something was loaded:\n%s", info)
	}
}

func TestDatasetCommandsOnPostgres(t *testing.T) {
	t.Parallel()
	dir, environ := t.TempDir(), []string{"DESTINATION__POSTGRES__CREDENTIALS=" + testenv.Postgres(t)}
	silt(t, dir, nil, "project", "init")
	for _, step := range [][2]string{
		{"pipeline sql add shop_files postgres", "dlt_project.yml"},
		{"destination postgres check", "reachable"},
		{"pipeline sql run", "loaded 9 rows"},
		{"dataset sql_dataset info", "9 rows in 2 tables"},
		{"dataset sql_dataset head orders__items -n 1", "kettle"},
		{"dataset sql_dataset export -o out.xlsx", "9 rows"},
		{"pipeline sql drop --yes", "Dropped table orders"},
		{"pipeline sql run", "loaded 9 rows"},
		{"dataset sql_dataset drop --yes", "2 tables"},
		{"dataset sql_dataset info", "none yet"},
	} {
		if got := silt(t, dir, environ, strings.Fields(step[0])...); !strings.Contains(got, step[1]) {
			t.Errorf("%s printed\n%s", step[0], got)
		}
	}
}

func TestRetryPolicyRunsAPipelineAgain(t *testing.T) {
	t.Parallel()
	var failures atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/late" && failures.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte(`[{"id":1},{"id":2}]`))
	}))
	defer api.Close()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "dlt_project.yml"), []byte(`
runtime: {request_max_attempts: 1}
sources:
  api: {type: rest_api, client: {base_url: "`+api.URL+`"}, resources: [early, late]}
pipelines:
  p: {source: api, destination: duckdb, dataset_name: d, run_config: {retry_policy: {type: fixed, max_attempts: 3}}}
`), 0o666))
	silt(t, dir, nil, "pipeline", "p", "run")
	got := silt(t, dir, nil, "dataset", "d", "query", "SELECT (SELECT count(*) FROM early) || '/' || (SELECT count(*) FROM late) AS n")
	if got != "n\n2/2\n" || failures.Load() != 3 {
		t.Errorf("got %q after %d requests", got, failures.Load())
	}
}
