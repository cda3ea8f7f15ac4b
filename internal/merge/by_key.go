package merge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// planByKey plans delete-insert and upsert: a stored row goes, with its
// children, if its primary key or its merge key arrives.
func (m *merger) planByKey() {
	roots := m.backfillRootIDs()
	if len(m.root.Files) == 0 {
		return
	}
	incoming := m.incoming(m.root)
	var matches []Match
	for _, key := range [][]string{m.write.PrimaryKey, m.write.MergeKey} {
		if len(key) > 0 && m.root.Stored != nil {
			matches = append(matches, Match{Columns: key, Keys: m.keep("SELECT DISTINCT %s FROM %s AS i", duck.Idents(key), incoming)})
		}
	}
	m.deleteChildren(matches, roots)
	for _, match := range matches {
		m.delete(m.root, match)
	}

	var conditions []string
	if key := m.write.PrimaryKey; len(key) > 0 && m.any("SELECT 1 FROM %s AS i GROUP BY %s HAVING count(*) > 1", incoming, duck.Idents(key)) {
		conditions = append(conditions, fmt.Sprintf("i.%s IN (SELECT * FROM %s)", Order, m.keep("%s", m.lastOfEach(incoming, key))))
	}
	if c, ok := m.root.Def.Column(m.write.HardDelete); ok && c.Type == schema.Bool {
		conditions = append(conditions, "i."+duck.Ident(c.Name)+" IS NOT TRUE")
	} else if ok {
		conditions = append(conditions, "i."+duck.Ident(c.Name)+" IS NULL")
	}
	where := " WHERE " + strings.Join(append(conditions, "true"), " AND ")
	switch {
	case len(m.write.Fold) > 0:
		m.fold(incoming, where, matches)
	case len(conditions) > 0 || m.write.Marked:
		m.insert(m.root, "SELECT "+selectList(m.root, nil)+" FROM "+incoming+" AS i"+where)
		m.insertChildren(incoming+" AS i"+where, nil)
	default:
		for _, t := range append([]*load.Table{m.root}, m.children...) {
			if len(t.Files) > 0 {
				m.insert(t, "")
			}
		}
	}
}

// backfillRootIDs gives _dlt_root_id to child tables that were stored without
// it. It returns, for each such table, a table of its rows' ids and root ids.
func (m *merger) backfillRootIDs() map[string]string {
	roots, tables := map[string]string{}, map[string]*load.Table{}
	for _, t := range m.children {
		tables[t.Def.Name] = t
		if t.Stored == nil || t.Stored.Has(schema.RootID) {
			continue
		}
		root, from := "c."+schema.ParentID, m.stored(t, nil)+" AS c"
		if parent := tables[t.Def.Parent]; parent != nil {
			above, ok := roots[parent.Def.Name]
			if !ok {
				above = m.stored(parent, nil)
			}
			root, from = "p."+schema.RootID, fmt.Sprintf("%s JOIN %s AS p ON p.%s = c.%s", from, above, schema.ID, schema.ParentID)
		}
		roots[t.Def.Name] = m.keep("SELECT c.%[1]s, min(%[2]s) AS %[3]s FROM %[4]s GROUP BY c.%[1]s", schema.ID, root, schema.RootID, from)
		if t.Def.Has(schema.RootID) {
			m.update(t, Match{Columns: []string{schema.ID}, Keys: roots[t.Def.Name]}, schema.RootID)
		}
	}
	return roots
}

func (m *merger) deleteChildren(matches []Match, roots map[string]string) {
	if len(matches) == 0 || !slices.ContainsFunc(m.children, func(t *load.Table) bool { return t.Stored != nil }) {
		return
	}
	var parts []string
	for _, match := range matches {
		parts = append(parts, m.matching(m.root, "DISTINCT "+schema.ID+" AS "+schema.RootID, match))
	}
	gone := m.keep("%s", strings.Join(parts, " UNION "))
	if !m.any("SELECT 1 FROM %s", gone) {
		return
	}
	for _, t := range slices.Backward(m.children) { // children before their parents, whose foreign keys might cascade
		if ids, ok := roots[t.Def.Name]; ok {
			m.delete(t, Match{Columns: []string{schema.ID}, Keys: m.keep("SELECT %s FROM %s WHERE %s IN (SELECT * FROM %s)", schema.ID, ids, schema.RootID, gone)})
		} else if t.Stored != nil {
			m.delete(t, Match{Columns: []string{schema.RootID}, Keys: gone})
		}
	}
}

// fold inserts, for each primary key, the winning row with its folded columns
// combined over the incoming rows and the stored one.
func (m *merger) fold(incoming, where string, matches []Match) {
	key, folded := m.write.PrimaryKey, slices.Sorted(maps.Keys(m.write.Fold))
	columns := duck.Idents(slices.Concat(key, folded))
	parts := "SELECT " + columns + " FROM " + incoming + " AS i"
	if len(matches) > 0 {
		parts += " UNION ALL " + m.matching(m.root, columns, matches[0])
	}
	instead := map[string]string{}
	totals := duck.List(folded, func(name string) string {
		instead[name] = "total." + duck.Ident(name)
		if function := m.write.Fold[name]; function != "sum" && function != "min" && function != "max" && m.err == nil {
			m.err = fmt.Errorf("column %s: fold is sum, min or max, not %q", name, function)
		}
		return m.write.Fold[name] + "(" + duck.Ident(name) + ") AS " + duck.Ident(name)
	})
	total := m.keep("SELECT %[1]s, %[2]s FROM (%[3]s) AS parts GROUP BY %[1]s", duck.Idents(key), totals, parts)
	m.insert(m.root, fmt.Sprintf("SELECT %s FROM %s AS i JOIN %s AS total ON %s%s", selectList(m.root, instead), incoming, total, equal(key, "i", "total"), where))
}
