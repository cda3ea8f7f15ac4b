package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/internal/fault"
	"silt/internal/rowstep"
	"silt/manifest"
)

// table is a resource: a relation or a query.
type table struct {
	name       string
	config     manifest.SQLRead
	named      []string // columns that must exist
	keepsSizes bool
	cursor     *manifest.Incremental
	steps      *rowstep.Program

	from    string
	isBase  bool     // a table, not a view or a query
	columns []column // set when it is first needed
}

// listed returns the resources that the manifest names. None means all tables.
func (s *Source) listed() (tables []*table, err error) {
	c := s.config
	entries := slices.Clone(c.Resources)
	if c.Table != "" || c.Query != "" {
		if len(c.TableNames)+len(c.Resources) > 0 {
			return nil, fault.WithHint(errors.New("table and query cannot go with table_names or resources"), "Move it to an entry under resources.")
		}
		entries = []*manifest.SQLTable{{Name: cmp.Or(c.Table, s.name), SQLRead: c.SQLRead}}
	}
	for i, name := range slices.Backward(c.TableNames) {
		if slices.Index(c.TableNames, name) == i && !slices.ContainsFunc(entries, func(e *manifest.SQLTable) bool { return e.Name == name || e.Table == name }) {
			entries = slices.Insert(entries, 0, &manifest.SQLTable{Name: name})
		}
	}
	for _, entry := range entries {
		t, err := s.newTable(entry.Name, entry.SQLRead)
		if err != nil {
			return nil, fmt.Errorf("resource %s: %w", entry.Name, err)
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func (s *Source) newTable(name string, own manifest.SQLRead) (t *table, err error) {
	if own.Table != "" && own.Query != "" {
		return nil, errors.New("it has both table and query")
	}
	t = &table{
		name: name, config: manifest.Overlay(own, s.config.SQLRead), named: slices.Concat(own.IncludedColumns, own.ExcludedColumns),
		keepsSizes: s.config.ReflectionLevel == "full_with_precision",
	}
	t.config.ExcludedColumns = slices.Concat(own.ExcludedColumns, s.config.ExcludedColumns)
	t.config.Hints = own.Over(s.config.Hints).Over(s.defaults)
	t.cursor = t.config.Incremental
	t.steps, err = rowstep.Compile(t.config.ProcessingSteps)
	return t, err
}

// discover matches the resources with the catalogue.
func (s *Source) discover(ctx context.Context) error {
	relations, err := s.db.relations(ctx, s.config.Schema)
	if err != nil {
		return err
	}
	if len(s.tables) == 0 {
		for _, r := range relations {
			if r.isPart || r.isView && !s.config.IncludeViews || strings.HasPrefix(r.name, "_dlt_") {
				continue
			}
			t, err := s.newTable(r.name, manifest.SQLRead{})
			if s.tables = append(s.tables, t); err != nil {
				return err
			}
		}
	}
	if len(s.tables) == 0 {
		return fault.WithHint(errors.New("the database shows no tables"), "Check the database's name, schema, and what the user may read.")
	}
	for _, t := range s.tables {
		if t.config.Query != "" {
			t.from = "(\n" + strings.TrimRight(t.config.Query, "; \t\r\n") + "\n) AS q"
			continue
		}
		r, err := s.findRelation(ctx, relations, cmp.Or(t.config.Table, t.name))
		if err != nil {
			return err
		}
		t.from, t.isBase = r.from, !r.isView
		if t.config.PrimaryKey == nil && !slices.ContainsFunc(t.config.Columns, func(c *manifest.Column) bool { return c.PrimaryKey }) {
			t.config.PrimaryKey, t.config.KeyIsList = t.loadedKey(r.key), true
		}
	}
	return s.checkExclusions(ctx)
}

// checkExclusions finds a misspelt name among those that are excluded from every table.
func (s *Source) checkExclusions(ctx context.Context) error {
	unmet, names := slices.Clone(s.config.ExcludedColumns), []string{}
	for _, t := range s.tables {
		if len(unmet) == 0 {
			break
		}
		columns, err := s.db.columns(ctx, t.from)
		if err != nil {
			return fmt.Errorf("table %s: %w", t.name, err)
		}
		for _, c := range columns {
			unmet, names = slices.DeleteFunc(unmet, func(name string) bool { return name == c.Name }), append(names, c.Name)
		}
	}
	if len(unmet) > 0 {
		return fmt.Errorf("excluded_columns: no table has a column %q%s", unmet[0], manifest.Suggest(unmet[0], names))
	}
	return nil
}

// findRelation also takes schema.table, where no table has that very name.
func (s *Source) findRelation(ctx context.Context, relations []relation, name string) (relation, error) {
	var names []string
	for _, r := range relations {
		if names = append(names, r.name); r.name == name {
			return r, nil
		}
	}
	if schemaName, rest, qualified := strings.Cut(name, "."); qualified && schemaName != "" {
		others, err := s.db.relations(ctx, schemaName)
		if err != nil {
			return relation{}, err
		}
		if i := slices.IndexFunc(others, func(r relation) bool { return r.name == rest }); i >= 0 {
			return others[i], nil
		}
	}
	return relation{}, fault.WithHint(fmt.Errorf("there is no table %q%s", name, manifest.Suggest(name, names)),
		"Check its spelling and schema, and what the user may read.")
}

// loadedKey gives a key's columns as they are loaded. Part of a key is no key.
func (t *table) loadedKey(key []string) (loaded []string) {
	for _, name := range key {
		renamed, kept := t.steps.Renamed(name)
		if !kept || !t.reads(name) {
			return nil
		}
		loaded = append(loaded, renamed)
	}
	return loaded
}
