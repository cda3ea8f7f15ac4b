package sqldb

import (
	"context"
	"fmt"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// Catalog is a dataset's head, and the tables that the database really has.
type Catalog struct {
	Head     *destination.Head
	Physical schema.Tables // the bookkeeping tables too
}

// Read describes the dataset, with the state of one pipeline.
func (s Session) Read(ctx context.Context, pipeline string) (*Catalog, error) {
	c := &Catalog{Physical: schema.Tables{}}
	var table, column, spelled string
	var nullable bool
	columns, err := s.Dialect.Columns(ctx)
	if err != nil {
		return nil, err
	}
	err = duck.Each(ctx, s.Conn, columns, []any{&table, &column, &spelled, &nullable}, func() error {
		if c.Physical[table] == nil {
			c.Physical[table] = schema.NewTable(table, "")
		}
		found := s.Dialect.Column(column, spelled)
		found.NotNull = !nullable
		c.Physical[table].Set(found)
		return nil
	})
	if err != nil {
		return nil, err
	}
	schemas, err := s.schemas(ctx, c)
	if err != nil {
		return nil, err
	}
	c.Head = destination.NewHead(schemas...)
	c.Head.Tables = existing(c.Head.Tables, c.Physical)
	if c.Physical[schema.LoadsTable] == nil {
		return c, nil
	}
	loads := s.Dialect.Name(schema.LoadsTable)
	err = s.Conn.QueryRowContext(ctx, `SELECT coalesce(max(load_id COLLATE "C"), '') FROM `+loads+" WHERE status = 0").Scan(&c.Head.LastLoad)
	if err != nil || pipeline == "" || c.Physical[schema.StateTable] == nil {
		return c, err
	}
	var id, state string
	query := fmt.Sprintf(`SELECT _dlt_load_id, state FROM %[1]s WHERE pipeline_name = %[2]s AND _dlt_load_id = (SELECT max(_dlt_load_id COLLATE "C")
		FROM %[1]s WHERE pipeline_name = %[2]s AND _dlt_load_id IN (SELECT load_id FROM %[3]s WHERE status = 0))`,
		s.Dialect.Name(schema.StateTable), duck.Literal(pipeline), loads)
	return c, duck.Each(ctx, s.Conn, query, []any{&id, &state}, func() (err error) {
		c.Head.State, err = load.DecodeState(id, state)
		return err
	})
}

func (s Session) schemas(ctx context.Context, c *Catalog) (schemas []*schema.Schema, err error) {
	if c.Physical[schema.VersionTable] == nil {
		return nil, nil
	}
	var doc string
	query := fmt.Sprintf(`SELECT "schema" FROM %[1]s WHERE (schema_name, inserted_at) IN
		(SELECT schema_name, max(inserted_at) FROM %[1]s GROUP BY schema_name) ORDER BY inserted_at, version`, s.Dialect.Name(schema.VersionTable))
	err = duck.Each(ctx, s.Conn, query, []any{&doc}, func() error {
		parsed, err := schema.Parse([]byte(doc))
		schemas = append(schemas, parsed)
		return err
	})
	return schemas, err
}

// existing trusts the database on which tables and columns there are, and the
// stored schema on what they mean.
func existing(described, physical schema.Tables) schema.Tables {
	tables := schema.Tables{}
	for name, found := range physical {
		if schema.IsBookkeeping(name) {
			continue
		}
		t := schema.NewTable(name, "")
		if def := described[name]; def != nil {
			t.Parent, t.Props, t.Renames = def.Parent, def.Props, def.Renames
		}
		for _, c := range found.Columns {
			if known, ok := described[name].Column(c.Name); ok && known.Type == c.Type {
				known.NotNull = c.NotNull
				c = known
			}
			t.Set(c)
		}
		tables[name] = t
	}
	return tables
}

// Table finds a data or bookkeeping table.
func (c *Catalog) Table(name string) (*schema.Table, error) {
	if t := c.Head.Tables[name]; t != nil {
		return t, nil
	}
	if t := c.Physical[name]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("there is no table %s", name)
}

// Loads lists the completed loads.
func (s Session) Loads(ctx context.Context, c *Catalog) (loads []destination.Load, err error) {
	if c.Physical[schema.LoadsTable] == nil {
		return nil, nil
	}
	var l destination.Load
	query := `SELECT load_id, coalesce(schema_name, ''), inserted_at, coalesce(schema_version_hash, '') FROM ` +
		s.Dialect.Name(schema.LoadsTable) + ` WHERE status = 0 ORDER BY load_id COLLATE "C"`
	err = duck.Each(ctx, s.Conn, query, []any{&l.ID, &l.SchemaName, &l.InsertedAt, &l.SchemaHash}, func() error {
		l.InsertedAt = l.InsertedAt.UTC()
		loads = append(loads, l)
		return nil
	})
	return loads, err
}

// Stat counts a table's rows.
func (s Session) Stat(ctx context.Context, c *Catalog, table string) (stat destination.Stat, err error) {
	if _, err = c.Table(table); err == nil {
		stat.Rows, err = s.Count(ctx, "SELECT count(*) FROM "+s.Dialect.Name(table))
	}
	return stat, err
}
