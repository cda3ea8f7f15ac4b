package cli

import (
	"github.com/urfave/cli/v3"

	"silt/runner"
)

func exportVerb() verb {
	return verb{
		name: "export", args: "[TABLE...]", usage: "write tables or a query to CSV, Parquet, JSON Lines or xlsx",
		example: "silt dataset shop_data export orders --output orders.xlsx\nsilt dataset shop_data export --format parquet --output backup",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the file or folder, as `PATH` (default: export)"},
			&cli.StringFlag{Name: "format", Usage: "the `FORMAT`: csv, parquet, jsonl or xlsx (default: by the file's extension, else csv)"},
			&cli.StringFlag{Name: "query", Usage: "export the result of this `SQL`"},
			&cli.BoolFlag{Name: "escape-formulas", Usage: "in CSV, put ' before text that a spreadsheet would compute"},
			yesFlag(),
		},
		run: reading(func(c *call, d *runner.Dataset) error {
			files, err := d.Export(c.ctx, runner.ExportOptions{
				Tables: c.args, Query: c.flags.String("query"), Output: c.flags.String("output"), Format: c.flags.String("format"),
				EscapeFormulas: c.flags.Bool("escape-formulas"),
				Replace:        func(paths []string) error { return c.confirm("Replace them?", paths) },
			})
			if err != nil {
				return err
			}
			return c.result(files, func() {
				for _, f := range files {
					c.printf("Wrote %s to %s.\n", count(f.Rows, "row"), f.Path)
				}
			})
		}),
	}
}
