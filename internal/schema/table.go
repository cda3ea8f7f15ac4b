package schema

import (
	"maps"
	"slices"
)

// Table is the definition of a stored table. Add columns with Set.
type Table struct {
	Name    string
	Parent  string // of a child table
	Columns []Column
	// Renames records the keys that lost their name to another key of the same
	// row: the key's place in the source, and the column or table it got instead.
	Renames map[string]string
	// Props are dlt's other keys, such as write_disposition and resource.
	Props map[string]any

	index map[string]int
}

// NewTable returns a table with these columns.
func NewTable(name, parent string, columns ...Column) *Table {
	t := &Table{Name: name, Parent: parent, Renames: map[string]string{}, Props: map[string]any{}, index: map[string]int{}}
	for _, c := range columns {
		t.Set(c)
	}
	return t
}

// Column finds a column by name. A nil table has none.
func (t *Table) Column(name string) (Column, bool) {
	if t != nil {
		if i, ok := t.index[name]; ok {
			return t.Columns[i], true
		}
	}
	return Column{}, false
}

// Has reports whether the table has a column.
func (t *Table) Has(name string) bool {
	_, ok := t.Column(name)
	return ok
}

// Set replaces the column of c's name, or adds c at the end.
func (t *Table) Set(c Column) {
	if i, ok := t.index[c.Name]; ok {
		t.Columns[i] = c
		return
	}
	t.index[c.Name] = len(t.Columns)
	t.Columns = append(t.Columns, c)
}

// Names lists the columns' names in order.
func (t *Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// Hinted lists the columns for which a boolean hint is set.
func (t *Table) Hinted(hint string) []string {
	var names []string
	for _, c := range t.Columns {
		if c.Is(hint) {
			names = append(names, c.Name)
		}
	}
	return names
}

// IsExternal reports whether another program made the table.
func (t *Table) IsExternal() bool {
	return t != nil && slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Is(External) })
}

// FollowsLoads reports whether a root table's rows count only once their load is complete.
// Another program's table may hold the load ids of another dataset.
func (t *Table) FollowsLoads() bool { return t.Has(LoadID) && !t.IsExternal() }

// KeepsHistory reports whether a root table is written with scd2.
func (t *Table) KeepsHistory() bool { return t != nil && t.Props["x-merge-strategy"] == "scd2" }

// Bare returns what is left of a table when it is made anew: silt's own columns, and those whose type is its owner's.
func (t *Table) Bare() *Table {
	bare := NewTable(t.Name, t.Parent)
	bare.Props = maps.Clone(t.Props)
	for _, c := range t.Columns {
		if _, own := Own(c.Name); own || c.TypeIsOwners() {
			bare.Set(c)
		}
	}
	return bare
}

// Clone returns a copy that can be changed freely.
func (t *Table) Clone() *Table {
	return &Table{
		Name: t.Name, Parent: t.Parent, Columns: slices.Clone(t.Columns),
		Renames: maps.Clone(t.Renames), Props: maps.Clone(t.Props), index: maps.Clone(t.index),
	}
}

// Tables is a set of table definitions by name.
type Tables map[string]*Table

// Names lists the tables in sorted order, which puts most parents first.
func (ts Tables) Names() []string { return slices.Sorted(maps.Keys(ts)) }

// Root follows a table's parents to the top.
func (ts Tables) Root(name string) string {
	for range len(ts) {
		t := ts[name]
		if t == nil || t.Parent == "" {
			break
		}
		name = t.Parent
	}
	return name
}

// Family lists a table and all that descend from it, parents before children.
func (ts Tables) Family(name string) []*Table {
	if ts[name] == nil {
		return nil
	}
	children := map[string][]*Table{}
	for _, n := range ts.Names() {
		if t := ts[n]; n != name {
			children[t.Parent] = append(children[t.Parent], t)
		}
	}
	family := []*Table{ts[name]}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].Name]...)
	}
	return family
}

// Lasting returns the names in a family that outlast its being made anew: the
// tables that have a protected column or are marked as kept, and their ancestors.
func (ts Tables) Lasting(root string, kept map[string]bool) map[string]bool {
	lasting := map[string]bool{}
	for _, t := range slices.Backward(ts.Family(root)) {
		if lasting[t.Name] || kept[t.Name] || slices.ContainsFunc(t.Columns, Column.Protected) {
			lasting[t.Name], lasting[t.Parent] = true, true
		}
	}
	return lasting
}
