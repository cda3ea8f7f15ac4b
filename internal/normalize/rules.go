package normalize

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
)

// Rules are one resource's hints, in stored names.
type Rules struct {
	Resource string
	Table    string
	Write    load.Write
	Fresh    bool // the stored tables are being made anew

	path       path
	nesting    int
	contract   manifest.Contract
	quarantine bool
	rootIDs    bool
	props      map[string]any
	// hinted has, for a table, the columns that hints name. Some have no Type.
	hinted schema.Tables
}

// TableOf is the root table of a resource.
func (m *Model) TableOf(resource string, hints manifest.Hints) string {
	return m.tableName(m.pathOf(cmp.Or(hints.TableName, resource)))
}

// Rules reads a resource's hints.
func (m *Model) Rules(resource string, hints manifest.Hints) (*Rules, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	c := hints.SchemaContract
	r := &Rules{
		Resource: resource, Table: m.TableOf(resource, hints), path: m.pathOf(cmp.Or(hints.TableName, resource)),
		nesting: *cmp.Or(hints.MaxTableNesting, new(math.MaxInt)), quarantine: hints.OnBadRow == "quarantine", hinted: schema.Tables{},
		contract: manifest.Contract{Tables: cmp.Or(c.Tables, c.All), Columns: cmp.Or(c.Columns, c.All), DataType: cmp.Or(c.DataType, c.All)},
		props:    map[string]any{"resource": resource},
	}
	if t := m.tables[r.Table]; t != nil && t.Parent != "" || schema.IsBookkeeping(r.Table) {
		return nil, fault.WithHint(fmt.Errorf("the name %s belongs to a table that silt fills", r.Table), "Give the resource another table_name.")
	}
	r.Fresh = m.tables[r.Table] == nil
	if hints.Description != "" {
		r.props["description"] = hints.Description
	}
	if hints.References != nil {
		r.props["references"] = hints.References
	}
	var err error
	r.Write, err = load.WriteOf(hints, func(key string) string { return m.hintedName(r.Table, key) }, m.loadID)
	if err != nil {
		return nil, err
	}
	r.rootIDs = r.Write.Disposition == load.DeleteInsert || r.Write.Disposition == load.Upsert ||
		slices.ContainsFunc(m.tables.Family(r.Table), func(t *schema.Table) bool { return t.Has(schema.RootID) })

	if err := m.readColumns(r, r.Table, hints.Columns); err != nil {
		return nil, err
	}
	root := r.hinted[r.Table]
	for _, name := range slices.Concat(r.Write.PrimaryKey, r.Write.MergeKey, r.versionColumn()) {
		c, _ := root.Column(name)
		c.Name, c.NotNull = name, true
		root.Set(c)
	}
	for _, nested := range hints.NestedHints {
		p := r.path
		for key := range strings.SplitSeq(nested.Path, ".") {
			p = p.then(m.pathOf(key))
		}
		if err := m.readColumns(r, m.tableName(p), nested.Columns); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Rules) versionColumn() []string {
	if h := r.Write.History; h != nil && h.RowVersion != schema.ID {
		return []string{h.RowVersion}
	}
	return nil
}

// hintedName is the column that a hint means, which a key may have had to move from.
func (m *Model) hintedName(table, key string) string {
	if t := m.tables[table]; t != nil && t.Renames[place("", key)] != "" {
		return t.Renames[place("", key)]
	}
	return m.columnName(table, m.pathOf(key))
}

func (m *Model) readColumns(r *Rules, table string, hints []*manifest.Column) error {
	r.hinted[table] = schema.NewTable(table, "")
	for _, hint := range hints {
		c, err := Column(hint)
		if err != nil {
			return fmt.Errorf("column %s: %w", hint.Name, err)
		}
		c.Name = m.hintedName(table, hint.Name)
		if _, own := schema.Own(c.Name); own {
			continue
		}
		stored, ok := m.tables[table].Column(c.Name)
		// A hint that leaves out a detail agrees with whatever is stored.
		vague := stored.Type == c.Type && hint.Precision == 0 && hint.Timezone == nil
		if ok && c.Type != "" && !stored.SameType(c) && !vague {
			return fault.WithHint(fmt.Errorf("column %s.%s is stored as %s, and its hint says %s", table, c.Name, stored.TypeName(), c.TypeName()),
				"Remove the hint, or load the table anew with --full-refresh.")
		}
		r.hinted[table].Set(c)
	}
	return nil
}

// Column reads the hints of one column. Its Type is empty if they give none.
func Column(hint *manifest.Column) (schema.Column, error) {
	c := schema.Column{Name: hint.Name, Type: schema.Type(hint.DataType), Precision: hint.Precision, NotNull: hint.Nullable != nil && !*hint.Nullable}
	c.Naive = hint.Timezone != nil && !*hint.Timezone
	if c.Type == schema.Decimal {
		c.Scale = *cmp.Or(hint.Scale, new(0))
		if c.Precision == 0 {
			c.Precision, c.Scale = schema.MaxDigits, *cmp.Or(hint.Scale, new(schema.DefaultScale))
		}
		if c.Precision < 0 || c.Precision > schema.MaxDigits || c.Scale < 0 || c.Scale > c.Precision {
			return c, fmt.Errorf("a decimal has up to %d digits, and a scale within them", schema.MaxDigits)
		}
	}
	for key, on := range map[string]bool{"partition": hint.Partition, "unique": hint.Unique, "sort": hint.Sort, "cluster": hint.Cluster} {
		if on {
			c = c.With(key, true)
		}
	}
	if hint.Description != "" {
		c = c.With("description", hint.Description)
	}
	return c, nil
}

// Describe lays the rules over the definitions of their family, the root
// first. What an earlier run's hints said is no longer in force.
func (r *Rules) Describe(family []*schema.Table) {
	for _, t := range family {
		if t.Parent != "" && r.rootIDs && r.Write.Disposition.Merges() && r.Write.Disposition != load.SCD2 && !t.Has(schema.RootID) {
			rootID, _ := schema.Own(schema.RootID)
			t.Set(rootID)
		}
		for _, c := range t.Columns {
			if _, own := schema.Own(c.Name); own {
				// Rows that are appended later may have no root id to give.
				c.NotNull = c.Name != schema.RootID || r.rootIDs
				t.Set(c)
				continue
			}
			hint, _ := r.hinted[t.Name].Column(c.Name)
			c.NotNull = hint.NotNull
			for _, key := range []string{"unique", "sort", "cluster", "description", "partition"} {
				if hint.Hints[key] != nil || c.Hints[key] != nil && key != "partition" {
					c = c.With(key, hint.Hints[key])
				}
			}
			t.Set(c)
		}
	}
	maps.Copy(family[0].Props, r.props)
	r.Write.Describe(family[0])
}
