package cli

import (
	"slices"

	"github.com/urfave/cli/v3"

	"silt/runner"
)

func initVerb() verb {
	return verb{
		name: "init", args: "[SOURCE DESTINATION]", usage: "start a project here: a small one that runs offline, or one for these types",
		example: "silt project init\nsilt project init rest_api postgres --project my_project", standalone: true,
		run: func(c *call) error {
			if len(c.args) == 1 {
				return usagef("For example: silt project init "+c.args[0]+" duckdb", "init takes a source type and a destination type, or neither")
			}
			files, err := runner.Init(c.flags.String("project"), c.arg(0), c.arg(1))
			next := "Next: silt project run"
			if len(c.args) > 0 {
				next = "Next: edit dlt_project.yml and .dlt/secrets.toml, then: silt project run"
			}
			return c.printWritten(files, err, next)
		},
	}
}

func (c *call) printWritten(files []string, err error, next string) error {
	if err != nil {
		return err
	}
	return c.result(map[string][]string{"files": files}, func() {
		for _, file := range slices.Sorted(slices.Values(files)) {
			c.printf("Wrote %s\n", file)
		}
		c.notef("%s", next)
	})
}

func addSourceVerb() []verb {
	return []verb{{
		name: "add", args: "[TYPE]", usage: "declare a source: filesystem, rest_api, sql_database, program or python",
		example: "silt source crm add rest_api", naming: givenName,
		run: func(c *call) error {
			files, err := c.project.AddSource(c.name, c.arg(0))
			return c.printWritten(files, err, "Next: edit it, then: silt source "+c.name+" check")
		},
	}}
}

func destinationVerbs() []verb {
	return []verb{{
		name: "add", args: "[TYPE]", usage: "declare a destination: duckdb, delta, filesystem or postgres",
		example: "silt destination lake add delta", naming: givenName,
		run: func(c *call) error {
			files, err := c.project.AddDestination(c.name, c.arg(0))
			return c.printWritten(files, err, "Next: edit it, then: silt destination "+c.name+" check")
		},
	}, {
		name: "check", usage: "connect to the destination and read from it", example: "silt destination lake check --profile prod",
		run: func(c *call) error {
			if err := c.project.CheckDestination(c.ctx, c.name); err != nil {
				return err
			}
			return c.result(map[string]any{"destination": c.name, "ok": true}, func() { c.printf("Destination %s is reachable.\n", c.name) })
		},
	}}
}

func addPipelineVerb() []verb {
	return []verb{{
		name: "add", args: "SOURCE DESTINATION", usage: "declare a pipeline", example: "silt pipeline crm_to_lake add crm lake", naming: givenName,
		flags: []cli.Flag{&cli.StringFlag{Name: "dataset-name", Usage: "the dataset to write, by `NAME` (default: <pipeline>_dataset)"}},
		run: func(c *call) error {
			files, err := c.project.AddPipeline(c.name, c.args[0], c.args[1], c.flags.String("dataset-name"))
			return c.printWritten(files, err, "Next: silt pipeline "+c.name+" run")
		},
	}}
}
