package cli

import (
	"io"
	"os"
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

func TestColourNeedsATerminalAndNoObjection(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil || !isTerminal(terminal) {
		t.Skip("no pseudo-terminal:", err)
	}
	defer func() { _ = terminal.Close() }()
	t.Setenv("TERM", "xterm")
	for _, c := range []struct {
		out            io.Writer
		noColour, want string
	}{
		{terminal, "", "\x1b[31mx\x1b[0m"}, {terminal, "1", "x"}, {io.Discard, "", "x"},
	} {
		t.Setenv("NO_COLOR", c.noColour)
		if got := newConsole(c.out).paint("31", "x"); got != c.want {
			t.Errorf("%T with NO_COLOR=%q: got %q, want %q", c.out, c.noColour, got, c.want)
		}
	}
}
