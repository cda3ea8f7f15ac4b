package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/testenv"
)

var binary string

// build makes the program, unless SILT_BINARY names one to test.
var build = sync.OnceValues(func() ([]byte, error) {
	if given := os.Getenv("SILT_BINARY"); given != "" {
		binary = given
		return nil, nil
	}
	return exec.Command("go", "build", "-o", binary, "silt/cmd/silt").CombinedOutput()
})

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "silt-conformance-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "silt")
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object = map[string]any

// backend is a kind of destination, with what it takes to read it.
type backend struct {
	kind    string
	engine  *duck.DB
	deltaRS *deltaReader
}

var allKinds = []string{"duckdb", "delta", "parquet", "postgres"}

// onEach runs a test for these kinds of destination, or for all.
func onEach(t *testing.T, test func(*testing.T, *backend), kinds ...string) {
	if len(kinds) == 0 {
		kinds = allKinds
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			engine, err := duck.Open(env.New(t.TempDir(), t.TempDir()))
			must(t, err)
			t.Cleanup(func() { _ = engine.Close() })
			b := &backend{kind: kind, engine: engine}
			if kind == "delta" {
				b.deltaRS = startDeltaReader(t)
			}
			test(t, b)
		})
	}
}

// project is a working folder whose pipeline p loads source src into dataset ds.
type project struct {
	*backend
	t        testing.TB
	dir      string
	input    string // a folder for the source's files
	location string // of the destination
	environ  []string
	sections object // of the manifest, beside those that declare writes
}

func (b *backend) newProject(t testing.TB) *project {
	t.Helper()
	p := &project{backend: b, t: t, dir: t.TempDir(), input: t.TempDir(), location: filepath.Join(t.TempDir(), "stored")}
	switch b.kind {
	case "duckdb":
		p.location += ".duckdb"
	case "postgres":
		p.location = testenv.Postgres(t)
	}
	return p
}

// elsewhere is the project on another machine: the same input and destination, and another folder.
func (p *project) elsewhere() *project {
	other := *p
	other.dir = p.t.TempDir()
	must(p.t, os.CopyFS(other.dir, os.DirFS(p.dir)))
	other.forget()
	return &other
}

func (p *project) forget() { must(p.t, os.RemoveAll(filepath.Join(p.dir, ".silt"))) }

// declare writes the manifest. Pipeline q loads the same source as p.
func (p *project) declare(source any) {
	destination := object{"type": p.kind, "credentials": p.location}
	switch p.kind {
	case "delta":
		destination = object{"type": "delta", "bucket_url": p.location}
	case "parquet", "csv", "jsonl":
		destination = object{"type": "filesystem", "bucket_url": p.location, "loader_file_format": p.kind}
	}
	pipeline := object{"source": "src", "destination": "dst", "dataset_name": "ds"}
	sections := object{"sources": object{"src": source}, "destinations": object{"dst": destination}, "pipelines": object{"p": pipeline, "q": pipeline}}
	maps.Copy(sections, p.sections)
	text, err := json.MarshalIndent(sections, "", " ")
	must(p.t, err)
	must(p.t, os.WriteFile(filepath.Join(p.dir, "dlt_project.yml"), text, 0o600))
}

// declareTransformation adds transformation t, from one table of the dataset to others. Call it before declare.
func (p *project) declareTransformation(input string, outputs object, steps map[string]string) {
	p.sections = object{
		"transformations": object{"t": object{"cache": "c"}},
		"caches": object{"c": object{
			"inputs":  []any{object{"dataset": "ds", "tables": object{input: input}}},
			"outputs": []any{object{"dataset": "ds", "tables": outputs}},
		}},
	}
	dir := filepath.Join(p.dir, "transformations", "t")
	must(p.t, os.MkdirAll(dir, 0o700))
	for name, query := range steps {
		must(p.t, os.WriteFile(filepath.Join(dir, name+".sql"), []byte(query), 0o600))
	}
}

// declareFiles makes the source these resources, which read every input file unless they say otherwise.
func (p *project) declareFiles(resources ...any) {
	p.declare(object{"type": "filesystem", "bucket_url": p.input, "file_glob": "*", "resources": resources})
}

func (p *project) write(name string, lines ...string) {
	must(p.t, os.WriteFile(filepath.Join(p.input, name), []byte(strings.Join(lines, "\n")), 0o600))
}

// process is a run of silt.
type process struct {
	*exec.Cmd
	t      testing.TB
	output bytes.Buffer
}

func (p *project) command(args ...string) *process {
	p.t.Helper()
	if out, err := build(); err != nil {
		p.t.Fatalf("%v\n%s", err, out)
	}
	if len(args) == 0 {
		args = []string{"pipeline", "p", "run"}
	}
	ctx, cancel := context.WithTimeout(p.t.Context(), 3*time.Minute)
	p.t.Cleanup(cancel)
	run := &process{Cmd: exec.CommandContext(ctx, binary, args...), t: p.t}
	run.Dir, run.Env, run.Stdout, run.Stderr = p.dir, append(testenv.Environ(), p.environ...), &run.output, &run.output
	return run
}

// start begins silt with these arguments, or with a run of p.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	run := p.command(args...)
	must(p.t, run.Start())
	return run
}

// wait returns an error if silt reported one. A crash or a hang never counts as that.
func (run *process) wait() error {
	run.t.Helper()
	err := run.Wait()
	if run.ProcessState.ExitCode() < 0 || strings.Contains(run.output.String(), "\ngoroutine ") {
		run.t.Fatalf("silt crashed: %v\n%s", err, &run.output)
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, &run.output)
	}
	return nil
}

// run runs silt, which must succeed, and returns what it printed.
func (p *project) run(args ...string) string {
	p.t.Helper()
	run := p.start(args...)
	must(p.t, run.wait())
	return run.output.String()
}
