package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkInspect times the commands that look at a dataset with many tables, or a long history.
func BenchmarkInspect(b *testing.B) {
	for _, destination := range []string{"duckdb", "delta", "filesystem"} {
		b.Run(destination+"/500-tables", func(b *testing.B) { inspect(b, destination, 500, 1) })
		b.Run(destination+"/2000-loads", func(b *testing.B) { inspect(b, destination, 2, 2000) })
	}
}

func inspect(b *testing.B, destination string, tables, loads int) {
	dir, lists := b.TempDir(), make([]string, tables-1)
	for i := range lists {
		lists[i] = fmt.Sprintf(`"list%d": [1, 2]`, i)
	}
	check(b, writeFile(filepath.Join(dir, "in/a.jsonl"), "{"+strings.Join(lists, ", ")+"}"))
	check(b, writeFile(filepath.Join(dir, "dlt_project.yml"), `
sources: {wide: {type: filesystem, bucket_url: in}}
destinations: {delta: {bucket_url: out}, filesystem: {bucket_url: out, loader_file_format: parquet}}
pipelines: {p: {source: wide, destination: `+destination+`}}`))
	run := func(b *testing.B, command string) {
		app := App{Stdout: io.Discard, Stderr: b.Output()}
		if code := app.Run(b.Context(), append(strings.Fields(command), "--project", dir)); code != ExitOK {
			b.Fatalf("%s ended with %d", command, code)
		}
	}
	for range loads {
		run(b, "pipeline p run")
	}
	for _, verb := range []string{"info", "row-counts", "head wide__list0"} {
		b.Run(verb, func(b *testing.B) {
			for b.Loop() {
				run(b, "dataset . "+verb)
			}
		})
	}
}
