package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"silt/runner"
)

func datasetVerbs() []verb {
	verbs := []verb{
		{name: "info", usage: "show location, tables, rows, size, loads and schema version", example: "silt dataset shop_data info", run: reading(datasetInfo)},
		{name: "row-counts", usage: "count the rows of each table", example: "silt dataset shop_data row-counts", run: reading(datasetRowCounts)},
		{
			name: "head", args: "TABLE", usage: "show the first rows of a table", example: "silt dataset shop_data head orders --limit 20",
			flags: []cli.Flag{&cli.IntFlag{Name: "limit", Aliases: []string{"n"}, Value: 5, Usage: "show `N` rows"}}, run: reading(datasetHead),
		},
		{
			name: "query", args: "SQL", usage: "run DuckDB SQL over the tables; - reads it from standard input",
			example: `silt dataset shop_data query "SELECT status, count(*) FROM orders GROUP BY 1"`, run: reading(datasetQuery),
		},
		{
			name: "schema", usage: "show tables and columns", example: "silt dataset shop_data schema --format mermaid",
			flags: []cli.Flag{schemaFormatFlag()}, run: reading(datasetSchema),
		},
		exportVerb(),
		optimizeVerb(),
		showVerb("silt dataset shop_data show"),
		{name: "drop", usage: "delete the dataset, with its schemas and cursors", example: "silt dataset shop_data drop --yes", flags: []cli.Flag{yesFlag()}, run: datasetDrop},
	}
	for i := range verbs {
		verbs[i].flags = append(verbs[i].flags, &cli.StringFlag{Name: "destination", Usage: "the destination, by `NAME` (default: the dataset's first)"})
	}
	return verbs
}

// reading gives a verb its dataset, open.
func reading(run func(*call, *runner.Dataset) error) func(*call) error {
	return func(c *call) error {
		d, err := c.project.DatasetOn(c.ctx, c.name, c.flags.String("destination"))
		if err != nil {
			return err
		}
		return errors.Join(run(c, d), d.Close())
	}
}

func datasetInfo(c *call, d *runner.Dataset) error {
	info, err := d.Info(c.ctx)
	if err != nil {
		return err
	}
	return c.result(info, func() {
		var schemas []string
		for _, s := range info.Schemas {
			schemas = append(schemas, fmt.Sprintf("%s, version %d", s.Name, s.Version))
		}
		loads, total := "none yet", ""
		if last := info.LastLoad; last != nil {
			loads = fmt.Sprintf("%d, the last at %s (%s)", info.Loads, moment(last.InsertedAt), last.ID)
			total = count(info.Rows, "row") + " in " + count(int64(len(info.Tables)), "table")
		}
		if info.Bytes > 0 {
			total += ", " + size(info.Bytes)
		}
		c.fields("Dataset", info.Name, "Destination", info.Destination+" ("+info.Type+")", "Location", info.Location,
			"Schema", strings.Join(schemas, "; "), "Loads", loads, "Size", total)
		header, rows := []string{"table", "rows", "columns"}, [][]string{}
		for _, t := range info.Tables {
			row := []string{t.Name, strconv.FormatInt(t.Rows, 10), strconv.Itoa(t.Columns)}
			if t.Bytes > 0 {
				header, row = append(header[:3], "size"), append(row, size(t.Bytes))
			}
			rows = append(rows, row)
		}
		if len(rows) > 0 {
			c.printf("\n")
			c.table(header, rows)
		}
	})
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func datasetRowCounts(c *call, d *runner.Dataset) error {
	tables, err := d.RowCounts(c.ctx)
	if err != nil {
		return err
	}
	counts, rows := map[string]int64{}, [][]string{}
	for _, t := range tables {
		counts[t.Name], rows = t.Rows, append(rows, []string{t.Name, strconv.FormatInt(t.Rows, 10)})
	}
	return c.result(counts, func() { c.table([]string{"table", "rows"}, rows) })
}

func datasetHead(c *call, d *runner.Dataset) error {
	if c.flags.Int("limit") < 0 {
		return usagef("", "--limit cannot be negative")
	}
	rows, err := d.Head(c.ctx, c.args[0], c.flags.Int("limit"))
	if err != nil {
		return err
	}
	return c.printRows(rows)
}

func datasetQuery(c *call, d *runner.Dataset) error {
	query, err := c.sql()
	if err != nil {
		return err
	}
	rows, err := d.Query(c.ctx, query)
	if err != nil {
		return err
	}
	return c.printRows(rows)
}

func datasetSchema(c *call, d *runner.Dataset) error {
	tables, err := d.Tables()
	if err != nil {
		return err
	}
	return c.printSchema(tables)
}

func datasetDrop(c *call) error {
	var info *runner.DatasetInfo
	err := reading(func(_ *call, d *runner.Dataset) (err error) { info, err = d.Info(c.ctx); return err })(c)
	dropped, items := []string{}, []string{}
	if err != nil && exitCode(err) != ExitFailed || c.ctx.Err() != nil {
		return cmp.Or(err, c.ctx.Err())
	} else if err != nil { // a damaged dataset must be one that can be dropped
		info, items = &runner.DatasetInfo{Location: "its destination"}, append(items, "its tables, which cannot be listed: "+err.Error())
	}
	for _, t := range info.Tables {
		dropped, items = append(dropped, t.Name), append(items, fmt.Sprintf("table %s (%s)", t.Name, count(t.Rows, "row")))
	}
	items = append(items, "the schemas, cursors and records of loads at "+info.Location)
	if err := c.confirm("Drop dataset "+c.name+"?", items); err != nil {
		return err
	}
	if err := c.project.DropDataset(c.ctx, c.name, c.flags.String("destination")); err != nil {
		return err
	}
	return c.result(map[string]any{"dataset": c.name, "dropped_tables": dropped}, func() {
		c.printf("Dropped dataset %s (%s).\n", c.name, count(int64(len(dropped)), "table"))
	})
}
