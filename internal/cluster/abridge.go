package cluster

import (
	"encoding/json"
	"fmt"

	"silt/internal/pipeline"
)

// Temporal fails a step whose result passes 2 MB, even if the step has committed a load. These keep well below that.
const (
	maxReportBytes  = 512 << 10
	maxMessageRunes = 16 << 10
)

// abridge shortens a report until Temporal takes it. The counts of rows and of a table's new columns stay right.
func abridge(r *pipeline.Report) {
	tooLarge := func() bool {
		encoded, _ := json.Marshal(r)
		return len(encoded) > maxReportBytes
	}
	for columns := 1 << 10; columns >= 1 && tooLarge(); columns /= 2 {
		nameColumns(r, columns)
	}
	tables, changes := r.Tables, r.Changes
	for kept := max(len(tables), len(changes)) / 2; kept >= 1 && tooLarge(); kept /= 2 {
		r.Tables, r.Changes = foldTables(tables, kept), changes[:min(kept, len(changes))]
	}
}

// nameColumns keeps the first new columns of each table, and counts the rest.
func nameColumns(r *pipeline.Report, most int) {
	for i := range r.Changes {
		change := &r.Changes[i]
		if extra := len(change.Columns) - most; extra > 0 {
			change.Columns = change.Columns[:most]
			change.MoreColumns += extra
		}
	}
}

// foldTables keeps the first tables, and sums up the rest in one line.
func foldTables(tables []pipeline.TableReport, most int) []pipeline.TableReport {
	if len(tables) <= most {
		return tables
	}
	rest := pipeline.TableReport{Table: fmt.Sprintf("(%d more tables)", len(tables)-most)}
	discarded := pipeline.Discard{Reason: "all reasons"}
	for _, t := range tables[most:] {
		rest.Rows += t.Rows
		for _, d := range t.Discarded {
			discarded.Rows += d.Rows
			discarded.Values += d.Values
		}
	}
	if discarded.Rows+discarded.Values > 0 {
		rest.Discarded = []pipeline.Discard{discarded}
	}
	return append(tables[:most:most], rest)
}
