package cli

import (
	"github.com/urfave/cli/v3"

	"silt/runner"
)

func fullRefreshFlag() cli.Flag {
	return &cli.BoolFlag{Name: "full-refresh", Usage: "start from nothing, and replace the tables atomically"}
}

func pipelineVerbs() []verb {
	return []verb{
		{
			name: "run", usage: "load what is new", example: "silt pipeline shop run\nsilt pipeline shop run --resources orders --limit 100 --dry-run",
			flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "resources", Usage: "load only these `NAMES`, separated by commas"},
				&cli.Int64Flag{Name: "limit", Usage: "load at most `N` rows of each resource"},
				fullRefreshFlag(), temporalFlag(),
				&cli.BoolFlag{Name: "dry-run", Usage: "show the tables and schema changes, and write nothing"},
			},
			run: pipelineRun,
		},
		{name: "info", usage: "show tables, cursors and anything pending", example: "silt pipeline shop info", run: pipelineInfo},
		{
			name: "schema", usage: "show the tables and columns that it has loaded", example: "silt pipeline shop schema --format yaml",
			flags: []cli.Flag{schemaFormatFlag()}, run: pipelineSchema,
		},
		{name: "trace", usage: "show the last run's stages, times and error", example: "silt pipeline shop trace", run: pipelineTrace},
		{
			name: "drop", usage: "delete its tables and cursors, so that the next run starts afresh",
			example: "silt pipeline shop drop --resources orders\nsilt pipeline shop drop --pending --yes",
			flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "resources", Usage: "drop only these `NAMES`, separated by commas"},
				&cli.BoolFlag{Name: "pending", Usage: "drop only the loads that were extracted but not committed"},
				yesFlag(),
			},
			run: pipelineDrop,
		},
	}
}

func pipelineRun(c *call) error {
	if c.flags.IsSet("limit") && c.flags.Int64("limit") < 1 {
		return usagef("", "--limit must be at least 1")
	}
	report, err := c.project.RunPipeline(c.ctx, c.name, runner.PipelineOptions{
		Resources: c.flags.StringSlice("resources"), Limit: c.flags.Int64("limit"),
		FullRefresh: c.flags.Bool("full-refresh"), DryRun: c.flags.Bool("dry-run"),
	})
	if err != nil {
		return err
	}
	return c.result(report, func() { c.printReport(report) })
}
