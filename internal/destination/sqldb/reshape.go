package sqldb

import (
	"cmp"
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
		if err := w.forgetRemoved(ctx, side, family.Fresh); err != nil {
			return nil, err
		}
	}
	if stored != nil && (t.Def == nil || family.Fresh && !w.staysInPlace(t)) {
		if err := w.dropTable(ctx, name); err != nil || t.Def == nil {
			return nil, err
		}
		stored = nil
	}
	if stored == nil {
		ready := &load.Table{Def: t.Def, Files: t.Files}
		return ready, w.create(ctx, ready)
	}
	steps := []func() error{func() error { return w.alter(ctx, t, family) }}
	if emptied {
		steps = append(steps, func() error { return w.Dialect.Empty(ctx, name, namesOf(family)) })
	}
	// Postgres then has no rows to convert. DuckDB cannot alter a table after it has deleted from it.
	if w.Shared && family.Fresh {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return w.asLoaded(t)
}

func namesOf(family *load.Family) (names []string) {
	for _, t := range family.Tables {
		names = append(names, t.Name())
	}
	return names
}

// staysInPlace reports whether a table that is made anew is emptied and altered, and not dropped.
func (w *writer) staysInPlace(t *load.Table) bool {
	if w.customized[t.Name()] || slices.ContainsFunc(t.Stored.Columns, schema.Column.TypeIsOwners) {
		return true
	}
	kept := t.Def.Columns[:min(len(t.Stored.Columns), len(t.Def.Columns))]
	sameColumns := slices.EqualFunc(t.Stored.Columns, kept, func(a, b schema.Column) bool { return a.Name == b.Name && a.SameType(b) })
	return w.Shared && sameColumns
}

// anyValue spells a value of a column's type, for rows that are about to be deleted.
func (w *writer) anyValue(c schema.Column) string {
	value := cmp.Or(map[schema.Type]string{schema.Date: "2000-01-01", schema.Timestamp: "2000-01-01", schema.Time: "00:00"}[c.Type], "0")
	return "CAST('" + value + "' AS " + w.Dialect.Type(c) + ")"
}

// alter gives a stored table its new columns. Only a table that is made anew loses columns or changes their types.
func (w *writer) alter(ctx context.Context, t *load.Table, family *load.Family) error {
	var changes, dropped []string
	for _, c := range t.Def.Columns {
		column := duck.Ident(c.Name)
		before, exists := t.Stored.Column(c.Name)
		retyped := exists && family.Fresh && !before.TypeIsOwners() && w.Dialect.Type(before) != w.Dialect.Type(c)
		if !exists {
			changes = append(changes, "ADD COLUMN "+column+" "+w.Dialect.Type(c))
		}
		if before.NotNull && !c.NotNull {
			changes = append(changes, "ALTER COLUMN "+column+" DROP NOT NULL")
		}
		if retyped {
			changes = append(changes, "ALTER COLUMN "+column+" TYPE "+w.Dialect.Type(c)+" USING "+w.anyValue(c))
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
		defaulted := takesDefault(c, found)
		if defaulted && given == nil {
			var err error
			if given, err = columnsOf(t.Files); err != nil {
				return nil, err
			}
		}
		if defaulted && !given[c.Name] {
			continue
		}
		if spelled := found.Hints[spelledHint]; c.TypeIsOwners() && spelled != w.Dialect.Type(c) {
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
