package cli

import (
	"fmt"
	"strings"

	"silt/runner"
)

// namedColumns is how many new columns of a table a report names; --json has them all.
const namedColumns = 12

// printReport says what a load did: its id, rows, schema changes and time.
func (c *call) printReport(r *runner.Report) {
	for _, id := range r.Resumed {
		c.printf("Finished load %s of an earlier run.\n", id)
	}
	var total int64
	var rows [][]string
	for _, t := range r.Tables {
		total += t.Rows
		rows = append(rows, []string{"  " + t.Table, count(t.Rows, "row"), t.Disposition})
		for _, d := range t.Discarded {
			left := count(d.Rows, "row")
			if d.Rows == 0 {
				left = count(d.Values, "value")
			}
			rows = append(rows, []string{"", "", fmt.Sprintf("left out %s: %s", left, d.Reason)})
		}
	}
	switch {
	case r.DryRun:
		c.printf("Dry run: %s would load %s into %s. Nothing was written.\n", r.Pipeline, count(total, "row"), r.Dataset)
	case r.LoadID == "":
		c.printf("%s: nothing new to load (%.2fs).\n", r.Pipeline, r.Seconds)
	default:
		c.printf("%s: loaded %s into %s in %.2fs (load %s).\n", r.Pipeline, count(total, "row"), r.Dataset, r.Seconds, r.LoadID)
	}
	c.table(nil, rows)
	if len(r.Changes) > 0 {
		c.printf("Schema changes:\n")
	}
	for _, change := range r.Changes {
		added := len(change.Columns) + change.MoreColumns
		if change.NewTable && !r.DryRun {
			c.printf("  %s: new table, %s\n", change.Table, count(int64(added), "column"))
			continue
		}
		var columns []string
		for _, column := range change.Columns {
			columns = append(columns, column.Name+" "+column.Type)
		}
		if named := min(len(columns), namedColumns); added > named && !r.DryRun {
			columns = append(columns[:named], fmt.Sprintf("and %d more", added-named))
		}
		what := "added"
		if change.NewTable {
			what = "new table with"
		}
		c.printf("  %s: %s %s\n", change.Table, what, strings.Join(columns, ", "))
	}
}
