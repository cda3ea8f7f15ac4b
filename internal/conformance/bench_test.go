package conformance

import (
	"path/filepath"
	"syscall"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
)

// measure times whole runs of the program, each after a call of prepare.
// Their peak memory is never reported below that of this process, from which they are forked.
func (p *project) measure(b *testing.B, prepare func(), args ...string) (peakKB int64) {
	var seconds float64
	for b.Loop() {
		b.StopTimer()
		prepare()
		b.StartTimer()
		run := p.start(args...)
		must(b, run.wait())
		seconds += (run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds()
		peakKB = max(peakKB, run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(1000*seconds/float64(b.N), "cpu-ms/op")
	return peakKB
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
			b.ReportMetric(float64(p.measure(b, func() { input(c[1]) }))/1000, "peak-MB")
			b.ReportMetric(float64(files()-before)/float64(b.N), "files-written/op")
			b.ReportMetric(float64(before), "files-before")
		})
	}
}
