package runner

import "silt/internal/pipeline"

// The parts of what a run reports.
type (
	// Report says what a run of a pipeline did.
	Report = pipeline.Report
	// TableReport counts the rows that a run brought to a table.
	TableReport = pipeline.TableReport
	// Discard counts the rows or values that were left out for one reason.
	Discard = pipeline.Discard
	// SchemaChange lists the columns that a run added to a table.
	SchemaChange = pipeline.SchemaChange
	// NewColumn is a column that a run added.
	NewColumn = pipeline.NewColumn
	// Stage is a timed part of a run.
	Stage = pipeline.Stage
)
