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
	"silt/internal/schema"
)

// keptStates is how many of a pipeline's states outlive a clean-up. Only the
// newest is ever read, and the rest would make every run slower.
const keptStates = 50

// createBookkeeping creates the schema and dlt's three tables, where they are missing.
func (c *Catalog) createBookkeeping(ctx context.Context) error {
	if len(c.physical) == 0 {
		if err := c.Dialect.CreateSchema(ctx); err != nil {
			return err
		}
	}
	for name, def := range schema.Bookkeeping() {
		if c.Has(name) {
			continue
		}
		if err := c.create(ctx, &load.Table{Def: def}); err != nil {
			return err
		}
	}
	return nil
}

// writeBookkeeping adds a load's rows to dlt's three tables.
func (c *Catalog) writeBookkeeping(ctx context.Context, plan *destination.Plan) error {
	if err := c.writeVersion(ctx, plan.Version); err != nil {
		return err
	}
	if err := c.writeState(ctx, plan.State); err != nil {
		return err
	}
	l := plan.Commit.Load
	return c.insert(ctx, schema.Bookkeeping()[schema.LoadsTable], l.ID, l.SchemaName, l.Status, l.InsertedAt, l.SchemaHash)
}

func (c *Catalog) writeVersion(ctx context.Context, v *destination.VersionRow) error {
	if v == nil {
		return nil
	}
	// The newest version is the one inserted last, whatever this machine's clock says.
	var newest sql.NullTime
	if err := c.Conn.QueryRowContext(ctx, "SELECT max(inserted_at) FROM "+c.Dialect.Name(schema.VersionTable)).Scan(&newest); err != nil {
		return err
	}
	at := v.InsertedAt
	if !at.After(newest.Time) {
		at = newest.Time.Add(time.Microsecond)
	}
	return c.insert(ctx, schema.Bookkeeping()[schema.VersionTable], v.Version, v.EngineVersion, at, v.SchemaName, v.Hash, v.Schema)
}

func (c *Catalog) writeState(ctx context.Context, s *destination.StateRow) error {
	if s == nil {
		return nil
	}
	def := schema.Bookkeeping()[schema.StateTable]
	err := c.insert(ctx, def, s.Version, s.EngineVersion, s.Pipeline, s.State, s.CreatedAt, s.Hash, s.LoadID, s.ID)
	if err != nil || s.Version%keptStates != 0 {
		return err
	}
	old := fmt.Sprintf("pipeline_name = %s AND version <= %d", duck.Literal(s.Pipeline), s.Version-keptStates)
	return c.cleanUp(ctx, schema.StateTable, old)
}

// insert adds one row, which has a value for each of the table's columns.
func (c *Catalog) insert(ctx context.Context, def *schema.Table, values ...any) error {
	places := make([]string, len(values))
	for i := range places {
		places[i] = fmt.Sprint("$", i+1)
	}
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", c.Dialect.Name(def.Name), duck.Idents(def.Names()), strings.Join(places, ", "))
	_, err := c.Conn.ExecContext(ctx, statement, values...)
	return err
}

// cleanUp deletes rows that nothing needs. It leaves that to the table's
// owner, so that a role with fewer rights can still load.
func (c *Catalog) cleanUp(ctx context.Context, table, condition string) error {
	if owns, err := c.Dialect.Owns(ctx, table); !owns {
		return err
	}
	return c.deleteRows(ctx, table, condition)
}
