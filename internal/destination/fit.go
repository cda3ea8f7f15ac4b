package destination

import (
	"fmt"

	"silt/internal/load"
	"silt/internal/schema"
)

// fitter lays a package's families over the stored tables, which another
// pipeline may have changed since the package was made.
type fitter struct {
	stored     schema.Tables
	customized map[string]bool
	props      Properties
	loadID     string
}

func (f fitter) fit(incoming *load.Family) (*load.Family, error) {
	root, disposition := incoming.Root().Def.Name, incoming.Write.Disposition
	family := &load.Family{Write: incoming.Write, Fresh: incoming.Fresh || disposition == load.Drop, Tracked: incoming.Tracked}
	tables := f.storedFamily(root, incoming)
	switch disposition {
	case load.Drop:
	case load.Delete:
		if err := f.checkKeys(incoming); err != nil {
			return nil, err
		}
		tables[root].Files = incoming.Root().Files
	default:
		for _, t := range incoming.Tables {
			def, err := f.definition(t.Def, family.Fresh)
			if err != nil {
				return nil, err
			}
			tables[def.Name] = &load.Table{Def: def, Stored: f.stored[def.Name], Files: t.Files}
		}
	}
	defs := schema.Tables{}
	for name, t := range tables {
		defs[name] = t.Stored
		if t.Def != nil {
			defs[name] = t.Def
		}
	}
	for _, def := range defs.Family(root) {
		family.Tables = append(family.Tables, tables[def.Name])
	}
	return family, nil
}

// storedFamily returns what becomes of each stored table if the load has no rows for it.
func (f fitter) storedFamily(root string, incoming *load.Family) map[string]*load.Table {
	tables, lasting := map[string]*load.Table{}, f.stored.Lasting(root, f.customized)
	for _, stored := range f.stored.Family(root) {
		t := &load.Table{Stored: stored}
		switch {
		case incoming.Fresh && lasting[stored.Name]: // it is emptied, since a drop would lose its owner's work
			t.Def = stored.Clone()
			f.describe(t.Def, true)
		case !incoming.Fresh && incoming.Write.Disposition != load.Drop:
			t.Def = stored
		}
		tables[stored.Name] = t
	}
	return tables
}

// checkKeys makes sure that the keys of a delete can be compared with the stored rows.
func (f fitter) checkKeys(incoming *load.Family) error {
	keys := incoming.Root().Def
	stored := f.stored[keys.Name]
	switch {
	case stored == nil:
		return fmt.Errorf("there is no table %s to delete from", keys.Name)
	case stored.Parent != "":
		return fmt.Errorf("table %s is a child table, whose rows leave with those of %s", keys.Name, f.stored.Root(keys.Name))
	case len(incoming.Write.PrimaryKey) == 0:
		return fmt.Errorf("a delete from %s names no key", keys.Name)
	}
	for _, name := range incoming.Write.PrimaryKey {
		if !stored.Has(name) || !keys.Has(name) {
			return fmt.Errorf("a delete from %s has no column %s to compare", keys.Name, name)
		}
	}
	return agree(stored, keys)
}

// definition returns a table as it will be after the load.
func (f fitter) definition(incoming *schema.Table, fresh bool) (*schema.Table, error) {
	stored, def := f.stored[incoming.Name], incoming.Clone()
	if stored != nil && stored.Parent != def.Parent {
		return nil, fmt.Errorf("%w: table %s now belongs to another parent", ErrConflict, def.Name)
	}
	if stored != nil && !fresh {
		if err := agree(stored, def); err != nil {
			return nil, err
		}
		def = relax(stored, overlay(stored, def))
	}
	if stored != nil {
		protect(stored, def)
	}
	f.describe(def, fresh)
	return def, nil
}

// describe sets the properties that depend on the dataset and not on the source.
func (f fitter) describe(def *schema.Table, fresh bool) {
	def.MarkSeen()
	if def.Parent != "" {
		return
	}
	if stored := f.stored[def.Name]; stored == nil || fresh {
		def.Props[CreatedBy] = f.loadID
	} else if stored.Props[CreatedBy] != nil {
		def.Props[CreatedBy] = stored.Props[CreatedBy]
	}
	if f.props.TableFormat != "" {
		def.Props["table_format"] = f.props.TableFormat
	}
}

func agree(stored, def *schema.Table) error {
	for _, c := range def.Columns {
		if before, ok := stored.Column(c.Name); ok && !before.SameType(c) {
			return fmt.Errorf("%w: column %s.%s is %s, not %s", ErrConflict, def.Name, c.Name, before.TypeName(), c.TypeName())
		}
	}
	for key, name := range def.Renames {
		if before, ok := stored.Renames[key]; ok && before != name {
			return fmt.Errorf("%w: a key of table %s is now named %s", ErrConflict, def.Name, before)
		}
	}
	return nil
}

// relax lets no column become NOT NULL: the stored rows may have no value for it.
func relax(stored, def *schema.Table) *schema.Table {
	for _, c := range def.Columns {
		if before, _ := stored.Column(c.Name); c.NotNull && !before.NotNull {
			c.NotNull = false
			def.Set(c)
		}
	}
	return def
}

// protect carries the stored table's protected columns over to its new definition.
// Such a column keeps the type that the load's files have, which the destination casts.
func protect(stored, def *schema.Table) {
	for _, before := range stored.Columns {
		if !before.Protected() {
			continue
		}
		c, ok := def.Column(before.Name)
		if !ok {
			c = before
		}
		c.NotNull = before.NotNull
		for _, hint := range schema.OwnerHints {
			c = c.With(hint, before.Hints[hint])
		}
		def.Set(c.With(schema.OwnType, before.Hints[schema.OwnType]))
	}
}
