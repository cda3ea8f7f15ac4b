package custom

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/internal/record"
	"silt/internal/source"
	"silt/manifest"
)

// Func is a source written in Go. If it returns an error, nothing is loaded.
type Func func(ctx context.Context, request Request, w *Writer) error

// Writer takes the rows and the state of a Func, from one goroutine at a time.
// Return any error of its methods: one may say that the run has enough rows.
type Writer struct {
	out     *output
	pending map[string]*pendingRows
	order   []string
	err     error // the first, so that a function which ignores it cannot load part of its rows
}

type pendingRows struct {
	data       []byte
	sent, held int64
}

// Rows adds rows to a resource. Each is encoded as by encoding/json.
func (w *Writer) Rows(resource string, rows ...any) error {
	return w.do(resource, func(p *pendingRows) error {
		for _, row := range rows {
			text, err := json.Marshal(row)
			if err != nil {
				return fmt.Errorf("resource %s: row %d: %w", resource, p.sent+p.held+1, err)
			}
			p.data, p.held = append(append(p.data, text...), '\n'), p.held+1
			if limit := w.out.request.Limit; len(p.data) >= record.BatchBytes/2 || limit > 0 && p.held >= limit {
				if err := w.flush(resource); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Arrow adds all the rows of a reader to a resource, with their types.
func (w *Writer) Arrow(resource string, batches array.RecordReader) error {
	return w.do(resource, func(*pendingRows) error {
		if err := w.flush(resource); err != nil {
			return err
		}
		return w.out.emitArrow(resource, "resource "+resource, batches)
	})
}

// SetState saves a value for later runs, along with this run's rows. nil removes the key.
func (w *Writer) SetState(resource, key string, value any) error {
	return w.do(resource, func(*pendingRows) error {
		text, err := json.Marshal(value)
		if err != nil {
			return fmt.Errorf("state of %s: %w", resource, err)
		}
		return w.out.setOwnState(resource, map[string]json.RawMessage{key: text})
	})
}

func (w *Writer) do(resource string, action func(*pendingRows) error) error {
	if w.err == nil && w.pending[resource] == nil {
		w.pending[resource], w.order = &pendingRows{}, append(w.order, resource)
		w.err = w.out.declare(resource, nil)
	}
	if w.err == nil {
		w.err = action(w.pending[resource])
	}
	return w.err
}

func (w *Writer) flush(resource string) error {
	p := w.pending[resource]
	if p.held == 0 {
		return nil
	}
	batch := record.JSONValues(p.data, "resource "+resource, p.sent+1)
	*p = pendingRows{sent: p.sent + p.held}
	return w.out.emit(resource, batch)
}

// Go is a source that calls a Func.
type Go struct {
	catalogue
	oneSplit
	function Func
	settings map[string]any
}

// OpenGo makes a source of a function, which receives the settings.
func OpenGo(config *manifest.Source, function Func, settings map[string]any) *Go {
	return &Go{catalogue: newCatalogue(config, config.Custom.Resources), function: function, settings: settings}
}

// Resources implements source.Source.
func (g *Go) Resources(context.Context) ([]source.Resource, error) { return g.known, nil }

// Read implements source.Source.
func (g *Go) Read(ctx context.Context, run source.Run, _ source.Split, sink source.Sink) error {
	out, err := g.output(run, sink, g.settings)
	if err != nil {
		return err
	}
	w := &Writer{out: out, pending: map[string]*pendingRows{}}
	if err := g.function(ctx, out.request, w); err != nil && !errors.Is(err, source.ErrEnough) {
		return err
	}
	for _, resource := range w.order {
		if w.err == nil {
			w.err = w.flush(resource)
		}
	}
	return w.err
}

// Close implements source.Source.
func (*Go) Close() error { return nil }
