package merge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// Apply merges the incoming rows of a planned family into its stored rows.
func Apply(ctx context.Context, target Target, family *load.Family) error {
	if family.Fresh { // nothing stored will stay
		tables := make([]*load.Table, 0, len(family.Tables))
		for _, t := range family.Tables {
			if t.Def != nil {
				tables = append(tables, &load.Table{Def: t.Def, Files: t.Files})
			}
		}
		family = &load.Family{Write: family.Write, Tables: tables}
	}
	m := &merger{ctx: ctx, target: target, write: family.Write, root: family.Root(), children: family.Tables[1:]}
	switch m.write.Disposition {
	case load.SCD2:
		m.planHistory()
	case load.Delete:
		m.planDelete()
	default:
		m.planByKey()
	}
	for _, change := range slices.Concat(m.removals, m.inserts) {
		if m.err == nil {
			m.err = change()
		}
	}
	if m.err != nil {
		return fmt.Errorf("merge into %s: %w", m.root.Def.Name, m.err)
	}
	return nil
}

// merger plans a merge in temporary tables, and only then makes its changes.
// After an error its methods do nothing, so a plan reads as a list of steps.
type merger struct {
	ctx      context.Context
	target   Target
	write    load.Write
	root     *load.Table
	children []*load.Table

	removals, inserts []func() error
	err               error
}

var temporaries atomic.Int64

// keep stores a query's result in a temporary table.
func (m *merger) keep(format string, args ...any) string {
	name := duck.Ident("_silt_merge" + strconv.FormatInt(temporaries.Add(1), 10))
	if m.err == nil {
		m.err = m.target.Exec(m.ctx, "CREATE TEMPORARY TABLE "+name+" AS "+fmt.Sprintf(format, args...))
	}
	return name
}

func (m *merger) any(format string, args ...any) bool {
	var count int64
	if m.err == nil {
		count, m.err = m.target.Count(m.ctx, "SELECT count(*) FROM ("+fmt.Sprintf(format, args...)+" LIMIT 1) AS found")
	}
	return count > 0
}

func (m *merger) incoming(t *load.Table) (relation string) {
	if m.write.Marked {
		t = &load.Table{Def: t.Def.Clone(), Files: t.Files, Stored: t.Stored}
		t.Def.Set(schema.Column{Name: load.Mark, Type: schema.Bigint})
	}
	if m.err == nil {
		relation, m.err = m.target.Incoming(m.ctx, t)
	}
	return relation
}

func (m *merger) stored(t *load.Table, near *Match) (relation string) {
	if m.err == nil {
		relation, m.err = m.target.Stored(m.ctx, t, near)
	}
	return relation
}

// matching returns a SELECT of some columns of the stored rows that meet a match.
func (m *merger) matching(t *load.Table, columns string, match Match) string {
	return fmt.Sprintf("SELECT %s FROM %s AS %s WHERE EXISTS (SELECT 1 FROM %s AS k WHERE %s)",
		columns, m.stored(t, &match), Row, match.Keys, match.On("k"))
}

func (m *merger) delete(t *load.Table, match Match) {
	m.removals = append(m.removals, func() error { return m.target.Delete(m.ctx, t, match) })
}

func (m *merger) update(t *load.Table, match Match, column string) {
	m.removals = append(m.removals, func() error { return m.target.Update(m.ctx, t, match, column) })
}

func (m *merger) insert(t *load.Table, query string) {
	m.inserts = append(m.inserts, func() error { return m.target.Insert(m.ctx, t, query) })
}

// On is the condition that the stored row meets the match, given the alias of its Keys.
func (m Match) On(keys string) string {
	if m.Where == "" {
		return equal(m.Columns, Row, keys)
	}
	return equal(m.Columns, Row, keys) + " AND (" + m.Where + ")"
}

func equal(columns []string, left, right string) (condition string) {
	for i, name := range columns {
		if i > 0 {
			condition += " AND "
		}
		condition += left + "." + duck.Ident(name) + " = " + right + "." + duck.Ident(name)
	}
	return condition
}

// selectList spells a table's columns from alias i, or as instead gives them.
func selectList(t *load.Table, instead map[string]string) string {
	return duck.List(t.Def.Names(), func(name string) string {
		if value, ok := instead[name]; ok {
			return value + " AS " + duck.Ident(name)
		}
		return "i." + duck.Ident(name)
	})
}

// lastOfEach returns a SELECT of the Order of the row that wins for each key.
func (m *merger) lastOfEach(incoming string, key []string) string {
	if !m.root.Def.Has(m.write.DedupSort) {
		return fmt.Sprintf("SELECT max(%s) FROM %s AS i GROUP BY %s", Order, incoming, duck.Idents(key))
	}

	return fmt.Sprintf(`SELECT %[1]s FROM (SELECT %[1]s, row_number() OVER (PARTITION BY %[2]s ORDER BY %[3]s %[4]s NULLS LAST, %[1]s DESC) AS place
		FROM %[5]s AS i) AS ranked WHERE place = 1`, Order, duck.Idents(key), duck.Ident(m.write.DedupSort), m.write.DedupOrder(), incoming)
}

// insertChildren adds the children of the root rows that `from` selects, as
// alias i. unless, if not nil, gives a further condition for a table's rows.
func (m *merger) insertChildren(from string, unless func(*load.Table) string) {
	mark := func(string) string { return "0" }
	if m.write.Marked {
		mark = func(alias string) string { return "coalesce(" + alias + "." + load.Mark + ", 0)" }
	}
	selected, kept := map[string]string{m.root.Def.Name: from}, map[string]string{}
	for _, t := range m.children {
		parent := t.Def.Parent
		if len(t.Files) == 0 || selected[parent] == "" {
			continue
		}
		if kept[parent] == "" {
			kept[parent] = m.keep("SELECT i.%s AS id, %s AS mark FROM %s", schema.ID, mark("i"), selected[parent])
		}
		from := fmt.Sprintf("%s AS i WHERE EXISTS (SELECT 1 FROM %s AS p WHERE p.id = i.%s AND p.mark = %s)",
			m.incoming(t), kept[parent], schema.ParentID, mark("i"))
		selected[t.Def.Name] = from
		if unless != nil {
			from += unless(t)
		}
		m.insert(t, "SELECT "+selectList(t, nil)+" FROM "+from)
	}
}
