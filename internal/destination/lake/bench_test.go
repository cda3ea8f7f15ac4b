package lake_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"silt/internal/destination/desttest"
	"silt/internal/load"
	"silt/internal/testenv"
)

// smallRuns returns a function that does what a run with one new row and a cursor does.
func smallRuns(h *desttest.Harness) func() *load.Package {
	pkg := h.Package(desttest.Append, "t", "SELECT 1 AS id")
	return func() *load.Package {
		d := h.Open()
		head, err := d.Head(h.T.Context(), "p")
		h.Must(err)
		pkg.ID, pkg.Base, pkg.State = load.NewID(head.LastLoad), head.State.ID(), load.NewState("p", "ds", "filesystem")
		h.Must(d.Commit(h.T.Context(), pkg))
		return pkg
	}
}

func BenchmarkS3With30msLatency(b *testing.B) {
	server := testenv.MinIO(b)
	for _, kind := range []string{"delta", "parquet"} {
		var requests, delay atomic.Int64
		h, loads := behind(b, server, kind, func(*http.Request) {
			requests.Add(1)
			time.Sleep(time.Duration(delay.Load()))
		}), 0
		run := smallRuns(h)
		for _, history := range []int{10, 300} {
			for delay.Store(0); loads < history; loads++ {
				run()
			}
			b.Run(fmt.Sprintf("%s/%d", kind, history), func(b *testing.B) {
				delay.Store(int64(30 * time.Millisecond))
				for requests.Store(0); b.Loop(); {
					run()
				}
				b.ReportMetric(float64(requests.Load())/float64(b.N), "requests/op")
			})
		}
	}
}
