package cli

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"silt/runner"
)

// lineInterval is how often a task reports where there is no terminal.
const lineInterval = 10 * time.Second

type task struct {
	label       string
	total       int64
	started     time.Time
	rows, bytes atomic.Int64
	bar         *mpb.Bar
	done        func()
}

// Start implements runner.Progress: a bar on a terminal, and a line now and then elsewhere.
func (c *console) Start(label string, totalBytes int64) runner.Task {
	t := &task{label: escape(label), total: totalBytes, started: time.Now()}
	if c.terminal {
		c.showBar(t)
		t.done = sync.OnceFunc(func() { c.removeBar(t) })
		return t
	}
	stop := make(chan struct{})
	t.done = sync.OnceFunc(func() { close(stop) })
	go func() {
		for !c.quiet {
			select {
			case <-stop:
				return
			case <-time.After(lineInterval):
				c.line(t.label + ": " + t.status(time.Since(t.started)))
			}
		}
	}()
	return t
}

func (c *console) showBar(t *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.out), mpb.WithWidth(24))
	}
	c.tasks++
	var style mpb.BarFillerBuilder = mpb.SpinnerStyle().PositionLeft()
	options := []mpb.BarOption{
		mpb.PrependDecorators(decor.Name(t.label + " ")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return t.status(time.Since(t.started)) })),
	}
	if t.total > 0 {
		style = mpb.BarStyle()
	} else {
		options = append(options, mpb.BarWidth(1))
	}
	t.bar = c.bars.New(0, style, options...) // with no total yet, it ends only when it is removed
	t.bar.SetTotal(t.total, false)
}

func (c *console) removeBar(t *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.bar.Abort(true)
	if c.tasks--; c.tasks == 0 && c.bars != nil {
		c.bars.Wait()
		c.bars = nil
	}
}

func (t *task) Add(rows, bytes int64) {
	t.rows.Add(rows)
	if done := t.bytes.Add(bytes); t.bar != nil {
		t.bar.SetCurrent(done)
	}
}

func (t *task) Done() { t.done() }

func (t *task) status(elapsed time.Duration) string {
	rows, bytes := t.rows.Load(), t.bytes.Load()
	if rows == 0 && bytes == 0 {
		return elapsed.Round(time.Second).String()
	}
	text := count(rows, "row")
	if bytes > 0 {
		text += ", " + size(bytes)
	}
	text += fmt.Sprintf(", %.0f rows/s", float64(rows)/elapsed.Seconds())
	if bytes > 0 && bytes < t.total {
		left := time.Duration(float64(elapsed) * float64(t.total-bytes) / float64(bytes))
		text += fmt.Sprintf(", %s left", left.Round(time.Second))
	}
	return text
}
