package sqldb

import (
	"context"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

// reshape makes a table ready for its rows, or drops it. It returns the table
// as the dialect is to load it, or nil if it is gone.
func (w *writer) reshape(ctx context.Context, t *load.Table, family *load.Family) (*load.Table, error) {
	name, stored := t.Name(), t.Stored
	emptied := family.Fresh || family.Write.Disposition == load.Replace
	if side := w.sideTable(name); emptied && w.Has(side) {
		if err := w.forgetRemoved(ctx, side, t.Def == nil); err != nil {
			return nil, err
		}
	}
	if stored != nil && (t.Def == nil || family.Fresh && !w.staysInPlace(stored)) {
		if err := w.dropTable(ctx, name); err != nil || t.Def == nil {
			return nil, err
		}
		stored = nil
	}
	if stored == nil {
		ready := &load.Table{Def: t.Def, Files: t.Files}
		return ready, w.create(ctx, ready)
	}
	if err := w.alter(ctx, t, family); err != nil {
		return nil, err
	}
	if emptied {
		// Unlike TRUNCATE, this neither blocks other readers nor shows them an empty table.
		if err := w.deleteRows(ctx, name, "true"); err != nil {
			return nil, err
		}
	}
	return w.asLoaded(t)
}

// staysInPlace reports whether a table that is made anew must not be dropped.
func (w *writer) staysInPlace(stored *schema.Table) bool {
	return w.Shared || w.customized[stored.Name] || slices.ContainsFunc(stored.Columns, schema.Column.Protected)
}

// alter gives a stored table its new columns. Only a table that is made anew loses columns or changes their types.
func (w *writer) alter(ctx context.Context, t *load.Table, family *load.Family) error {
	var changes, dropped []string
	for _, c := range t.Def.Columns {
		column := duck.Ident(c.Name)
		before, exists := t.Stored.Column(c.Name)
		retyped := exists && family.Fresh && !before.Protected() && w.Dialect.Type(before) != w.Dialect.Type(c)
		if !exists {
			changes = append(changes, "ADD COLUMN "+column+" "+w.Dialect.Type(c))
		}
		if before.NotNull && (!c.NotNull || retyped) {
			changes = append(changes, "ALTER COLUMN "+column+" DROP NOT NULL")
		}
		if retyped {
			changes = append(changes, "ALTER COLUMN "+column+" TYPE "+w.Dialect.Type(c)+" USING NULL")
		}
	}
	for _, name := range t.Stored.Names() {
		if !t.Def.Has(name) {
			changes, dropped = append(changes, "DROP COLUMN "+duck.Ident(name)), append(dropped, name)
		}
	}
	if id, _ := t.Def.Column(schema.ID); !id.Is("unique") {
		if err := w.Dialect.AllowRepeatedIDs(ctx, t); err != nil {
			return err
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := w.Dialect.BeforeAltering(ctx, t.Name(), dropped); err != nil {
		return err
	}
	alterTable := "ALTER TABLE " + w.Dialect.Name(t.Name()) + " "
	err := w.Exec(ctx, alterTable+strings.Join(changes, "; "+alterTable))
	if family.Fresh {
		return fault.WithHint(err, "The table's columns change. Drop the view or index that depends on them, run again, and then make it again.")
	}
	return err
}

// asLoaded leaves out the columns that their defaults are to fill, and marks those that need a cast.
func (w *writer) asLoaded(t *load.Table) (*load.Table, error) {
	def := schema.NewTable(t.Def.Name, t.Def.Parent)
	var given map[string]bool
	for _, c := range t.Def.Columns {
		found, _ := w.physical[def.Name].Column(c.Name)
		if found.Is(defaultHint) && given == nil {
			var err error
			if given, err = columnsOf(t.Files); err != nil {
				return nil, err
			}
		}
		if found.Is(defaultHint) && !given[c.Name] {
			continue
		}
		if spelled := found.Hints[spelledHint]; c.Protected() && spelled != w.Dialect.Type(c) {
			c = c.With(StoredAs, spelled)
		}
		def.Set(c)
	}
	return &load.Table{Def: def, Stored: t.Stored, Files: t.Files}, nil
}

// columnsOf returns the columns for which any of the files has a value.
func columnsOf(files []load.File) (map[string]bool, error) {
	columns := map[string]bool{}
	for _, f := range files {
		names, err := parquet.FilledColumns(f.Path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			columns[name] = true
		}
	}
	return columns, nil
}
