package cli

import (
	"github.com/mattn/go-runewidth"
	"github.com/urfave/cli/v3"

	"silt/runner"
)

func sourceVerbs() []verb {
	return []verb{{
		name: "check", usage: "connect, and show the first rows of each resource", example: "silt source github check --resources issues",
		flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "resources", Usage: "check only these `NAMES`, separated by commas"},
			&cli.Int64Flag{Name: "limit", Value: 3, Usage: "show `N` rows of each resource"},
		},
		run: checkSource,
	}}
}

func checkSource(c *call) error {
	const rowWidth = 160
	samples, err := c.project.CheckSource(c.ctx, c.name, runner.CheckOptions{Resources: c.flags.StringSlice("resources"), Rows: c.flags.Int64("limit")})
	show := func() {
		for _, s := range samples {
			if err != nil && len(s.Rows)+len(s.Details) == 0 {
				continue
			}
			c.printf("%s\n", s.Name)
			for _, detail := range s.Details {
				c.printf("  %s\n", detail)
			}
			for _, row := range s.Rows {
				c.printf("  %s\n", runewidth.Truncate(string(row), rowWidth, "…"))
			}
			if len(s.Rows) == 0 {
				c.printf("  no rows\n")
			}
		}
	}
	if err != nil {
		if !c.json {
			show()
		}
		return err
	}
	return c.result(map[string]any{"source": c.name, "resources": samples}, show)
}
