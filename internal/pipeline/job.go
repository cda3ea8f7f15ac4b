// Package pipeline runs one source into one dataset: it reads splits on every
// core, normalizes them into a load package, and commits it.
package pipeline

import (
	"context"
	"time"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/source"
	"silt/manifest"
)

// Job is one run of a pipeline.
type Job struct {
	Env      env.Env
	Pipeline *manifest.Pipeline
	// SourceName names the source's schema and state.
	SourceName string
	// Open returns a new source for each attempt. The pipeline closes it.
	Open func(ctx context.Context) (source.Source, error)
	// Defaults are the hints of a resource that states none of its own: the
	// source's with_args, and the dataset's contract.
	Defaults manifest.Hints
	Dataset  Dataset
	Siblings []Sibling

	Resources   []string // none is all that are selected
	Limit       int64    // rows of each resource; 0 is all
	FullRefresh bool
	DryRun      bool // report what would be loaded, and write nothing
}

// Sibling is another pipeline that loads a source of the same name into the
// same dataset. The dataset's schema does not tell its rows from the job's.
type Sibling struct {
	Name      string
	SameInput bool // no setting of its own changes the source
}

// Dataset is where a pipeline loads.
type Dataset interface {
	Name() string
	Properties() destination.Properties
	Head(ctx context.Context, pipeline string) (*destination.Head, error)
	Commit(ctx context.Context, pkg *load.Package) error
	// Text runs a query that gives one text, in which %s stands for a table.
	Text(ctx context.Context, table, query string) (string, error)
}

// Report says what a run did.
type Report struct {
	Pipeline string `json:"pipeline"`
	Dataset  string `json:"dataset"`
	// LoadID is empty if there was nothing to load.
	LoadID string `json:"load_id"`
	// Resumed lists the loads of earlier runs that this run finished.
	Resumed []string       `json:"resumed,omitempty"`
	Tables  []TableReport  `json:"tables"`
	Changes []SchemaChange `json:"schema_changes"`
	Stages  []Stage        `json:"stages"`
	DryRun  bool           `json:"dry_run,omitempty"`
	Seconds float64        `json:"seconds"`
	Started time.Time      `json:"started_at"`
}

// TableReport counts the rows that a run brought to a table.
type TableReport struct {
	Table       string    `json:"table"`
	Disposition string    `json:"write_disposition"`
	Rows        int64     `json:"rows"`
	Discarded   []Discard `json:"discarded,omitempty"`
}

// Discard counts the rows or values that were left out for one reason.
type Discard struct {
	Reason string `json:"reason"`
	Rows   int64  `json:"rows,omitempty"`
	Values int64  `json:"values,omitempty"`
}

// SchemaChange lists the columns that a run added to a table.
type SchemaChange struct {
	Table    string      `json:"table"`
	NewTable bool        `json:"new_table"`
	Columns  []NewColumn `json:"columns"`
	// MoreColumns counts the added columns that Columns leaves out, as a very large report from Temporal does.
	MoreColumns int `json:"more_columns,omitempty"`
}

// NewColumn is a column that a run added.
type NewColumn struct {
	Name string `json:"name"`
	Type string `json:"data_type"`
}

// Stage is a part of a run: extract (with normalize) or load.
type Stage struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Error   string  `json:"error,omitempty"`
}
