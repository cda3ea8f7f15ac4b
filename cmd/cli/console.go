package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vbauerster/mpb/v8"
)

// The colours, as terminal codes.
const (
	red    = "31"
	yellow = "33"
	cyan   = "36"
)

// console is standard error: messages and progress, which must not garble each other.
type console struct {
	out      io.Writer
	terminal bool
	colour   bool
	quiet    bool // no lines about progress

	mu    sync.Mutex
	bars  *mpb.Progress // nil while no bar shows
	tasks int
}

func newConsole(out io.Writer) *console {
	terminal := isTerminal(out) && os.Getenv("TERM") != "dumb"
	return &console{out: out, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

func (c *console) paint(colour, text string) string {
	if !c.colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// line writes text that has been escaped, above any bars.
func (c *console) line(text string) {
	_, _ = fmt.Fprintln(aboveBars{c, c.out}, text)
}

func (c *console) failure(message, hint string) {
	c.line(c.paint(red, "error: ") + escapeLines(message))
	if hint != "" {
		c.line(c.paint(cyan, "hint: ") + escapeLines(hint))
	}
}

// aboveBars writes to a stream that shares its terminal with the bars.
type aboveBars struct {
	console *console
	out     io.Writer
}

func (w aboveBars) Write(text []byte) (int, error) {
	w.console.mu.Lock()
	defer w.console.mu.Unlock()
	if w.console.bars != nil {
		return w.console.bars.Write(text)
	}
	return w.out.Write(text)
}

// close takes down the bars of tasks that never ended.
func (c *console) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		c.bars.Shutdown()
		c.bars = nil
	}
}

func (c *console) handler() slog.Handler { return logHandler{console: c} }

// logHandler prints a log record as one plain line.
type logHandler struct {
	console *console
	attrs   []slog.Attr
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) WithGroup(string) slog.Handler { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.console, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	parts := []string{escapeLines(r.Message)}
	for _, attr := range slices.Concat(h.attrs, slices.Collect(r.Attrs)) {
		parts = append(parts, escape(attr.String()))
	}
	prefix := ""
	switch {
	case r.Level >= slog.LevelError:
		prefix = h.console.paint(red, "error: ")
	case r.Level >= slog.LevelWarn:
		prefix = h.console.paint(yellow, "warning: ")
	case r.Level < slog.LevelInfo:
		prefix = "debug: "
	}
	h.console.line(prefix + strings.Join(parts, " "))
	return nil
}
