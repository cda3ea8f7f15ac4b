package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"silt/internal/result"
	"silt/manifest"
	"silt/runner"
)

func pipelineInfo(c *call) error {
	info, err := c.project.PipelineInfo(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(info, func() {
		state, last := "none", "not on this machine"
		if info.StateLoad != "" {
			state = fmt.Sprintf("version %d, from load %s", info.StateVersion, info.StateLoad)
		}
		if info.LastRun != nil {
			last = describeRun(info.LastRun)
		}
		c.fields("Pipeline", info.Name, "Source", info.Source, "Destination", info.Destination, "Dataset", info.Dataset, "Location", info.Location,
			"Tables", cmp.Or(strings.Join(info.Tables, ", "), "none yet"), "State", state,
			"Pending loads", cmp.Or(strings.Join(info.Pending, ", "), "none"), "Last run", last)
		var rows [][]string
		for _, cursor := range info.Cursors {
			value := result.Text(cursor.LastValue)
			if cursor.Scopes > 0 {
				value = "one for each of " + count(int64(cursor.Scopes), "parent")
			}
			rows = append(rows, []string{cursor.Resource, cursor.Path, value})
		}
		if rows != nil {
			c.printf("\n")
			c.table([]string{"resource", "cursor", "last value"}, rows)
		}
	})
}

func describeRun(t *runner.Trace) string {
	outcome := "succeeded in"
	if t.Error != "" {
		outcome = "failed after"
	}
	return fmt.Sprintf("%s, %s %.2fs", moment(t.Started), outcome, t.Seconds)
}

func pipelineSchema(c *call) error {
	tables, err := c.project.PipelineTables(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.printSchema(tables)
}

func pipelineTrace(c *call) error {
	trace, err := c.project.Trace(manifest.PipelineEntity, c.name)
	if err != nil {
		return err
	}
	var report runner.Report
	if err := json.Unmarshal(trace.Report, &report); err != nil {
		return err
	}
	return c.result(trace, func() {
		c.printf("Last run: %s\n", describeRun(trace))
		var rows [][]string
		for _, stage := range report.Stages {
			outcome := "ok"
			if stage.Error != "" {
				outcome = "failed"
			}
			rows = append(rows, []string{"  " + stage.Name, fmt.Sprintf("%.2fs", stage.Seconds), outcome})
		}
		c.table(nil, rows)
		if trace.Error != "" {
			c.printf("Error: %s\n", trace.Error)
		} else {
			c.printReport(&report)
		}
	})
}

func pipelineDrop(c *call) error {
	resources := c.flags.StringSlice("resources")
	info, err := c.project.PipelineInfo(c.ctx, c.name, resources...)
	if err != nil {
		return err
	}
	var items []string
	for _, id := range info.Pending {
		items = append(items, "the pending load "+id+", whose rows the next run reads again")
	}
	drop := func() error { return c.project.DropPipeline(c.ctx, c.name, resources...) }
	if c.flags.Bool("pending") {
		info.Tables, drop = []string{}, func() error { return c.project.DropPending(c.name) }
	} else {
		items = append(items, droppedItems(info, resources)...)
	}
	if items != nil {
		if err := c.confirm("Drop them?", items); err != nil {
			return err
		}
		if err := drop(); err != nil {
			return err
		}
	} else if len(resources) > 0 {
		return usagef("See `silt pipeline "+c.name+" info`.", "pipeline %s has stored nothing for %s", c.name, strings.Join(resources, ", "))
	}
	return c.result(map[string]any{"pipeline": c.name, "dropped_tables": info.Tables, "dropped_pending_loads": info.Pending}, func() {
		if items == nil {
			c.printf("Nothing to drop.\n")
		}
		for _, item := range items {
			c.printf("Dropped %s.\n", item)
		}
	})
}

func droppedItems(info *runner.PipelineInfo, resources []string) (items []string) {
	for _, table := range info.Tables {
		items = append(items, "table "+table+" of "+info.Dataset)
	}
	hasCursor := slices.ContainsFunc(info.Cursors, func(c runner.Cursor) bool { return slices.Contains(resources, c.Resource) })
	if info.StateLoad != "" && (len(resources) == 0 || items != nil || hasCursor) {
		items = append(items, "the cursors and state of "+cmp.Or(strings.Join(resources, ", "), "every resource"))
	}
	return items
}
