// Package sourcetest runs a source as a user would: from a manifest into a DuckDB file.
package sourcetest

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"silt/internal/result"
	"silt/runner"
)

// Project has the source src, and the pipeline p that loads it into the dataset ds.
type Project struct {
	Dir     string
	Environ []string
	Options []runner.Option
	Log     bytes.Buffer // of all runs, at every level

	t testing.TB
}

// New makes a project whose source is the given YAML.
func New(t testing.TB, source string, args ...any) *Project {
	p := &Project{t: t, Dir: t.TempDir()}
	p.SetSource(source, args...)
	return p
}

// SetSource replaces the source. With args it is a format; tabs at the start of a line stand for nothing.
func (p *Project) SetSource(source string, args ...any) {
	if len(args) > 0 {
		source = fmt.Sprintf(source, args...)
	}
	p.Write("dlt_project.yml", `
runtime: {log_level: DEBUG, request_backoff_factor: 0.002}
destinations: {db: {type: duckdb, credentials: out.duckdb}}
pipelines: {p: {source: src, destination: db, dataset_name: ds}}
sources:
  src:
    `+strings.ReplaceAll(untab(source), "\n", "\n    "))
}

func untab(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, "\t")
	}
	return strings.TrimLeft(strings.Join(lines, "\n"), "\n")
}

// Write adds a file. Tabs at the start of a line stand for nothing.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o777))
	p.must(os.WriteFile(path, []byte(untab(text)), 0o666))
}

func (p *Project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%v\n%s", err, runner.Hint(err))
	}
}

// Open reads the project anew.
func (p *Project) Open() (*runner.Project, error) {
	log := slog.NewTextHandler(&p.Log, &slog.HandlerOptions{Level: slog.LevelDebug})
	return runner.Open(p.Dir, slices.Concat(p.Options, []runner.Option{runner.WithEnviron(p.Environ), runner.WithLog(log)})...)
}

// Try runs the first pipeline.
func (p *Project) Try(options runner.PipelineOptions) error {
	project, err := p.Open()
	if err == nil {
		_, err = project.RunPipeline(p.t.Context(), ".", options)
	}
	return err
}

// Run runs the first pipeline, which must succeed.
func (p *Project) Run() {
	p.t.Helper()
	p.must(p.Try(runner.PipelineOptions{}))
}

// Fail runs the first pipeline, whose error or hint must hold each of the parts. It returns their text.
func (p *Project) Fail(parts ...string) string {
	p.t.Helper()
	err := p.Try(runner.PipelineOptions{})
	if err == nil {
		p.t.Fatalf("the run succeeded; want an error with %q", parts)
	}
	text := err.Error() + "\n" + runner.Hint(err)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.t.Errorf("the error lacks %q: %s", part, text)
		}
	}
	return text
}

// Want compares a query's Result.
func (p *Project) Want(query, want string) {
	p.t.Helper()
	if got := p.Result(query); got != want {
		p.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

// Result spells a query's result with "|" between values and "; " between rows.
func (p *Project) Result(query string) string {
	p.t.Helper()
	project, err := p.Open()
	p.must(err)
	dataset, err := project.Dataset(p.t.Context(), ".")
	p.must(err)
	defer func() { p.must(dataset.Close()) }()
	rows, err := dataset.Query(p.t.Context(), query)
	p.must(err)
	defer func() { _ = rows.Close() }()
	var lines []string
	for row, err := range result.Rows(rows) {
		p.must(err)
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = result.Text(value)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	p.must(rows.Err())
	return strings.Join(lines, "; ")
}

// WantTypes compares the columns of a table that are not silt's own, as "name TYPE; …".
func (p *Project) WantTypes(table, want string) {
	p.t.Helper()
	p.Want("SELECT column_name || ' ' || column_type FROM (DESCRIBE "+table+") WHERE column_name NOT LIKE '_dlt%'", want)
}

// WantHidden checks that no spelling of a secret is in the output, the log or a file that silt wrote.
func (p *Project) WantHidden(output string, spellings ...string) {
	p.t.Helper()
	places := map[string]string{"the output": output, "the log": p.Log.String()}
	p.must(filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "dlt_project.yml" {
			return err
		}
		content, err := os.ReadFile(path)
		places[path] = string(content)
		return err
	}))
	for place, text := range places {
		for _, secret := range spellings {
			if i := strings.Index(text, secret); i >= 0 {
				p.t.Errorf("%s gives away the secret: %q", place, text[max(0, i-200):i+len(secret)])
			}
		}
	}
}

// CPUSeconds is the processor time that this process has used.
func CPUSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
