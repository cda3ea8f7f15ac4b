package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"silt/runner"
)

func cacheVerbs() []verb {
	return []verb{
		{name: "info", usage: "show the cache's file and tables", example: "silt cache . info", run: cacheInfo},
		{
			name: "populate", usage: "copy the input tables into the cache", example: "silt cache . populate",
			run: func(c *call) error { return c.staged(c.project.PopulateCache(c.ctx, c.name)) },
		},
		{
			name: "flush", usage: "write the cache's tables to its outputs", example: "silt cache . flush",
			run: func(c *call) error { return c.transformed(c.project.FlushCache(c.ctx, c.name)) },
		},
		{
			name: "query", args: "SQL", usage: "run DuckDB SQL in the cache; - reads it from standard input",
			example: `silt cache . query "SELECT count(*) FROM new.events"`, run: inCache(cacheQuery),
		},
		{name: "show", usage: "open a SQL prompt in the cache", example: "silt cache . show", run: inCache(cacheShow)},
		{
			name: "drop", usage: "delete the cache; no dataset changes", example: "silt cache . drop", run: cacheDrop,
			flags: []cli.Flag{&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "accepted as for other drops; this one never asks"}},
		},
	}
}

func cacheInfo(c *call) error {
	info, err := c.project.CacheInfo(c.ctx, c.name)
	if err != nil {
		return err
	}
	return c.result(info, func() {
		c.fields("Cache", info.Name, "File", info.Path, "Size", size(info.Bytes), "Inputs", strings.Join(info.Inputs, ", "), "Outputs", strings.Join(info.Outputs, ", "))
		if len(info.Tables) == 0 {
			c.printf("It is empty.\n")
			return
		}
		c.printf("Tables:\n")
		c.printHeld(info.Tables)
	})
}

func cacheDrop(c *call) error {
	if err := c.project.DropCache(c.ctx, c.name); err != nil {
		return err
	}
	return c.result(map[string]string{"dropped": c.name}, func() { c.printf("Dropped cache %s.\n", c.name) })
}

// inCache gives a verb its cache, open.
func inCache(run func(*call, *runner.CacheShell) error) func(*call) error {
	return func(c *call) error {
		shell, err := c.project.OpenCache(c.ctx, c.name)
		if err != nil {
			return err
		}
		return errors.Join(run(c, shell), shell.Close())
	}
}

func cacheQuery(c *call, shell *runner.CacheShell) error {
	statement := c.args[0]
	if statement == "-" {
		text, err := io.ReadAll(c.stdin)
		if err != nil {
			return err
		}
		statement = string(text)
	}
	rows, err := shell.Query(c.ctx, statement)
	if err != nil {
		return err
	}
	return c.printRows(rows)
}
