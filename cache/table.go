package cache

import (
	"cmp"
	"context"
	"fmt"

	"silt/datasets"
	"silt/internal/duck"
	"silt/internal/schema"
	"silt/manifest"
)

// Table is a table of an input, as the cache offers it.
type Table struct {
	Name    string // in the cache
	Dataset string
	Def     *schema.Table
	Parent  *Table // of a child table whose parent the cache offers too
	Subset  manifest.InputTable

	input    *input
	followed []string // the columns whose changes outputs follow
	basis    *basis
}

// Root is the table whose load ids this one follows.
func (t *Table) Root() *schema.Table {
	return t.input.head.Tables[t.input.head.Tables.Root(t.Def.Name)]
}

// Stored lists the tables of its dataset.
func (t *Table) Stored() schema.Tables { return t.input.head.Tables }

// View is the snapshot that it is read from.
func (t *Table) View() *datasets.View { return t.input.view }

// InFiles reports whether it lies in files, not in a database.
func (t *Table) InFiles() bool { return t.input.dataset.Properties().DltType == "filesystem" }

// Disposition says how loads change it: append, replace or merge.
func (t *Table) Disposition() string {
	disposition, _ := t.Root().Props["write_disposition"].(string)
	return cmp.Or(disposition, "append")
}

// Columns are those that the cache offers.
func (t *Table) Columns() []string {
	if len(t.Subset.Columns) > 0 {
		return t.Subset.Columns
	}
	return t.Def.Names()
}

// Filtered reports whether the cache offers only some of its rows.
func (t *Table) Filtered() bool { return t != nil && (t.Subset.Where != "" || t.Parent.Filtered()) }

func (t *Table) fingerprint() string {
	if t == nil {
		return ""
	}
	return Fingerprint(t.Dataset, t.Def.Name, t.Subset.Columns, t.Subset.Where, t.Parent.condition())
}

func (t *Table) condition() string {
	if t == nil {
		return ""
	}
	return t.Parent.condition() + t.Subset.Where
}

// anyCondition joins the conditions of the table and its parents, to be parsed and not run.
func (t *Table) anyCondition() string {
	if !t.Filtered() {
		return ""
	}
	return "(\n" + cmp.Or(t.Subset.Where, "true") + "\n) AND " + cmp.Or(t.Parent.anyCondition(), "true")
}

// scan spells every stored row of some loads. Asking again fetches nothing again.
func (t *Table) scan(ctx context.Context, loads []string) (query string, err error) {
	in := t.input
	in.mu.Lock()
	defer in.mu.Unlock()
	key := Fingerprint(t.Def.Name, loads)
	if query = in.selects[key]; query != "" {
		return query, nil
	}
	if query, err = in.view.Select(ctx, t.Def.Name, loads); err != nil {
		return "", fmt.Errorf("input %s.%s: %w", t.Dataset, t.Def.Name, err)
	}
	in.selects[key] = query
	return query, nil
}

// rows is scan without the rows that the subset, or that of a parent, leaves out.
func (t *Table) rows(ctx context.Context, loads []string) (string, error) {
	query, err := t.scan(ctx, loads)
	if t.Subset.Where != "" {
		query = "FROM (" + query + ") WHERE (\n" + t.Subset.Where + "\n)"
	}
	if err != nil || !t.Parent.Filtered() {
		return query, err
	}
	parents, err := t.Parent.rows(ctx, loads)
	return "FROM (" + query + ") WHERE " + schema.ParentID + " IN (SELECT " + schema.ID + " FROM (" + parents + "))", err
}

func (t *Table) query(ctx context.Context, loads []string) (string, error) {
	query, err := t.rows(ctx, loads)
	if len(t.Subset.Columns) > 0 {
		query = "SELECT " + duck.Idents(t.Subset.Columns) + " FROM (" + query + ")"
	}
	return query, err
}
