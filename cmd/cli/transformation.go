package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"silt/runner"
)

func transformationVerbs() []verb {
	refresh := func() []cli.Flag {
		return []cli.Flag{&cli.BoolFlag{Name: "full-refresh", Usage: "make the outputs again from all that the inputs have now"}}
	}
	options := func(c *call) runner.TransformOptions {
		return runner.TransformOptions{FullRefresh: c.flags.Bool("full-refresh"), DryRun: c.flags.Bool("dry-run")}
	}
	return []verb{
		{
			name: "run", usage: "transform the new loads and write the outputs", example: "silt transformation . run",
			flags: append(refresh(), &cli.BoolFlag{Name: "dry-run", Usage: "show each output's method and the reason, and write nothing"}),
			run:   func(c *call) error { return c.transformed(c.project.RunTransformation(c.ctx, c.name, options(c))) },
		},
		{
			name: "populate", usage: "copy what the steps read into the cache", example: "silt transformation . populate", flags: refresh(),
			run: func(c *call) error { return c.staged(c.project.PopulateTransformation(c.ctx, c.name, options(c))) },
		},
		{
			name: "transform", usage: "run the steps in the populated cache", example: "silt transformation . transform",
			run: func(c *call) error { return c.staged(c.project.Transform(c.ctx, c.name)) },
		},
		{
			name: "flush", usage: "write the transformed tables to the outputs", example: "silt transformation . flush",
			run: func(c *call) error { return c.transformed(c.project.FlushTransformation(c.ctx, c.name)) },
		},
		{name: "info", usage: "show the steps, and the loads that the outputs have and lack", example: "silt transformation . info", run: transformationInfo},
		{name: "verify", usage: "compare the outputs with a full refresh, and write nothing", example: "silt transformation . verify", run: transformationVerify},
		{name: "verify-inputs", usage: "check that the inputs have every table that is read", example: "silt transformation . verify-inputs", run: verifyInputs},
		{name: "verify-outputs", usage: "check that every output can be reached and has a step", example: "silt transformation . verify-outputs", run: verifyOutputs},
		{name: "render-t-layer", usage: "write first steps from the inputs' schema", example: "silt transformation . render-t-layer", run: renderLayer},
	}
}

func transformationInfo(c *call) error {
	info, err := c.project.TransformationInfo(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(info, func() {
		c.fields("Transformation", info.Name, "Engine", info.Engine, "Cache", info.Cache, "Folder", info.Folder)
		var rows [][]string
		for _, step := range info.Steps {
			rows = append(rows, []string{step.Name, step.Kind, strings.Join(step.Reads, ", ")})
		}
		c.printf("\n")
		c.table([]string{"step", "kind", "reads"}, rows)
		c.printf("\n")
		c.printInputs(info.Inputs)
		if len(info.Outputs) > 0 {
			c.printf("\n")
			c.printOutputs(info.Outputs)
		}
	})
}

func (c *call) printInputs(inputs []runner.InputStatus) {
	var rows [][]string
	for _, in := range inputs {
		rows = append(rows, []string{in.Dataset, strconv.Itoa(in.Loads), strings.Join(in.Tables, ", ")})
	}
	c.table([]string{"input", "loads", "tables"}, rows)
}

func (c *call) printOutputs(outputs []runner.OutputStatus) {
	var rows [][]string
	for _, out := range outputs {
		rows = append(rows, []string{out.Dataset, strconv.Itoa(out.Processed), strconv.Itoa(out.Pending), strings.Join(out.Tables, ", ")})
	}
	c.table([]string{"output", "processed loads", "pending loads", "tables"}, rows)
	for _, out := range outputs {
		if out.Changed != "" {
			c.printf("Since the last flush to %s, %s.\n", out.Dataset, out.Changed)
		}
	}
}

func transformationVerify(c *call) error {
	v, err := c.project.VerifyTransformation(c.ctx, c.name)
	if err != nil {
		return err
	}
	err = c.result(v, func() {
		if len(v.Tables) == 0 {
			c.printf("%s has written nothing yet.\n", v.Transformation)
		}
		for _, t := range v.Tables {
			if t.Skipped != "" {
				c.printf("%s: not compared: %s\n", t.Table, t.Skipped)
			} else if len(t.Differences) == 0 {
				c.printf("%s: %s, equal to a full refresh\n", t.Table, count(t.Rows, "row"))
			}
			for _, difference := range t.Differences {
				c.printf("%s\n", difference)
			}
		}
		if v.PendingLoads > 0 {
			c.printf("Left out: %s that no run has processed yet.\n", count(int64(v.PendingLoads), "load"))
		}
	})
	if err == nil && !v.Equal {
		return errors.New("the outputs of " + v.Transformation + " differ from a full refresh; `run --full-refresh` makes them again")
	}
	return err
}

func verifyInputs(c *call) error {
	inputs, err := c.project.VerifyInputs(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(inputs, func() {
		c.printInputs(inputs)
		c.printf("The inputs have every table that is read.\n")
	})
}

func verifyOutputs(c *call) error {
	outputs, err := c.project.VerifyOutputs(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(outputs, func() {
		c.printOutputs(outputs)
		c.printf("Every output can be reached and has a step.\n")
	})
}

func renderLayer(c *call) error {
	r, err := c.project.RenderTransformation(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(r, func() {
		for _, file := range r.Written {
			c.printf("Wrote %s\n", file)
		}
		for _, file := range r.Kept {
			c.printf("Kept %s, which exists\n", file)
		}
	})
}
