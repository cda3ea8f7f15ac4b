package datasets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"silt/internal/duck"
	"silt/internal/schema"
)

// Table is the definition of a data table.
type Table struct {
	Name             string   `json:"name"`
	Parent           string   `json:"parent,omitempty"`
	WriteDisposition string   `json:"write_disposition,omitempty"`
	Columns          []Column `json:"columns"`
}

// Column is the definition of a column.
type Column struct {
	Name       string `json:"name"`
	Type       string `json:"data_type"`
	Precision  int    `json:"precision,omitempty"`
	Scale      int    `json:"scale,omitempty"`
	Nullable   bool   `json:"nullable"`
	PrimaryKey bool   `json:"primary_key,omitempty"`
}

// Describe returns the definition of a stored table.
func Describe(t *schema.Table) Table {
	table := Table{Name: t.Name, Parent: t.Parent}
	table.WriteDisposition, _ = t.Props["write_disposition"].(string)
	for _, c := range t.Columns {
		table.Columns = append(table.Columns, Column{c.Name, string(c.Type), c.Precision, c.Scale, !c.NotNull, c.Hints["primary_key"] == true})
	}
	return table
}

// Tables describes the data tables.
func (r *Reader) Tables() []Table {
	tables := []Table{}
	for _, name := range r.Head().Tables.Names() {
		tables = append(tables, Describe(r.Head().Tables[name]))
	}
	return tables
}

// Revision is what one version of a schema added.
type Revision struct {
	Schema    string    `json:"schema"`
	Version   int64     `json:"version"`
	At        time.Time `json:"inserted_at"`
	NewTables []string  `json:"new_tables"`
	Added     []Table   `json:"added"` // each with its new columns only
}

// Revisions lists the schemas' versions, oldest first.
func (r *Reader) Revisions(ctx context.Context) ([]Revision, error) {
	query, err := r.Select(ctx, schema.VersionTable, nil)
	if err != nil {
		return nil, err
	}
	revisions, previous := []Revision{}, map[string]schema.Tables{}
	var at time.Time
	var text []byte
	err = duck.Each(ctx, r.DB, `SELECT inserted_at, "schema"::VARCHAR FROM (`+query+`) ORDER BY inserted_at, version`, []any{&at, &text}, func() error {
		s, err := schema.Parse(text)
		if err != nil {
			return err
		}
		revision := difference(previous[s.Name], s)
		revision.At, previous[s.Name] = at, s.Tables
		revisions = append(revisions, revision)
		return nil
	})
	return revisions, err
}

func difference(before schema.Tables, after *schema.Schema) Revision {
	revision := Revision{Schema: after.Name, Version: after.Version, NewTables: []string{}, Added: []Table{}}
	for _, name := range after.Tables.Names() {
		table := Describe(after.Tables[name])
		table.Columns = slices.DeleteFunc(table.Columns, func(c Column) bool { return before[name].Has(c.Name) })
		if schema.IsBookkeeping(name) || len(table.Columns) == 0 {
			continue
		}
		revision.Added = append(revision.Added, table)
		if before[name] == nil {
			revision.NewTables = append(revision.NewTables, name)
		}
	}
	return revision
}

// LoadSize is a completed load, with the rows of root tables that are still its own.
type LoadSize struct {
	ID     string    `json:"load_id"`
	Schema string    `json:"schema_name"`
	At     time.Time `json:"inserted_at"`
	Rows   int64     `json:"rows"`
}

// LoadSizes measures the latest loads, oldest first.
func (r *Reader) LoadSizes(ctx context.Context, latest int) ([]LoadSize, error) {
	loads, err := r.Loads(ctx)
	if err != nil {
		return nil, err
	}
	sizes, byID := make([]LoadSize, min(len(loads), latest)), map[string]*LoadSize{}
	for i, l := range loads[len(loads)-len(sizes):] {
		sizes[i], byID[l.ID] = LoadSize{ID: l.ID, Schema: l.SchemaName, At: l.InsertedAt}, &sizes[i]
	}
	for name, t := range r.Head().Tables {
		if t.Has(schema.LoadID) && len(sizes) > 0 {
			if err := r.countRows(ctx, name, byID); err != nil {
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	return sizes, nil
}

func (r *Reader) countRows(ctx context.Context, table string, loads map[string]*LoadSize) error {
	query, err := r.Select(ctx, table, slices.Sorted(maps.Keys(loads)))
	if err != nil {
		return err
	}
	var id string
	var count int64
	return duck.Each(ctx, r.DB, "SELECT "+schema.LoadID+", count(*) FROM ("+query+") GROUP BY 1", []any{&id, &count}, func() error {
		if load := loads[id]; load != nil {
			load.Rows += count
		}
		return nil
	})
}
