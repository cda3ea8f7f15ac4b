package sqldb

import (
	"context"
	"fmt"
	"strings"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// Catalog is a dataset as a session finds it. It implements most of destination.Snapshot.
type Catalog struct {
	Session
	head *destination.Head
	// physical holds the tables that the database really has, silt's own too.
	physical schema.Tables
	swept    int64 // when old entries were last deleted, in Unix seconds
}

// The hints of a physical column.
const (
	spelledHint = "spelled"
	defaultHint = "has default"
)

// Absent returns the catalog of a database that does not exist.
func Absent() *Catalog { return &Catalog{head: destination.NewHead()} }

// Read describes the dataset, with the state of one pipeline.
func (s Session) Read(ctx context.Context, pipeline string) (*Catalog, error) {
	c := &Catalog{Session: s, physical: schema.Tables{}}
	if err := c.readColumns(ctx); err != nil {
		return nil, err
	}
	schemas, err := c.readSchemas(ctx)
	if err != nil {
		return nil, err
	}
	c.head = destination.NewHead(schemas...)
	c.head.Tables = c.existing(c.head.Tables)
	if err := c.readSummary(ctx); err != nil {
		return nil, err
	}
	if !c.Has(schema.LoadsTable) {
		return c, nil
	}
	var last string
	query := "SELECT coalesce(max(" + loadIDColumn + "), '') FROM " + c.completed()
	if err := s.Conn.QueryRowContext(ctx, query).Scan(&last); err != nil {
		return nil, err
	}
	c.head.LastLoad = max(c.head.LastLoad, last)
	return c, c.readState(ctx, pipeline)
}

// Head describes the dataset's tables.
func (c *Catalog) Head() *destination.Head { return c.head }

// Has reports whether the database has a table.
func (c *Catalog) Has(table string) bool { return c.physical[table] != nil }

func (c *Catalog) readColumns(ctx context.Context) error {
	query, err := c.Dialect.Columns(ctx)
	if err != nil {
		return err
	}
	var table, column, spelled string
	var nullable, hasDefault bool
	return duck.Each(ctx, c.Conn, query, []any{&table, &column, &spelled, &nullable, &hasDefault}, func() error {
		if !c.Has(table) {
			c.physical[table] = schema.NewTable(table, "")
		}
		found := c.Dialect.Column(column, spelled)
		found.NotNull = !nullable
		found.Hints = map[string]any{spelledHint: spelled, defaultHint: hasDefault}
		c.physical[table].Set(found)
		return nil
	})
}

func (c *Catalog) readSchemas(ctx context.Context) (schemas []*schema.Schema, err error) {
	if !c.Has(schema.VersionTable) {
		return nil, nil
	}
	var doc string
	query := fmt.Sprintf(`SELECT "schema" FROM %[1]s
		WHERE (schema_name, inserted_at) IN (SELECT schema_name, max(inserted_at) FROM %[1]s GROUP BY schema_name)
		ORDER BY inserted_at, version`, c.Dialect.Name(schema.VersionTable))
	err = duck.Each(ctx, c.Conn, query, []any{&doc}, func() error {
		parsed, err := schema.Parse([]byte(doc))
		schemas = append(schemas, parsed)
		return err
	})
	return schemas, err
}

// readState finds the pipeline's state with the greatest id of a completed load.
func (c *Catalog) readState(ctx context.Context, pipeline string) error {
	if pipeline == "" || !c.Has(schema.StateTable) {
		return nil
	}
	states := c.Dialect.Name(schema.StateTable) + " WHERE pipeline_name = " + duck.Literal(pipeline)
	newest := fmt.Sprintf(`SELECT max(_dlt_load_id COLLATE "C") FROM %s AND %s`, states, c.IsComplete("_dlt_load_id"))
	query := fmt.Sprintf(`SELECT _dlt_load_id, state FROM %s AND _dlt_load_id = (%s)`, states, newest)
	var id, state string
	return duck.Each(ctx, c.Conn, query, []any{&id, &state}, func() (err error) {
		c.head.State, err = load.DecodeState(id, state)
		return err
	})
}

// isOwn reports whether a table is one in which the dataset describes itself.
func isOwn(table string) bool {
	return schema.IsBookkeeping(table) || table == CommitsTable || strings.HasPrefix(table, RemovedPrefix)
}

// existing trusts the database on which tables and columns there are, and the
// stored schema on what they mean.
func (c *Catalog) existing(described schema.Tables) schema.Tables {
	tables := schema.Tables{}
	for name, found := range c.physical {
		if isOwn(name) {
			continue
		}
		t, def := schema.NewTable(name, ""), described[name]
		if def != nil {
			t.Parent, t.Props, t.Renames = def.Parent, def.Props, def.Renames
		}
		for _, column := range found.Columns {
			t.Set(c.reconcile(def, column))
		}
		tables[name] = t
	}
	return tables
}

// reconcile describes a column as the database has it. What differs from the
// stored schema is the work of the table's owner, and is marked as such.
func (c *Catalog) reconcile(described *schema.Table, found schema.Column) schema.Column {
	column, known := described.Column(found.Name)
	retyped := c.Dialect.Type(column) != found.Hints[spelledHint]
	switch {
	case described == nil:
		column = column.With(schema.External, true)
	case !known:
		column = column.With(schema.Added, true)
	case column.Hints[schema.OwnType] == found.Hints[spelledHint]:
		column = column.With(schema.Retyped, nil).With(schema.OwnType, nil)
	case retyped && !column.Is(schema.Retyped) && !spelledByDlt(column, found):
		column = column.With(schema.Retyped, true).With(schema.OwnType, c.Dialect.Type(column))
	}
	required := found.NotNull && !takesDefault(column, found)
	if required && !column.NotNull {
		column = column.With(schema.Required, true)
	} else if !required && column.Is(schema.Required) {
		column = column.With(schema.Required, nil)
	}
	column.Name, column.NotNull = found.Name, required
	if retyped && (!column.SameType(found) || found.Type == schema.Text) {
		column.Type, column.Precision, column.Scale, column.Naive = found.Type, found.Precision, found.Scale, found.Naive
	}
	return column
}

// spelledByDlt reports whether dlt has a type of its own for a described column.
func spelledByDlt(described, found schema.Column) bool {
	hasPrecision := described.Precision > 0 && (described.Type == schema.Timestamp || described.Type == schema.Time)
	return hasPrecision && described.SameType(found) || strings.HasPrefix(fmt.Sprint(found.Hints[spelledHint]), "numeric(156,78)") // wei
}

// takesDefault reports whether a column gets its default where a load has no values for it.
// In one that silt made, a NULL is the source's.
func takesDefault(column, found schema.Column) bool {
	return found.Is(defaultHint) && (column.Is(schema.External) || column.Is(schema.Added))
}

// Table finds a data or bookkeeping table.
func (c *Catalog) Table(name string) (*schema.Table, error) {
	if t := c.head.Tables[name]; t != nil {
		return t, nil
	}
	if t := c.physical[name]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("there is no table %s", name)
}

// Stat counts a table's rows.
func (c *Catalog) Stat(ctx context.Context, table string) (stat destination.Stat, err error) {
	if _, err = c.Table(table); err == nil {
		stat.Rows, err = c.Count(ctx, "SELECT count(*) FROM "+c.Dialect.Name(table))
	}
	return stat, err
}
