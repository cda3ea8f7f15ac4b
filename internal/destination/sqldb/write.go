package sqldb

import (
	"context"
	"fmt"
	"slices"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/schema"
)

// writer is one commit in the making.
type writer struct {
	*Catalog
	commit     *details
	customized map[string]bool
}

// Write adds a package to the dataset, unless it is there already. No other
// writer may be at work until the caller's transaction ends.
func (s Session) Write(ctx context.Context, pkg *load.Package) error {
	c, err := s.Read(ctx, pkg.Pipeline)
	if err != nil {
		return err
	}
	if repeated, err := destination.Repeated(ctx, c.head, c, pkg); repeated || err != nil {
		return err
	}
	w := &writer{Catalog: c}
	if err := w.findCustomized(ctx, pkg); err != nil {
		return err
	}
	plan, err := destination.Prepare(c.head, pkg, s.Properties, w.customized)
	if err != nil {
		return err
	}
	w.commit = &details{Commit: *plan.Commit, Kept: map[string]int64{}}
	if err := c.createBookkeeping(ctx); err != nil {
		return err
	}
	if err := c.dropStaleSideTables(ctx); err != nil {
		return err
	}
	for _, family := range plan.Families {
		if err := w.writeFamily(ctx, family); err != nil {
			return err
		}
	}
	if err := c.writeBookkeeping(ctx, plan); err != nil {
		return err
	}
	return c.appendCommit(ctx, w.commit)
}

// findCustomized looks only if a table is to be made anew, since nothing else could lose its owner's work.
func (w *writer) findCustomized(ctx context.Context, pkg *load.Package) error {
	if !slices.ContainsFunc(pkg.Families, func(f *load.Family) bool { return f.Fresh }) {
		return nil
	}
	w.customized = map[string]bool{}
	var table string
	return duck.Each(ctx, w.Conn, w.Dialect.Customized(), []any{&table}, func() error {
		w.customized[table] = true
		return nil
	})
}

func (w *writer) writeFamily(ctx context.Context, planned *load.Family) error {
	family := &load.Family{Write: planned.Write, Fresh: planned.Fresh}
	for _, t := range planned.Tables {
		if isOwn(t.Name()) {
			return fault.WithHint(fmt.Errorf("a dataset uses the name %s itself", t.Name()), "Give the table another name, with table_name.")
		}
		ready, err := w.reshape(ctx, t, planned)
		if err != nil {
			return fmt.Errorf("table %s: %w", t.Name(), err)
		}
		if ready != nil {
			family.Tables = append(family.Tables, ready)
		}
	}
	rows := &target{writer: w, family: planned, added: map[string]bool{}, removed: map[string]bool{}}
	if err := rows.write(ctx, family); err != nil {
		return err
	}
	for _, t := range planned.Tables {
		w.commit.Record(t.Name(), destination.EffectOf(planned, t, rows.added[t.Name()], rows.removed[t.Name()]))
		// A version that returns under scd2 takes up children that an earlier load wrote.
		if t.Def != nil && t.Def.Parent != "" && planned.Root().Def.KeepsHistory() {
			w.commit.Untraced = append(w.commit.Untraced, t.Name())
		}
	}
	return nil
}

// write brings in the rows of a family whose tables are ready for them.
func (g *target) write(ctx context.Context, family *load.Family) error {
	merges := family.Write.Disposition.Merges()
	if merges {
		if err := merge.Apply(ctx, g, family); err != nil {
			return err
		}
	}
	for _, t := range family.Tables {
		if !merges && len(t.Files) > 0 {
			if err := g.Insert(ctx, t, ""); err != nil {
				return fmt.Errorf("table %s: %w", t.Name(), err)
			}
		}
		if err := g.Dialect.Finish(ctx, t); err != nil {
			return fmt.Errorf("table %s: %w", t.Name(), err)
		}
	}
	return nil
}

// deleteRows deletes the rows of a table that meet a condition.
func (c *Catalog) deleteRows(ctx context.Context, table, condition string) error {
	if err := c.Dialect.BeforeRemoving(ctx, table, nil); err != nil {
		return err
	}
	return c.Exec(ctx, "DELETE FROM "+c.Dialect.Name(table)+" WHERE "+condition)
}

// Drop removes the tables that silt or dlt wrote, but for the commit log.
func (s Session) Drop(ctx context.Context) error {
	c, err := s.Read(ctx, "")
	if err != nil {
		return err
	}
	commit, dropped := &details{Number: c.head.Commit + 1, Drop: true}, false
	for _, name := range c.physical.Names() {
		if def := c.head.Tables[name]; name == CommitsTable || def != nil && !def.Seen() {
			continue
		}
		if err := c.dropTable(ctx, name); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
		dropped = true
	}
	if !dropped {
		return nil
	}
	return c.appendCommit(ctx, commit)
}

func (c *Catalog) dropTable(ctx context.Context, table string) error {
	if err := c.Dialect.BeforeAltering(ctx, table, nil); err != nil {
		return err
	}
	delete(c.physical, table)
	return c.Exec(ctx, "DROP TABLE "+c.Dialect.Name(table))
}

func (c *Catalog) create(ctx context.Context, t *load.Table) error {
	storage := c.Dialect.Storage(t)
	columns := duck.List(t.Def.Columns, func(column schema.Column) string {
		spelled := duck.Ident(column.Name) + " " + c.Dialect.Type(column)
		if column.NotNull {
			spelled += " NOT NULL"
		}
		return spelled + " " + storage[column.Name]
	})
	if err := c.Exec(ctx, "CREATE TABLE "+c.Dialect.Name(t.Def.Name)+" ("+columns+")"); err != nil {
		return err
	}
	return c.Dialect.Created(ctx, t.Def.Name)
}
