package cli

import "github.com/urfave/cli/v3"

func temporalFlag() cli.Flag {
	return &cli.StringFlag{Name: "temporal", Usage: "the Temporal server, as `HOST:PORT` (default: temporal.address)"}
}

func workerVerbs() []verb {
	return []verb{{
		usage: "read splits and commit loads for a Temporal server, until stopped", example: "silt worker --temporal localhost:7233",
		flags: []cli.Flag{temporalFlag()},
		run:   func(c *call) error { return c.project.Work(c.ctx) },
	}}
}
