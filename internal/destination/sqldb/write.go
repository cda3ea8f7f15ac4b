package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/schema"
)

// Write adds a package to the dataset, unless it is there already. No other
// writer may be at work until the caller's transaction ends.
func (s Session) Write(ctx context.Context, pkg *load.Package) error {
	c, err := s.Read(ctx, pkg.Pipeline)
	if err != nil {
		return err
	}
	if c.Head.LastLoad >= pkg.ID {
		done, err := s.Count(ctx, fmt.Sprintf("SELECT count(*) FROM %s WHERE status = 0 AND load_id = %s AND schema_name = %s",
			s.Dialect.Name(schema.LoadsTable), duck.Literal(pkg.ID), duck.Literal(pkg.Schema)))
		if err != nil || done > 0 {
			return err
		}
	}
	plan, err := destination.Prepare(c.Head, pkg, s.Properties)
	if err != nil {
		return err
	}
	if err := s.foundation(ctx, c); err != nil {
		return err
	}
	for _, family := range plan.Families {
		if err := s.writeFamily(ctx, family); err != nil {
			return err
		}
	}
	return s.record(ctx, plan)
}

// foundation creates what every dataset has.
func (s Session) foundation(ctx context.Context, c *Catalog) (err error) {
	if len(c.Physical) == 0 {
		err = s.Dialect.CreateSchema(ctx)
	}
	for name, def := range schema.Bookkeeping() {
		if err == nil && c.Physical[name] == nil {
			err = s.Exec(ctx, s.create(&load.Table{Def: def}))
		}
	}
	return err
}

func (s Session) writeFamily(ctx context.Context, family *load.Family) error {
	disposition := family.Write.Disposition
	for _, t := range family.Tables {
		if statements := s.reshape(t, family); len(statements) > 0 {
			if err := s.Exec(ctx, strings.Join(statements, ";")); err != nil {
				return fmt.Errorf("table %s: %w", t.Name(), err)
			}
		}
	}
	if disposition == load.SCD2 {
		if err := s.Dialect.AllowRepeatedIDs(ctx, family.Root()); err != nil {
			return err
		}
	}
	if disposition.Merges() {
		if err := merge.Apply(ctx, target{s}, family); err != nil {
			return err
		}
	}
	for _, t := range family.Tables {
		var err error
		if !disposition.Merges() && len(t.Files) > 0 {
			err = s.Dialect.Append(ctx, t)
		}
		if err == nil && t.Def != nil {
			err = s.Dialect.Finish(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", t.Name(), err)
		}
	}
	return nil
}

// reshape returns the statements that make a table ready for its rows.
func (s Session) reshape(t *load.Table, family *load.Family) (statements []string) {
	name := s.Dialect.Name(t.Name())
	if t.Stored != nil && (t.Def == nil || family.Fresh) {
		statements, t.Stored = append(statements, "DROP TABLE "+name), nil
	}
	if t.Def == nil {
		return statements
	}
	if t.Stored == nil {
		return append(statements, s.create(t))
	}
	for _, c := range t.Def.Columns {
		if before, ok := t.Stored.Column(c.Name); !ok {
			statements = append(statements, "ALTER TABLE "+name+" ADD COLUMN "+s.column(c))
		} else if before.NotNull && !c.NotNull {
			statements = append(statements, "ALTER TABLE "+name+" ALTER COLUMN "+duck.Ident(c.Name)+" DROP NOT NULL")
		}
	}
	if family.Write.Disposition == load.Replace {
		statements = append(statements, "TRUNCATE "+name)
	}
	return statements
}

func (s Session) create(t *load.Table) string {
	storage := s.Dialect.Storage(t)
	columns := duck.List(t.Def.Columns, func(c schema.Column) string { return s.column(c) + " " + storage[c.Name] })
	return "CREATE TABLE " + s.Dialect.Name(t.Def.Name) + " (" + columns + ")"
}

func (s Session) column(c schema.Column) string {
	if c.NotNull {
		return duck.Ident(c.Name) + " " + s.Dialect.Type(c) + " NOT NULL"
	}
	return duck.Ident(c.Name) + " " + s.Dialect.Type(c)
}

// keptStates is how many of a pipeline's states outlive a clean-up. Only the
// newest is ever read, and the rest would make every run slower.
const keptStates = 50

// record writes the bookkeeping rows.
func (s Session) record(ctx context.Context, plan *destination.Plan) (err error) {
	defs := schema.Bookkeeping()
	insert := func(table string, values ...any) {
		places := make([]string, len(values))
		for i := range places {
			places[i] = fmt.Sprint("$", i+1)
		}
		if err == nil {
			_, err = s.Conn.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
				s.Dialect.Name(table), duck.Idents(defs[table].Names()), strings.Join(places, ", ")), values...)
		}
	}
	if v := plan.Version; v != nil {
		// The newest version is the one inserted last, whatever this machine's clock says.
		var newest sql.NullTime
		err = s.Conn.QueryRowContext(ctx, "SELECT max(inserted_at) FROM "+s.Dialect.Name(schema.VersionTable)).Scan(&newest)
		at := v.InsertedAt
		if !at.After(newest.Time) {
			at = newest.Time.Add(time.Microsecond)
		}
		insert(schema.VersionTable, v.Version, v.EngineVersion, at, v.SchemaName, v.Hash, v.Schema)
	}
	if st := plan.State; st != nil {
		insert(schema.StateTable, st.Version, st.EngineVersion, st.Pipeline, st.State, st.CreatedAt, st.Hash, st.LoadID, st.ID)
		if err == nil && st.Version%keptStates == 0 {
			err = s.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE pipeline_name = %s AND version <= %d",
				s.Dialect.Name(schema.StateTable), duck.Literal(st.Pipeline), st.Version-keptStates))
		}
	}
	l := plan.Load
	insert(schema.LoadsTable, l.ID, l.SchemaName, l.Status, l.InsertedAt, l.SchemaHash)
	return err
}

// Drop removes the tables that silt or dlt wrote, and reports whether any others remain.
func (s Session) Drop(ctx context.Context) (others bool, err error) {
	c, err := s.Read(ctx, "")
	if err != nil {
		return false, err
	}
	for _, name := range c.Physical.Names() {
		if !schema.IsBookkeeping(name) && !c.Head.Tables[name].Seen() {
			others = true
		} else if err := s.Exec(ctx, "DROP TABLE "+s.Dialect.Name(name)); err != nil {
			return false, err
		}
	}
	return others, nil
}
