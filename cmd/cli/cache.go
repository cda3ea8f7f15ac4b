package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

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
			flags: []cli.Flag{yesFlag()},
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

// confirmCaches asks about the tables that a user has made in some caches. The rest can be made again.
func (c *call) confirmCaches(names ...string) error {
	var items []string
	for _, name := range names {
		info, err := c.project.CacheInfo(c.ctx, name)
		if err != nil { // a damaged cache must be one that can be dropped
			continue
		}
		for _, t := range info.Tables {
			if t.Own {
				items = append(items, fmt.Sprintf("your table %s in cache %s (%s)", t.Name, name, count(t.Rows, "row")))
			}
		}
	}
	if items == nil {
		return nil
	}
	return c.confirm("Delete them?", items)
}

func cacheDrop(c *call) error {
	if err := c.confirmCaches(c.name); err != nil {
		return err
	}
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
	statement, err := c.sql()
	if err != nil {
		return err
	}
	rows, err := shell.Query(c.ctx, statement)
	if err != nil {
		return err
	}
	return c.printRows(rows)
}
