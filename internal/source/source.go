// Package source is the contract between a pipeline and where its rows come
// from. Each kind of source is a child package.
//
// A source only reads. Cursors, row steps, limits, naming and types are the
// pipeline's work, so they behave alike for every kind.
package source

import (
	"context"
	"encoding/json"
	"errors"

	"silt/internal/record"
	"silt/manifest"
)

// Source yields the records of some resources.
type Source interface {
	// Resources lists what can be loaded. It is called first, and once.
	Resources(ctx context.Context) ([]Resource, error)
	// Splits divides the selected resources into work that can be done in
	// parallel. Rows are stored in the order of the splits.
	Splits(ctx context.Context, run Run) ([]Split, error)
	// Read emits one split. Calls may overlap, and may be made in another
	// process than the one that called Splits.
	Read(ctx context.Context, run Run, split Split, sink Sink) error
	Close() error
}

// Resource is a stream of records for one root table.
type Resource struct {
	Name  string
	Hints manifest.Hints // the pipeline lays these over the source's with_args
	// Unselected resources are loaded only when asked for by name.
	Unselected bool
	// Stateful says that it saves state by which later runs read less.
	Stateful bool
}

// Split is a part of a source's work.
type Split struct {
	Spec  json.RawMessage // what Read needs to know; no secret and no row
	Bytes int64           // of input, or 0 if not known
	// Repeatable says that the split does not depend on those before it, so
	// that it may be read ahead of them. Some tens of megabytes are read ahead.
	Repeatable bool
}

// Run tells a source what this run wants. It is safe for concurrent use.
type Run interface {
	// Selected reports whether a resource is to be loaded.
	Selected(resource string) bool
	// State returns what earlier runs saved with Sink.SetState, or dlt in its
	// resource state; resource "" is the source's own. It is empty under
	// replace and on a full refresh. Numbers are json.Number. Do not change it.
	State(resource string) map[string]any
	// Cursor returns the range that a resource's cursor admits, fixed when the
	// run began, or nil if it has no cursor. A resource may keep a separate
	// cursor for each scope, such as a REST parent; most use "".
	Cursor(resource, scope string) (Range, error)
	// Limit is the most rows wanted of each resource, or 0 for all.
	Limit() int64
	// Parts is about how many splits can be worked on at once.
	Parts() int
	// Distributed reports whether splits may be read by other processes.
	Distributed() bool
}

// Range is the part of a resource that a cursor admits. A source uses it to
// read less; the pipeline filters the rows whatever the source does.
type Range interface {
	// Bounds are in the form in which the source gave them, with any lag
	// applied, and nil where open: a string, a json.Number or a time.Time.
	// `convert` is not applied.
	Bounds() (start, end any)
	// Initial is the cursor's initial_value.
	Initial() any
	// Admits reports whether the pipeline will keep a row.
	Admits(row *record.Row) bool
	// Passed reports whether, given row_order, nothing after this row can be admitted.
	Passed(row *record.Row) bool
}

// Chunk is a batch and what it belongs to.
type Chunk struct {
	Resource string
	Scope    string // of its cursor
	Batch    record.Batch
	Bytes    int64 // of Split.Bytes that it accounts for
}

// Sink takes what a split yields. Use it from one goroutine at a time: the
// order of the calls is the order of the rows.
type Sink interface {
	// Emit takes over the batch, even when it fails. It blocks while the
	// pipeline is busy, and returns ErrEnough once the resource's limit is reached.
	Emit(Chunk) error
	// Declare adds a resource that was not known in advance, or replaces the
	// hints of one that has not emitted yet. Its rows are dropped if the run
	// names other resources.
	Declare(Resource) error
	// SetState saves value, which must encode as JSON, under a path of keys in
	// a resource's state; nil removes it. It is committed with the rows.
	SetState(resource string, path []string, value any) error
}

// Put is a value for SetState that adds to a list of text, which separate
// splits can then share. An item replaces one that starts with the same key.
type Put struct {
	Items     []string
	KeyLength int
}

// ErrEnough tells a source to stop reading a resource. Read may return it.
var ErrEnough = errors.New("the row limit is reached")

// Describer is a source that can say what it detected while it was read.
type Describer interface {
	// Describe returns short lines, such as "paginator: header_link".
	Describe(resource string) []string
}

// Resumer is a source that reads separate inputs, such as files. When a run
// finishes the load of a run that failed, it need not read them again.
type Resumer interface {
	// Inputs returns a short id for each input of a resource that Splits chose.
	Inputs(resource string) []string
	// Skip is called before Splits, with inputs that are already loaded.
	Skip(resource string, inputs []string)
}
