package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/transformations/internal/sqltree"
)

// selection is a SELECT whose tables have been replaced by placeholders.
type selection struct {
	*Builder
	scope
	node    node
	sources []Source
	aliases []string // of the tables in its FROM clause
	// mergesColumns says that a join has USING, after which g and b.g may be different columns.
	mergesColumns bool
}

// selection takes n over, and changes it.
func (b *Builder) selection(s scope, n node) (Operator, error) {
	sel := &selection{Builder: b, scope: s, node: n}
	if err := sel.from(n.Child("from_table"), Driver); err != nil {
		return nil, err
	}
	if err := sel.subqueries(n); err != nil {
		return nil, err
	}
	whole, err := b.print(n)
	if err != nil {
		return nil, err
	}
	query := whole.With(b.empty(sel.sources)...)
	columns, err := b.Binder.Describe(query)
	if err != nil {
		return nil, err
	}
	op, err := sel.operator(columns)
	if err != nil {
		return nil, err
	}
	b.columns[op] = columns
	return op, b.findUntyped(s, op, query)
}

func (sel *selection) operator(columns []duck.Described) (Operator, error) {
	n := sel.node
	if sets := n.Len("group_sets"); sets > 1 {
		return nil, sel.hazard(GroupingSets)
	}
	if !sel.groups() && len(sel.windows()) == 0 && n.Len("modifiers") == 0 {
		if sel.aggregatesInSubquery() {
			return nil, sel.hazard(NoKey)
		}
		rows, err := sel.rows(n)
		if err != nil {
			return nil, err
		}
		if keyed := sel.extend(rows); keyed != nil {
			return keyed, nil
		}
		return rows, nil
	}
	resolved, err := sel.withoutAliases()
	if err != nil {
		return nil, err
	}
	if totals := sel.totals(resolved, columns); totals != nil {
		return totals, nil
	}
	return sel.keyed(resolved, columns)
}

// from replaces the tables of a FROM clause, which stands in the given role.
func (sel *selection) from(n node, role Role) error {
	if alias := cmp.Or(n.Text("alias"), n.Text("table_name")); alias != "" {
		sel.aliases = append(sel.aliases, strings.ToLower(alias))
	}
	switch n.Kind() {
	case "BASE_TABLE":
		return sel.replaceTable(n, role, OuterJoin)
	case "SUBQUERY":
		op, err := sel.query(sel.scope, n.Child("subquery").Child("node"))
		if err == nil {
			sel.replace(n, n.Text("alias"), op, role, OuterJoin)
		}
		return err
	case "JOIN":
		sel.mergesColumns = sel.mergesColumns || n.Len("using_columns") > 0 || n.Text("ref_type") == "NATURAL"
		left, right := roles(n, role)
		return cmp.Or(sel.from(n.Child("left"), left), sel.from(n.Child("right"), right))
	case "EMPTY", "EXPRESSION_LIST", "TABLE_FUNCTION":
		return nil
	}
	return sel.hazard(Pivot)
}

// roles returns those of the two sides of a join.
func roles(join node, role Role) (left, right Role) {
	kind, manner := join.Text("join_type"), join.Text("ref_type")
	switch {
	case role != Driver || manner == "POSITIONAL":
		return Whole, Whole
	case kind == "RIGHT" && manner != "ASOF":
		return Whole, Driver
	case !slices.Contains([]string{"INNER", "LEFT", "SEMI", "ANTI"}, kind):
		return Whole, Whole
	case manner == "ASOF":
		return Driver, Whole
	case kind == "INNER":
		return Driver, Driver
	}
	return Driver, Lookup
}

func (sel *selection) replaceTable(n node, role Role, hazard Kind) (err error) {
	name, schemaName := n.Text("table_name"), n.Text("schema_name")
	op := sel.ctes[strings.ToLower(name)]
	if op == nil || schemaName != "" {
		if schemaName == "" && strings.ContainsAny(name, "./") {
			return nil // a file, which the caller watches
		}
		if op, err = sel.table(sel.scope, lineage.RefOf(cmp.Or(schemaName, "main")+"."+name)); err != nil {
			return err
		}
	}
	sel.replace(n, cmp.Or(n.Text("alias"), name), op, role, hazard)
	return nil
}

func (sel *selection) replace(n node, alias string, op Operator, role Role, hazard Kind) {
	n.Become(sqltree.Table(placeholder(len(sel.sources)), alias, n["column_name_alias"]))
	sel.sources = append(sel.sources, Source{Operator: op, Role: role, Hazard: Hazard{sel.step, hazard}})
}

// subqueries replaces the tables that expressions read.
func (sel *selection) subqueries(root node) (err error) {
	root.Walk(func(n node) bool {
		switch {
		case err != nil:
		case n.Child("cte_map").Len("map") > 0: // its names could hide others
			err = sel.hazard(Unreadable)
		case n.Kind() == "BASE_TABLE" && !strings.HasPrefix(n.Text("table_name"), "__silt_source_"):
			err = sel.replaceTable(n, Whole, InSubquery)
		}
		return err == nil
	})
	return err
}

// rows makes the operator of a SELECT that has the selection's FROM clause, and combines no rows.
func (sel *selection) rows(query node) (rows *Rows, err error) {
	rows = &Rows{Step: sel.step, Sources: slices.Clone(sel.sources)}
	if rows.SQL, err = sel.print(query); err != nil {
		return nil, err
	}
	for i, source := range rows.Sources {
		if source.Role != Lookup {
			continue
		}
		if rows.Sources[i].Narrowed, err = sel.print(narrow(query, i, len(rows.Sources))); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// narrow puts a semi join with another source before the join with a lookup, on the same condition.
func narrow(query node, lookup, other int) node {
	query = query.Clone()
	query.Child("from_table").Walk(func(join node) bool {
		if join.Kind() != "JOIN" || join.Child("right").Text("table_name") != placeholder(lookup) {
			return true
		}
		semi := join.Clone().With("join_type", "SEMI")
		semi.Child("right")["table_name"] = placeholder(other)
		join["left"] = semi
		return false
	})
	return query
}

// over makes the operator for some expressions over the rows that pass the selection's WHERE clause.
func (sel *selection) over(resolved node, items []node) (*Rows, error) {
	rows, err := sel.rows(sqltree.Select(items, resolved.Child("from_table"), resolved.Child("where_clause")))
	if err != nil {
		return nil, err
	}
	return rows, sel.describe(rows, rows.SQL.With(sel.empty(sel.sources)...))
}

// named gives expressions names such as k0 and k1.
func named(prefix string, expressions []node) (items []node) {
	for i, expression := range expressions {
		items = append(items, expression.With("alias", fmt.Sprint(prefix, i)))
	}
	return items
}
