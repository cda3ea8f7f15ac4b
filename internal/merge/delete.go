package merge

import (
	"fmt"
	"slices"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// planDelete removes the root rows whose key arrives, with their
// descendants. It follows parent ids, since appended children have no root id.
func (m *merger) planDelete() {
	if len(m.root.Files) == 0 {
		return
	}
	key := m.write.PrimaryKey
	keys := m.incoming(m.root) + " AS i"
	if m.write.Marked {
		m.insert(m.root, "SELECT "+selectList(m.root, nil)+" FROM "+keys+" WHERE "+load.Mark+" IS NULL")
		keys += " WHERE " + load.Mark + " IS NOT NULL"
	}
	match := Match{Columns: key, Keys: m.keep("SELECT DISTINCT %s FROM %s", duck.Idents(key), keys)}
	m.delete(m.root, match)
	if len(m.children) == 0 {
		return
	}
	asParent := "DISTINCT " + schema.ID + " AS " + schema.ParentID
	// Under scd2, the versions of a row that are alike share an id and its children.
	// Those stay for as long as one such version does.
	matched := Match{Columns: []string{schema.ID}, Keys: m.keep("%s", m.matching(m.root, "DISTINCT "+schema.ID, match))}
	staying := m.matching(m.root, schema.ID, matched) + fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s AS k WHERE %s)", match.Keys, match.On("k"))
	gone := map[string]string{
		m.root.Def.Name: m.keep("SELECT %s FROM (SELECT * FROM %s EXCEPT %s) AS ids", asParent, matched.Keys, staying),
	}
	for _, t := range m.children {
		orphans := Match{Columns: []string{schema.ParentID}, Keys: gone[t.Def.Parent]}
		gone[t.Def.Name] = m.keep("%s", m.matching(t, asParent, orphans))
		m.delete(t, orphans)
	}
	slices.Reverse(m.removals) // children before their parents, whose foreign keys might cascade
}
