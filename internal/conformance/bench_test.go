package conformance

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"silt/internal/destination/desttest"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/manifest"
)

// measure times whole runs of the program, each after a call of prepare.
func (p *project) measure(b *testing.B, prepare func()) {
	var seconds float64
	var peakKB int64
	for b.Loop() {
		b.StopTimer()
		prepare()
		b.StartTimer()
		run := p.start()
		must(b, run.wait())
		seconds += (run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds()
		peakKB = max(peakKB, run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(1000*seconds/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(peakKB)/1000, "peak-MB")
}

// Run it with -benchtime 20x, so that the measured runs add little to the history.
func BenchmarkRunAfterManyLoads(b *testing.B) {
	for _, kind := range []string{"delta", "parquet"} {
		p, id := (&backend{kind: kind}).newProject(b), 0
		p.declareFiles(object{"name": "t", "incremental": "id"})
		next := func() { id++; p.write("in.jsonl", fmt.Sprintf(`{"id": %d}`, id)) }
		next()
		p.run()
		// The history is made within this process, which is quicker.
		h := desttest.New(b, &manifest.Destination{Type: map[string]string{"delta": "delta", "parquet": "filesystem"}[kind], BucketURL: p.location, LoaderFileFormat: "parquet"}, "ds")
		pkg, d := h.Package(desttest.Append, "t", "SELECT 0::BIGINT AS id, 'x' AS _dlt_id"), h.Open()
		for _, history := range []int{10, 2000} {
			head := h.Head("p")
			for pkg.Base, pkg.State = head.State.ID(), head.State; id < history; id++ {
				pkg.ID = load.NewID(pkg.ID)
				must(b, d.Commit(b.Context(), pkg))
				pkg.Base = pkg.ID
			}
			b.Run(fmt.Sprint(kind, "/", history), func(b *testing.B) { p.measure(b, next) })
		}
	}
}

func BenchmarkMerge100RowsInto20Million(b *testing.B) {
	p := (&backend{kind: "delta"}).newProject(b)
	db, err := duck.Open(env.New(p.dir, b.TempDir()))
	must(b, err)
	defer func() { _ = db.Close() }()
	input := func(ids string) {
		must(b, db.Run(b.Context(), "COPY (SELECT range AS id, random() AS amount, 'customer ' || range % 1000 AS name FROM range("+ids+")) TO "+
			duck.Literal(filepath.Join(p.input, "in.parquet"))))
	}
	files := func() int {
		found, _ := filepath.Glob(p.location + "/ds/t/*.parquet")
		return len(found)
	}
	input("20000000")
	p.declareFiles(object{"name": "t"})
	p.run()
	p.declareFiles(object{"name": "t", "write_disposition": "merge", "primary_key": "id"})
	for _, c := range [][2]string{{"adjacent", "9000000, 9000100"}, {"scattered", "0, 20000000, 200000"}} {
		b.Run(c[0], func(b *testing.B) {
			before := files()
			p.measure(b, func() { input(c[1]) })
			b.ReportMetric(float64(files()-before)/float64(b.N), "files-written/op")
			b.ReportMetric(float64(before), "files-before")
		})
	}
}
