package merge

import (
	"fmt"
	"slices"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// planHistory plans scd2: current versions that did not arrive are retired,
// and arriving ones that are not current are added.
func (m *merger) planHistory() {
	h := m.write.History
	version, incoming := []string{h.RowVersion}, ""
	current := Row + "." + duck.Ident(h.ValidTo) + " IS NULL"
	if h.Active != nil {
		current += " OR " + Row + "." + duck.Ident(h.ValidTo) + " = " + duck.Instant(h.Active)
	}
	if len(m.root.Files) > 0 {
		incoming = m.incoming(m.root)
	}
	if m.root.Stored != nil && (incoming != "" || len(m.write.MergeKey) == 0) {
		m.retire(incoming, current)
	}
	if incoming == "" {
		return
	}
	added := fmt.Sprintf("SELECT %[1]s FROM %[2]s AS i WHERE %[1]s IN (%[3]s)", Order, incoming, m.lastOfEach(incoming, version))
	if m.root.Stored != nil {
		added += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s AS %s WHERE %s)", m.stored(m.root, nil), Row, Match{Columns: version, Where: current}.On("i"))
	}
	from := fmt.Sprintf("%s AS i WHERE i.%s IN (SELECT * FROM %s)", incoming, Order, m.keep("%s", added))
	m.insert(m.root, "SELECT "+selectList(m.root, map[string]string{h.ValidFrom: duck.Instant(&h.Boundary), h.ValidTo: duck.Instant(h.Active)})+" FROM "+from)
	m.insertChildren(from, m.notStored)
}

func (m *merger) retire(incoming, current string) {
	h := m.write.History
	match := Match{Columns: []string{h.RowVersion}, Where: current}
	condition := "(" + current + ")"
	arrived := func(columns []string) string {
		return fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS i WHERE %s)", incoming, equal(columns, Row, "i"))
	}
	if incoming != "" {
		condition += " AND NOT " + arrived(match.Columns)
	}
	if key := m.write.MergeKey; len(key) > 0 {
		condition += " AND " + arrived(key)
		match.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(match.Columns, key))))
	}
	match.Keys = m.keep("SELECT DISTINCT %s, %s AS %s FROM %s AS %s WHERE %s",
		duck.Idents(match.Columns), duck.Instant(&h.Boundary), duck.Ident(h.ValidTo), m.stored(m.root, nil), Row, condition)
	m.update(m.root, match, h.ValidTo)
}

// notStored leaves out the children that a returning version already has.
func (m *merger) notStored(t *load.Table) string {
	if t.Stored == nil {
		return ""
	}
	known := m.keep("SELECT %[1]s FROM %[2]s AS i WHERE EXISTS (SELECT 1 FROM %[3]s AS %[4]s WHERE %[4]s.%[1]s = i.%[1]s)",
		schema.ID, m.incoming(t), m.stored(t, nil), Row)
	return fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %[1]s AS k WHERE k.%[2]s = i.%[2]s)", known, schema.ID)
}
