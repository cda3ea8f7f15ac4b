package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/testenv"
)

func TestExampleOnS3(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	p := (&backend{}).newProject(t)
	p.environ = append(server.Environ(), "LAKE_BUCKET="+server.Bucket, "SILT_PROFILE=prod")
	example := filepath.Join(testenv.Root(), "example_package")
	must(t, os.CopyFS(filepath.Join(p.dir, "transformations"), os.DirFS(filepath.Join(example, "transformations"))))
	copyIn := func(name string) {
		content, err := os.ReadFile(filepath.Join(example, name))
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(p.dir, name), content, 0o600))
	}
	copyIn("dlt_project.yml")
	samples, _ := filepath.Glob(filepath.Join(example, "_data", "sample*"))
	for _, sample := range append(samples, samples[0]) { // the last run has nothing new
		if _, err := os.Stat(filepath.Join(p.dir, "_data", filepath.Base(sample))); err != nil {
			copyIn(filepath.Join("_data", filepath.Base(sample)))
		}
		p.run("project", "clean")
		p.run("pipeline", "events_to_lake", "run")
		p.run("transformation", ".", "run")
	}
	const count = `import glob, gzip, os, sys
from deltalake import DeltaTable
options = dict(pair.split("=", 1) for pair in sys.argv[3:]) | {"AWS_ALLOW_HTTP": "true"}
events = sum(len(gzip.open(path).readlines()) for path in glob.glob(sys.argv[1] + "/_data/*.gz"))
assert DeltaTable(sys.argv[2], storage_options=options).to_pyarrow_table().num_rows == events > 0
print(events, flush=True)
os._exit(0)`
	args := append([]string{"-c", count, p.dir, server.URL + "/prod/events_lake/github_events_dataset/events"}, server.Environ()...)
	events := strings.TrimSpace(string(testenv.Output(t, testenv.Python(t, "deltalake", "pyarrow"), args...)))
	got := p.run("dataset", "csv_results_dataset", "query", "SELECT count(*) || '=' || (SELECT sum(events) FROM events_aggregated) AS n FROM events")
	if _, err := os.Stat(filepath.Join(p.dir, "_storage")); !strings.Contains(got, events+"="+events) || err == nil {
		t.Errorf("want %s events, all in the bucket:\n%s", events, got)
	}
}
