package normalize

import "silt/internal/schema"

// path is a name under construction, in silt's spelling and in dlt's.
type path struct{ own, ascii string }

func (m *Model) pathOf(key string) path {
	ascii := m.naming
	ascii.ASCII = true
	return path{m.naming.Pieces(key), ascii.Pieces(key)}
}

func (p path) then(next path) path {
	if p.own == "" {
		return next
	}
	return path{p.own + schema.Separator + next.own, p.ascii + schema.Separator + next.ascii}
}

// columnName goes on using the name that dlt gave a key outside ASCII.
func (m *Model) columnName(table string, p path) string {
	name := m.naming.Join(p.own)
	if t := m.writtenByDlt(table); p.own != p.ascii && !t.Has(name) && t.Has(m.naming.Join(p.ascii)) {
		return m.naming.Join(p.ascii)
	}
	return name
}

func (m *Model) tableName(p path) string {
	name := m.naming.Join(p.own)
	if p.own != p.ascii && m.stored[name] == nil && m.writtenByDlt(m.naming.Join(p.ascii)) != nil {
		return m.naming.Join(p.ascii)
	}
	return name
}

func (m *Model) writtenByDlt(table string) *schema.Table {
	if t := m.stored[table]; t != nil && t.Props[madeBySilt] == nil {
		return t
	}
	return nil
}
