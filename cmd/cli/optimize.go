package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"silt/runner"
)

func optimizeVerb() verb {
	return verb{
		name: "optimize", usage: "join small files, and delete the files and rows that left their tables long ago", example: "silt dataset lake_data optimize --retain 30d",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "retain", Usage: "keep such files and rows for this `TIME`, such as 12h or 30d (default: the table's setting, else 7d)"},
			&cli.BoolFlag{Name: "dry-run", Usage: "report, and change nothing"},
			yesFlag(),
		},
		run: datasetOptimize,
	}
}

func datasetOptimize(c *call) error {
	options := runner.OptimizeOptions{DryRun: c.flags.Bool("dry-run")}
	// No row changes, so only a retention of the user's own, which may cut history short, is asked about.
	if c.flags.IsSet("retain") {
		retain, err := parseDuration(c.flags.String("retain"))
		if err != nil || retain < 0 {
			return usagef("", "--retain takes a time such as 12h or 30d")
		}
		options.Retain = &retain
		if err := c.confirmVacuum(options); err != nil {
			return err
		}
	}
	tables, err := c.project.Optimize(c.ctx, c.name, c.flags.String("destination"), options)
	if err != nil {
		return err
	}
	return c.result(tables, func() {
		var rows [][]string
		for _, t := range tables {
			rows = append(rows, []string{t.Table, strconv.Itoa(t.FilesBefore), strconv.Itoa(t.FilesAfter), strconv.Itoa(t.DeletedFiles), size(t.DeletedBytes)})
		}
		if len(rows) > 0 {
			c.table([]string{"table", "files before", "files after", "deleted", "freed"}, rows)
		} else {
			c.printf("Dataset %s has no files to join. Only removed rows past their retention are deleted.\n", c.name)
		}
		if options.DryRun {
			c.printf("Dry run: nothing was changed.\n")
		}
	})
}

func (c *call) confirmVacuum(options runner.OptimizeOptions) error {
	if options.DryRun || c.flags.Bool("yes") {
		return nil
	}
	options.DryRun = true
	tables, err := c.project.Optimize(c.ctx, c.name, c.flags.String("destination"), options)
	var items []string
	for _, t := range tables {
		if t.DeletedFiles > 0 {
			items = append(items, fmt.Sprintf("%s of older versions of %s (%s)", count(int64(t.DeletedFiles), "file"), t.Table, size(t.DeletedBytes)))
		}
		if t.FilesAfter < t.FilesBefore && *options.Retain < time.Hour {
			items = append(items, fmt.Sprintf("the small files of %s once they are joined, which older versions and running readers need", t.Table))
		}
	}
	if err != nil || items == nil {
		return err
	}
	return c.confirm("Delete them?", items)
}

func parseDuration(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		hours, err := time.ParseDuration(days + "h")
		return min(hours, time.Duration(math.MaxInt64/24)) * 24, err
	}
	return time.ParseDuration(text)
}
