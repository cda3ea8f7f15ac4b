package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/runner"
)

// transformed prints the report of a run or a flush; after an error, only if something was written.
func (c *call) transformed(r *runner.TransformReport, err error) error {
	if err != nil && (r == nil || len(r.Flushes) == 0 || c.json) {
		return err
	}
	return errors.Join(err, c.result(r, func() { c.printTransformation(r) }))
}

// printTransformation says what a run did: its loads, rows, schema changes and time.
func (c *call) printTransformation(r *runner.TransformReport) {
	name := cmp.Or(r.Transformation, r.Cache)
	switch {
	case len(r.Tables) > 0 || r.NoData:
		c.printStaged(r)
		return
	case len(r.Planned) > 0:
		var rows [][]string
		for _, planned := range r.Planned {
			rows = append(rows, []string{planned.Dataset + "." + planned.Table, planned.Method, planned.Reason})
		}
		c.table([]string{"output", "method", "reason"}, rows)
		c.printf("%s: dry run; nothing was written.\n", name)
	case len(r.Flushes) == 0:
		c.printf("%s: nothing new to transform (%.2fs).\n", name, r.Seconds)
	}
	for _, f := range r.Flushes {
		var total int64
		var rows [][]string
		var changes []string
		for _, t := range f.Tables {
			total += t.Rows
			written, how := count(t.Rows, "row"), t.Disposition
			if t.InPlace {
				written, how = fmt.Sprintf("%s in, %d out", written, t.Removed), t.Method
			}
			// A rebuild gives its reason once, and a new table needs none.
			if t.Reason != "" && t.Rebuild == "" && !t.Created {
				how += ": " + t.Reason
			}
			rows = append(rows, []string{"  " + t.Name, written, how})
			if t.Created {
				changes = append(changes, t.Name+": new table")
			} else if len(t.NewColumns) > 0 {
				changes = append(changes, t.Name+": added "+strings.Join(t.NewColumns, ", "))
			}
		}
		if f.Rebuild != "" {
			c.printRebuilds(name, f)
		}
		from := ""
		if f.Loads > 0 {
			from = " from " + count(int64(f.Loads), "load")
		}
		c.printf("%s: wrote %s%s to %s in %.2fs (load %s).\n", name, count(total, "row"), from, f.Dataset, r.Seconds, f.LoadID)
		c.table(nil, rows)
		if len(changes) > 0 {
			c.printf("Schema changes:\n  %s\n", strings.Join(changes, "\n  "))
		}
	}
	for _, warning := range r.Warnings {
		c.printf("Warning: check on %s\n", warning)
	}
	if r.More {
		c.printf("Other output datasets lack other loads: populate, transform and flush again, or use run.\n")
	}
}

func (c *call) staged(r *runner.TransformReport, err error) error {
	if err != nil {
		return err
	}
	return c.result(r, func() { c.printStaged(r) })
}

func (c *call) printStaged(r *runner.TransformReport) {
	name := cmp.Or(r.Transformation, r.Cache)
	if r.NoData {
		c.printf("%s: nothing new to transform: the inputs have no data yet.\n", name)
		return
	}
	c.printf("%s: cache %s has %s (%.2fs).\n", name, r.Cache, count(int64(r.ActiveLoads), "new load"), r.Seconds)
	c.printHeld(r.Tables)
}

func (c *call) printHeld(tables []runner.CacheTable) {
	var rows [][]string
	for _, t := range tables {
		rows = append(rows, []string{"  " + t.Name, count(t.Rows, "row")})
	}
	c.table(nil, rows)
}

// printRebuilds names the dataset if all its tables were made again for one reason, and else each table.
func (c *call) printRebuilds(name string, f runner.Flushed) {
	if !slices.ContainsFunc(f.Tables, func(t runner.FlushedTable) bool { return t.Rebuild != f.Rebuild }) {
		c.printf("%s: rebuilt %s: %s.\n", name, f.Dataset, f.Rebuild)
		return
	}
	for _, t := range f.Tables {
		if t.Rebuild != "" {
			c.printf("%s: rebuilt %s.%s: %s.\n", name, f.Dataset, t.Name, t.Rebuild)
		}
	}
}
