package transformations

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"silt/cache"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/schema"
	"silt/internal/spark"
)

// readable refuses a table that does not lie in files, or has a type that Spark lacks.
func readable(t *cache.Table) error {
	if _, ok := t.View().Snapshot.(destination.FileLister); !ok {
		return fault.WithHint(fmt.Errorf("input %s is in a database, where Spark cannot read it", t.Dataset), "Load it to a delta destination, or to Parquet files.")
	}
	for _, name := range t.Columns() {
		if c, ok := t.Def.Column(name); ok && storedType(t.Root(), c) == "" {
			return fault.WithHint(fmt.Errorf("column %s.%s is of type %s, which Spark lacks", t.Def.Name, name, c.Type), "Leave it out with the input's `columns`.")
		}
	}
	return nil
}

func storedType(root *schema.Table, c schema.Column) string {
	if c.Type == schema.Time && root.Props["table_format"] == "delta" {
		return "STRING"
	}
	return spark.Type(c)
}

// view makes a view once, and returns its name.
func (c *cluster) view(ctx context.Context, key string, definition func() (string, error)) (string, error) {
	if name := c.views[key]; name != "" {
		return name, nil
	}
	text, err := definition()
	if err != nil {
		return "", err
	}
	c.views[key] = "_silt" + strconv.Itoa(len(c.views))
	return c.views[key], c.server.Run(ctx, "CREATE TEMPORARY VIEW "+c.views[key]+" "+text)
}

// provide returns the name of the view that stands for an input or a bookkeeping table.
func (c *cluster) provide(ctx context.Context, ref lineage.Ref) (string, error) {
	if slices.Contains(cache.Bookkeeping(), ref) {
		query, err := c.session.BookkeepingQuery(ctx, ref.Name, spark.Literal, "TIMESTAMP")
		if err != nil {
			return "", err
		}
		return ref.Name, c.server.Run(ctx, "CREATE OR REPLACE TEMPORARY VIEW "+ref.Name+" AS "+query)
	}
	return c.view(ctx, ref.String(), func() (string, error) {
		t, err := c.session.Table(ctx, ref)
		if err != nil {
			return "", err
		}
		rows, err := c.subset(ctx, t, c.session.LoadsOf(t, ref.Schema))
		return "AS SELECT " + duck.List(t.Columns(), spark.Ident) + " FROM (" + rows + ")", err
	})
}

func (c *cluster) subset(ctx context.Context, t *cache.Table, loads []string) (string, error) {
	rows, err := c.rows(ctx, t, t.Def, loads)
	if t.Subset.Where != "" {
		rows = "SELECT * FROM (" + rows + ") WHERE (\n" + t.Subset.Where + "\n)"
	}
	if err != nil || !t.Parent.Filtered() {
		return rows, err
	}
	parents, err := c.subset(ctx, t.Parent, loads)
	return childrenOf(rows, parents), err
}

func childrenOf(rows, parents string) string {
	return "SELECT * FROM (" + rows + ") WHERE " + schema.ParentID + " IN (SELECT " + schema.ID + " FROM (" + parents + "))"
}

// filesOf lists the snapshot's files for some loads, with their rows and whether all are of those loads.
func filesOf(ctx context.Context, t *cache.Table, def *schema.Table, loads []string) (files []destination.DataFile, rows int64, exact bool, err error) {
	if err := readable(t); err != nil {
		return nil, 0, false, err
	}
	if files, err = t.View().Snapshot.(destination.FileLister).Files(ctx, def.Name, loads); err != nil {
		return nil, 0, false, fmt.Errorf("input %s.%s, for Spark: %w", t.Dataset, def.Name, err)
	}
	exact = true
	for _, f := range files {
		rows, exact = rows+f.Rows, exact && f.Exact
	}
	return files, rows, exact, nil
}

// rows spells the rows that a table of t's family has in some loads.
func (c *cluster) rows(ctx context.Context, t *cache.Table, def *schema.Table, loads []string) (string, error) {
	files, want, exact, err := filesOf(ctx, t, def, loads)
	if err != nil {
		return "", err
	}
	query, err := c.scan(ctx, t.Root(), def, files)
	if err != nil {
		return "", err
	}
	// Spark passes over a file that it cannot find.
	if got, err := c.server.Count(ctx, query); err != nil {
		return "", err
	} else if got != want {
		return "", fault.WithHint(fmt.Errorf("the files of %s.%s have %d rows, but Spark finds %d", t.Dataset, def.Name, want, got),
			"Spark must reach the dataset at the same path as silt does.")
	}
	switch {
	case exact || !t.Root().Has(schema.LoadID):
		return query, nil
	case def.Parent != "":
		parents, err := c.rows(ctx, t, t.Stored()[def.Parent], loads)
		return childrenOf(query, parents), err
	case loads == nil:
		completed, err := t.View().Loads(ctx)
		if err != nil {
			return "", err
		}
		for _, l := range completed {
			loads = append(loads, l.ID)
		}
	}
	return "SELECT * FROM (" + query + ") WHERE " + schema.LoadID + " IN (" + duck.List(append([]string{""}, loads...), spark.Literal) + ")", nil
}

// scan spells the rows of files. Those of one partition are read together, since its values are not in them.
func (c *cluster) scan(ctx context.Context, root, def *schema.Table, files []destination.DataFile) (string, error) {
	columns := slices.DeleteFunc(slices.Clone(def.Columns), func(column schema.Column) bool { return storedType(root, column) == "" })
	selecting := func(value func(name string) string) string {
		return "SELECT " + duck.List(columns, func(column schema.Column) string {
			return "CAST(" + value(column.Name) + " AS " + storedType(root, column) + ") AS " + spark.Ident(column.Name)
		})
	}
	if len(files) == 0 {
		return selecting(func(string) string { return "NULL" }) + " LIMIT 0", nil
	}
	partitions, urls := map[string]map[string]*string{}, map[string][]string{}
	for _, f := range files {
		key := cache.Fingerprint(f.Partition)
		partitions[key], urls[key] = f.Partition, append(urls[key], f.URL)
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(urls)) {
		name, err := c.view(ctx, cache.Fingerprint(urls[key]), func() (string, error) {
			declared := duck.List(columns, func(column schema.Column) string { return spark.Ident(column.Name) + " " + storedType(root, column) })
			return "(" + declared + ") USING parquet OPTIONS (path " + spark.Literal(spark.Glob(urls[key])) + ")", nil
		})
		if err != nil {
			return "", err
		}
		parts = append(parts, selecting(func(column string) string {
			switch value, isPartition := partitions[key][column]; {
			case !isPartition:
				return spark.Ident(column)
			case value != nil:
				return spark.Literal(*value)
			}
			return "NULL"
		})+" FROM "+name)
	}
	return strings.Join(parts, " UNION ALL "), nil
}

// count counts without fetching a file: from the snapshot if it can, else on Spark.
func (c *cluster) count(ctx context.Context, t *cache.Table, loads []string) (int64, error) {
	_, rows, exact, err := filesOf(ctx, t, t.Def, loads)
	if err != nil || exact {
		return rows, err
	}
	if err := c.connect(ctx); err != nil {
		return 0, err
	}
	query, err := c.rows(ctx, t, t.Def, loads)
	if err != nil {
		return 0, err
	}
	return c.server.Count(ctx, query)
}
