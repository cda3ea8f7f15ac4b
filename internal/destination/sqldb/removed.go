package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/schema"
)

// RemovedPrefix begins the name of a side table, which keeps the rows that left a tracked table.
const RemovedPrefix = "_dlt_removed__"

// The columns that a side table has besides those of its table.
const (
	commitColumn = "_dlt_commit"
	// leftColumn is true for a row as it was, and false for a row as an update made it.
	leftColumn = "_dlt_left"
)

func (c *Catalog) sideTable(table string) string {
	return schema.Naming{MaxLength: c.Properties.MaxIdentifier}.Join(RemovedPrefix + table)
}

// keepRemoved copies the rows that meet a match to the side table, before they
// are deleted or get a new value in the column updated.
func (g *target) keepRemoved(ctx context.Context, table string, m merge.Match, updated string) error {
	if !g.family.Tracked {
		return nil
	}
	def := g.family.Tables[slices.IndexFunc(g.family.Tables, func(t *load.Table) bool { return t.Name() == table })].Def
	if updated != "" && def.Parent != "" { // its root stays, so nothing would tell which load it came with
		g.commit.Untraced = append(g.commit.Untraced, table)
		return nil
	}
	if ready, err := g.readySideTable(ctx, def); !ready {
		return err
	}
	copyRows := func(left bool) error {
		values := duck.List(def.Names(), func(name string) string {
			if !left && name == updated {
				return duck.Ident("k", name)
			}
			return duck.Ident(merge.Row, name)
		})
		rows, err := g.change(ctx, fmt.Sprintf("INSERT INTO %s (%s, %s, %s) SELECT %s, %d, %t FROM %s AS %s JOIN %s AS k ON %s",
			g.Dialect.Name(g.sideTable(table)), duck.Idents(def.Names()), commitColumn, leftColumn,
			values, g.commit.Number, left, g.Dialect.Name(table), merge.Row, m.Keys, m.On("k")))
		g.commit.Kept[table] += rows
		return err
	}
	if err := copyRows(true); err != nil || updated == "" {
		return err
	}
	return copyRows(false)
}

// readySideTable gives a table a side table with its columns. It reports false if it cannot have one.
func (w *writer) readySideTable(ctx context.Context, def *schema.Table) (bool, error) {
	if _, done := w.commit.Kept[def.Name]; done {
		return true, nil
	}
	if def.Has(commitColumn) || def.Has(leftColumn) {
		return false, nil
	}
	side := w.sideTable(def.Name)
	if w.Has(side) {
		if owns, err := w.Dialect.Owns(ctx, side); !owns {
			return false, err
		}
		return true, w.widenSideTable(ctx, def)
	}
	if mayCreate, err := w.Dialect.Owns(ctx, ""); !mayCreate {
		return false, err
	}
	err := w.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT *, CAST(0 AS BIGINT) AS %s, true AS %s FROM %s WHERE false",
		w.Dialect.Name(side), commitColumn, leftColumn, w.Dialect.Name(def.Name)))
	if err != nil {
		return false, err
	}
	return true, w.Dialect.Created(ctx, side)
}

// sideTableFits reports whether a table has every column of its side table, with the same type.
func (c *Catalog) sideTableFits(table string) bool {
	side := c.physical[c.sideTable(table)]
	return side != nil && !slices.ContainsFunc(side.Columns, func(kept schema.Column) bool {
		found, _ := c.physical[table].Column(kept.Name)
		return kept.Name != commitColumn && kept.Name != leftColumn && found.Hints[spelledHint] != kept.Hints[spelledHint]
	})
}

// dropStaleSideTables drops those whose tables their owner has dropped or altered. They would keep what the owner removed.
func (c *Catalog) dropStaleSideTables(ctx context.Context) error {
	fitting := map[string]bool{}
	for table := range c.head.Tables {
		fitting[c.sideTable(table)] = c.sideTableFits(table)
	}
	for _, name := range c.physical.Names() {
		if !strings.HasPrefix(name, RemovedPrefix) || fitting[name] {
			continue
		}
		owns, err := c.Dialect.Owns(ctx, name)
		if owns {
			err = c.dropTable(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) widenSideTable(ctx context.Context, def *schema.Table) error {
	side := w.sideTable(def.Name)
	var statements []string
	for _, c := range def.Columns {
		if w.physical[side].Has(c.Name) {
			continue
		}
		var spelled any = w.Dialect.Type(c)
		if found, exists := w.physical[def.Name].Column(c.Name); exists {
			spelled = found.Hints[spelledHint]
		}
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", w.Dialect.Name(side), duck.Ident(c.Name), spelled))
	}
	if len(statements) == 0 {
		return nil
	}
	if err := w.Dialect.BeforeAltering(ctx, side, nil); err != nil {
		return err
	}
	return w.Exec(ctx, strings.Join(statements, "; "))
}

// forgetRemoved empties or drops a side table, when its table is emptied or made anew.
func (w *writer) forgetRemoved(ctx context.Context, side string, drop bool) error {
	if owns, err := w.Dialect.Owns(ctx, side); !owns {
		return err
	}
	if drop {
		return w.dropTable(ctx, side)
	}
	return w.deleteRows(ctx, side, "true")
}

// expire deletes the removed rows that are older than the retention, and old entries of the commit log.
func (c *Catalog) expire(ctx context.Context, retention time.Duration) error {
	if !c.Has(CommitsTable) {
		return nil
	}
	since := func(age time.Duration) string { return duck.Instant(new(time.Now().Add(-age))) }
	firstKept := fmt.Sprintf("(SELECT coalesce(min(number), %d) FROM %s WHERE committed_at > %s)",
		c.head.Commit+1, c.Dialect.Name(CommitsTable), since(retention))
	for _, name := range c.physical.Names() {
		if !strings.HasPrefix(name, RemovedPrefix) {
			continue
		}
		if err := c.cleanUp(ctx, name, commitColumn+" < "+firstKept); err != nil {
			return err
		}
	}
	old := fmt.Sprintf("number <= %d AND committed_at < %s", c.head.Commit-destination.CommitsKept, since(destination.CommitRetention))
	return c.cleanUp(ctx, CommitsTable, old)
}

// Optimize deletes what has expired. A database looks after its own files.
func (s Session) Optimize(ctx context.Context, options destination.OptimizeOptions) error {
	c, err := s.Read(ctx, "")
	if err != nil || options.DryRun {
		return err
	}
	if err := c.dropStaleSideTables(ctx); err != nil {
		return err
	}
	if options.Retain != nil {
		return c.expire(ctx, *options.Retain)
	}
	return c.expire(ctx, destination.DefaultRetention)
}
