package runner_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"silt/runner"
)

func openProject(t *testing.T, files map[string]string, options ...runner.Option) *runner.Project {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	project, err := runner.Open(dir, append(options, runner.WithEnviron(nil))...)
	must(t, err)
	return project
}

func queryText(t *testing.T, d *runner.Dataset, query string) (text string) {
	t.Helper()
	db, err := d.DB(t.Context())
	must(t, err)
	must(t, db.QueryRowContext(t.Context(), query).Scan(&text))
	return text
}

func openDataset(t *testing.T, project *runner.Project, name string) *runner.Dataset {
	t.Helper()
	d, err := project.Dataset(t.Context(), name)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// DuckDB gets 60% of a job's share. Two workers have a default of 1 GiB.
const wholeLimit, halfLimit, quarterLimit = "614.3 MiB", "307.1 MiB", "153.5 MiB"

func TestJobsThatRunAtOnceShareTheDefaultMemory(t *testing.T) {
	const step = "SELECT current_setting('memory_limit') AS memory FROM input.%s"
	project := openProject(t, map[string]string{
		"in/t.jsonl":                  `{"id": 1}`,
		"transformations/alone/a.sql": fmt.Sprintf(step, "t"),
		"transformations/left/b.sql":  fmt.Sprintf(step, "a"),
		"transformations/right/c.sql": fmt.Sprintf(step, "a"),
		"dlt_project.yml": `
runtime: {workers: 2}
sources: {t: {type: filesystem, bucket_url: in}}
destinations: {lake: {type: delta, bucket_url: lake}}
datasets: {first: {destination: lake}, second: {destination: lake}}
pipelines: {p: {source: t, destination: lake, dataset_name: raw}}
caches:
  alone: {inputs: [{dataset: raw}], outputs: [{dataset: first, tables: [a]}]}
  left: {inputs: [{dataset: first}], outputs: [{dataset: second, tables: [b]}]}
  right: {inputs: [{dataset: first}], outputs: [{dataset: second, tables: [c]}]}
transformations: {alone: {cache: alone}, left: {cache: left}, right: {cache: right}}`,
	})
	_, err := project.Run(t.Context(), runner.RunOptions{})
	must(t, err)
	alone := queryText(t, openDataset(t, project, "first"), "SELECT memory FROM a")
	together := queryText(t, openDataset(t, project, "second"), "SELECT b.memory || ', ' || c.memory FROM b, c")
	if alone != wholeLimit || together != halfLimit+", "+halfLimit {
		t.Errorf("one job had %s, and two had %s", alone, together)
	}
}

func TestOpenDatasetsShareTheMemory(t *testing.T) {
	project := openProject(t, map[string]string{"in/t.jsonl": `{"id": 1}`, "dlt_project.yml": `
runtime: {workers: 2}
sources: {t: {type: filesystem, bucket_url: in}}
pipelines: {p: {source: t, destination: duckdb, dataset_name: ds}}`})
	_, err := project.Run(t.Context(), runner.RunOptions{})
	must(t, err)
	for i, want := range map[int]string{1: wholeLimit, 2: halfLimit, 70: quarterLimit} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			for range i - 1 {
				openDataset(t, project, "ds")
			}
			if got := queryText(t, openDataset(t, project, "ds"), "SELECT current_setting('memory_limit')"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

// meeting is a source that notes whether another one ran beside it.
type meeting struct{ inside, met atomic.Int32 }

func (m *meeting) stay() {
	defer m.inside.Add(-1)
	m.inside.Add(1)
	time.Sleep(200 * time.Millisecond)
	if m.inside.Load() > 1 {
		m.met.Add(1)
	}
}

func TestAJobThatOutgrowsItsShareRunsAgainAlone(t *testing.T) {
	var m meeting
	var tries atomic.Int32
	large := func(context.Context, runner.SourceRequest, *runner.SourceWriter) error {
		if tries.Add(1) == 1 {
			return errors.New("Out of Memory Error: failed to allocate")
		}
		m.stay()
		return nil
	}
	small := func(context.Context, runner.SourceRequest, *runner.SourceWriter) error { m.stay(); return nil }
	project := openProject(t, map[string]string{"dlt_project.yml": `
sources: {large: {type: large}, small: {type: small}}
pipelines: {a: {source: large, destination: duckdb}, b: {source: small, destination: duckdb}}`,
	}, runner.WithSource("large", large), runner.WithSource("small", small))
	_, err := project.Run(t.Context(), runner.RunOptions{})
	if err != nil || tries.Load() != 2 || m.met.Load() > 0 {
		t.Errorf("got %v after %d tries, and the jobs met %d times", err, tries.Load(), m.met.Load())
	}
}

func TestAPipelineThatReadsADuckDBFileAndOneThatWritesItTakeTurns(t *testing.T) {
	var writing, overlapped atomic.Bool
	writer := func(context.Context, runner.SourceRequest, *runner.SourceWriter) error {
		writing.Store(true)
		defer writing.Store(false)
		time.Sleep(time.Second)
		return nil
	}
	project := openProject(t, map[string]string{"in/t.jsonl": `{"id": 1}`, "dlt_project.yml": `
sources:
  t: {type: filesystem, bucket_url: in}
  slow: {type: slow}
  file: {type: sql_database, credentials: "duckdb:///w.duckdb", schema: raw, table_names: [t]}
destinations: {w: {type: duckdb, credentials: w.duckdb}, lake: {type: delta, bucket_url: lake}}
pipelines:
  fill: {source: t, destination: w, dataset_name: raw}
  write: {source: slow, destination: w}
  read: {source: file, destination: lake}`,
	}, runner.WithSource("slow", writer))
	_, err := project.RunPipeline(t.Context(), "fill", runner.PipelineOptions{})
	must(t, err)
	_, err = project.Run(t.Context(), runner.RunOptions{Finished: func(o runner.Outcome) {
		if o.Name == "read" && writing.Load() {
			overlapped.Store(true)
		}
	}})
	if err != nil || overlapped.Load() {
		t.Errorf("got %v; the reader ran beside the writer: %t", err, overlapped.Load())
	}
}
