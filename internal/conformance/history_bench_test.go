package conformance

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"silt/internal/destination/desttest"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/manifest"
)

// Run it with -benchtime 20x, and with TMPDIR in memory to make the history quickly.
func BenchmarkRunAfterManyLoads(b *testing.B) {
	for _, kind := range allKinds {
		for _, history := range []int{10, 100_000} {
			b.Run(fmt.Sprint(kind, "/", history), func(b *testing.B) {
				p, id := (&backend{kind: kind}).newProject(b), 0
				p.declareTransformation("t", object{"copied": "copied"}, map[string]string{"copied": "SELECT id FROM new.t"})
				p.declareFiles(object{"name": "t", "incremental": "id"})
				deliver := func() {
					id++
					p.write("in.jsonl", fmt.Sprintf(`{"id": %d}`, id))
				}
				loadOne := func() {
					deliver()
					p.run()
				}
				loadOne()
				p.addHistory(history)
				for range 10 { // the transformation takes in the history, and each Delta log gets a checkpoint
					loadOne()
					p.run("transformation", "t", "run")
				}
				b.Run("transform one load", func(b *testing.B) { p.measure(b, loadOne, "transformation", "t", "run") })
				b.Run("transform nothing", func(b *testing.B) { p.measure(b, func() {}, "transformation", "t", "run") })
				b.Run("load one row", func(b *testing.B) { p.measure(b, deliver) })
			})
		}
	}
}

// addHistory gives the dataset so many more loads, which have no rows.
func (p *project) addHistory(loads int) {
	switch p.kind {
	case "duckdb":
		db, err := duck.OpenFile(p.t.Context(), env.New(p.dir, p.t.TempDir()), p.location, duck.ReadWrite, time.Minute)
		must(p.t, err)
		p.insertHistory(db.DB, loads)
		must(p.t, db.Close())
	case "postgres":
		db, err := sql.Open("pgx", p.location)
		must(p.t, err)
		p.insertHistory(db, loads)
		_, err = db.ExecContext(p.t.Context(), "VACUUM ANALYZE")
		must(p.t, err)
		must(p.t, db.Close())
	default:
		p.commitHistory(loads)
	}
}

// insertHistory writes the rows that such loads leave in a database, where real commits would take an hour.
func (p *project) insertHistory(db *sql.DB, loads int) {
	_, err := db.ExecContext(p.t.Context(), fmt.Sprintf(`
		INSERT INTO ds._dlt_loads SELECT (1700000000 + n) || '.000000', 'src', 0, now(), 'hash' FROM generate_series(1, %[1]d) AS t(n);
		INSERT INTO ds._dlt_commits SELECT -n, now(), details || n, NULL FROM ds._dlt_commits, generate_series(1, %[1]d) AS t(n)`, loads))
	must(p.t, err)
}

func (p *project) commitHistory(loads int) {
	config := &manifest.Destination{Type: "filesystem", BucketURL: p.location, LoaderFileFormat: p.kind}
	if p.kind == "delta" {
		config = &manifest.Destination{Type: "delta", BucketURL: p.location}
	}
	h := desttest.New(p.t, config, "ds")
	dataset, pkg := h.Open(), &load.Package{Pipeline: "history", Schema: "src"}
	for version := 1; version <= loads; version++ {
		pkg.ID = load.NewID(pkg.ID)
		must(p.t, dataset.Commit(p.t.Context(), pkg))
		if p.kind == "delta" {
			entry := filepath.Join(p.location, "ds", "t", "_delta_log", fmt.Sprintf("%020d.json", version))
			must(p.t, os.WriteFile(entry, []byte(`{"commitInfo": {}}`), 0o600))
		}
	}
}
