package cli

import (
	"testing"
	"time"
)

func TestProgressTellsRateAndTimeLeft(t *testing.T) {
	work := &task{total: 4_000_000}
	work.Add(500, 1_000_000)
	if got, want := work.status(2*time.Second), "500 rows, 1.0 MB, 250 rows/s, 6s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
