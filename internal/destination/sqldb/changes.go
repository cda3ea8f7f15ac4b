package sqldb

import (
	"context"
	"fmt"
	"slices"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/schema"
)

// Changes implements destination.History, in SQL for the database itself.
//
// The rows that came are those of the loads since, and what updates made of
// older rows. The rows that left are the older ones in the side table.
func (c *Catalog) Changes(ctx context.Context, table string, since destination.Version) (destination.Changes, error) {
	commits, err := c.readCommits(ctx, since.At.Commit)
	if err != nil {
		return destination.Changes{}, err
	}
	span := span{Catalog: c, after: since.At.Commit}
	for _, commit := range commits {
		if commit.Load != nil {
			span.loads = append(span.loads, commit.Load.ID)
		}
		if slices.Contains(commit.Untraced, table) {
			return destination.NotKnown("commit %d changed its rows apart from their parents", commit.Number), nil
		}
	}
	tables, root := c.head.Tables, c.head.Tables.Root(table)
	came, err := destination.Filter(tables, table, span.isNew(root), func(name string) (string, error) { return c.Dialect.Name(name), nil })
	if err != nil {
		return destination.Changes{}, err
	}
	changes := destination.Changes{Came: "SELECT " + duck.Idents(tables[table].Names()) + " FROM (" + came + ") AS came"}
	if !slices.ContainsFunc(commits, func(commit details) bool { return commit.Effects[table] == destination.Removed }) {
		return changes, nil
	}
	for name := table; name != ""; name = tables[name].Parent {
		if kept, err := span.allKept(ctx, name, commits); !kept {
			return destination.NotKnown("the rows that left %s are not kept", name), err
		}
	}
	changes.Came += " UNION ALL " + span.older(table, "NOT "+leftColumn)
	changes.Left, changes.LeftRoots = span.older(table, leftColumn), span.older(root, leftColumn)
	return changes, nil
}

// span is the commits after a number, with their loads.
type span struct {
	*Catalog
	after int64
	loads []string
}

// isNew is the condition that a root row came with one of the span's loads.
func (s span) isNew(root string) string {
	if !s.head.Tables[root].Has(schema.LoadID) {
		return "false"
	}
	return destination.OfLoads(s.loads)
}

// allKept reports whether a side table has every row that left its table during the span.
func (s span) allKept(ctx context.Context, table string, commits []details) (bool, error) {
	var want int64
	for _, commit := range commits {
		if commit.Effects[table] == destination.Removed && commit.Kept[table] == 0 {
			return false, nil
		}
		want += commit.Kept[table]
	}
	side := s.sideTable(table)
	if !s.sideTableFits(table) {
		return false, nil
	}
	if owns, err := s.Dialect.Owns(ctx, side); !owns {
		return false, err
	}
	found, err := s.Count(ctx, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s > %d", s.Dialect.Name(side), commitColumn, s.after))
	return err == nil && found == want, err
}

// older is a SELECT of the table's columns from its side table: the rows that were there before the span and meet a condition.
func (s span) older(table, condition string) string {
	columns := duck.List(s.head.Tables[table].Names(), func(name string) string {
		if !s.physical[s.sideTable(table)].Has(name) {
			found, _ := s.physical[table].Column(name)
			return fmt.Sprintf("CAST(NULL AS %s) AS %s", found.Hints[spelledHint], duck.Ident(name))
		}
		return duck.Ident(name)
	})
	return "SELECT " + columns + " FROM " + s.olderRows(table) + " AND " + condition
}

// olderRows is the FROM and WHERE clauses of older. A child row left in the same commit as its parent.
func (s span) olderRows(table string) string {
	side := s.sideTable(table)
	rows := fmt.Sprintf("%s WHERE %s > %d", s.Dialect.Name(side), commitColumn, s.after)
	if parent := s.head.Tables[table].Parent; parent != "" {
		return fmt.Sprintf("%s AND (%[2]s, %s) IN (SELECT %[2]s, %[4]s FROM %s)", rows, commitColumn, schema.ParentID, schema.ID, s.olderRows(parent))
	}
	if !s.physical[side].Has(schema.LoadID) {
		return rows
	}
	return rows + " AND (" + s.isNew(table) + ") IS NOT TRUE"
}
