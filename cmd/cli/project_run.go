package cli

import (
	"github.com/urfave/cli/v3"

	"silt/runner"
)

func projectRunVerb() verb {
	return verb{
		name: "run", usage: "run all pipelines and transformations, in dependency order", example: "silt project run --profile prod",
		flags: []cli.Flag{fullRefreshFlag(), temporalFlag(), &cli.IntFlag{Name: "parallel", Usage: "run at most `N` at once (default: 4)"}},
		run:   projectRun,
	}
}

func projectRun(c *call) error {
	options := runner.RunOptions{FullRefresh: c.flags.Bool("full-refresh"), Parallel: c.flags.Int("parallel"), Finished: c.printOutcome}
	outcomes, err := c.project.Run(c.ctx, options)
	if outcomes == nil {
		return err
	}
	counts := map[string]int{}
	for _, outcome := range outcomes {
		counts[outcome.Status]++
	}
	if printErr := c.result(outcomes, func() {
		c.printf("%d succeeded, %d failed, %d skipped.\n", counts[runner.Succeeded], counts[runner.Failed], counts[runner.Skipped])
	}); err == nil {
		return printErr
	}
	return err
}

func (c *call) printOutcome(o runner.Outcome) {
	switch {
	case o.Status == runner.Failed:
		c.console.failure(o.Error, o.Hint)
	case o.Status == runner.Skipped:
		c.notef("Skipped %s %s: %s.", o.Kind, o.Name, o.Error)
	case c.json:
	case o.Load != nil:
		c.printReport(o.Load)
	default:
		c.printTransformation(o.Transformation)
	}
}
