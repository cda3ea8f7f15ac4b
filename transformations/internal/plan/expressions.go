package plan

import (
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/transformations/internal/sqltree"
)

// find lists the parts of an expression that match, without looking inside those or inside a subquery.
func find(expression node, matches func(node) bool) (found []node) {
	expression.Walk(func(n node) bool {
		if matches(n) {
			found = append(found, n)
			return false
		}
		return n.Kind() != "SELECT_NODE" && n.Kind() != "SET_OPERATION_NODE"
	})
	return found
}

func (sel *selection) findInResult(matches func(node) bool) (found []node) {
	n := sel.node
	for _, expression := range slices.Concat(n.List("select_list"), n.List("having"), n.List("qualify"), n.List("modifiers")) {
		found = append(found, find(expression, matches)...)
	}
	return found
}

func (sel *selection) isAggregate(n node) bool {
	if n.Text("class") != "FUNCTION" || n["is_operator"] == true {
		return false
	}
	function, arguments := n.Text("function_name"), n.Len("children")
	return sel.Binder.IsAggregate(function, arguments) || isChained(n) && sel.Binder.IsAggregate(function, arguments+1)
}

func isWindow(n node) bool { return n.Text("class") == "WINDOW" }

func (sel *selection) windows() []node { return sel.findInResult(isWindow) }

// groups reports whether the SELECT gives a row for each group.
func (sel *selection) groups() bool {
	n := sel.node
	return n.Len("group_sets") > 0 || n.Child("having") != nil || sel.groupsByAll() || len(sel.findInResult(sel.isAggregate)) > 0
}

// aggregatesInSubquery reports whether a subquery has an aggregate of the SELECT's own rows, as in SELECT (SELECT sum(x)) FROM t.
// DuckDB then refuses a * beside it.
func (sel *selection) aggregatesInSubquery() bool {
	isSubquery := func(n node) bool { return n.Text("class") == "SUBQUERY" }
	if len(sel.findInResult(isSubquery)) == 0 || sel.node.Child("from_table").Kind() == "EMPTY" {
		return false
	}
	all, err := sel.Binder.Parse("SELECT * FROM t")
	if err != nil {
		return true
	}
	probe, err := sel.print(sel.node.With("select_list", sqltree.Items(append(sel.node.List("select_list"), all.List("select_list")...)...)))
	if err == nil {
		_, err = sel.Binder.Describe(probe.With(sel.empty(sel.sources)...))
	}
	return err != nil
}

func (sel *selection) groupsByAll() bool {
	return sel.node.Text("aggregate_handling") == "FORCE_AGGREGATES"
}

// withoutAliases returns a copy of the SELECT in which each use of an item's
// name is replaced by its expression. As in DuckDB, a column of that name comes first.
func (sel *selection) withoutAliases() (node, error) {
	resolved, aliases := sel.node.Clone(), map[string]node{}
	from, err := sel.print(sqltree.Select([]node{sqltree.Column("__silt_name__")}, resolved.Child("from_table"), nil))
	if err != nil {
		return nil, err
	}
	inline := func(expression node) {
		expression.Walk(func(n node) bool {
			if names := n.Names("column_names"); len(names) == 1 && aliases[names[0]] != nil {
				n.Become(aliases[names[0]].Clone().With("alias", n.Text("alias")))
				return false
			}
			return n.Kind() != "SELECT_NODE" && n.Kind() != "LAMBDA"
		})
	}
	for _, item := range resolved.List("select_list") {
		inline(item)
		alias := strings.ToLower(item.Text("alias"))
		if alias == "" {
			continue
		}
		asColumn := Template(strings.Replace(string(from), "__silt_name__", duck.Ident(alias), 1))
		if _, err := sel.Binder.Describe(asColumn.With(sel.empty(sel.sources)...)); err != nil {
			aliases[alias] = item
		}
	}
	for _, clause := range []string{"where_clause", "group_expressions", "having", "qualify", "modifiers"} {
		for _, expression := range resolved.List(clause) {
			inline(expression)
		}
	}
	return resolved, nil
}

// same reports whether two expressions are one, also where only one of them names its column's table.
func (sel *selection) same(a, b node) bool {
	short, long := a.Names("column_names"), b.Names("column_names")
	if len(short) > len(long) {
		short, long = long, short
	}
	if len(short) == 0 {
		return sqltree.Equal(a, b)
	}
	return slices.Equal(short, long) ||
		!sel.mergesColumns && len(long) == 2 && slices.Equal(short, long[1:]) && slices.Contains(sel.aliases, long[0])
}

// isShadowed reports whether an expression names a column that is also the alias of something else.
// Which of the two DuckDB means depends on the clause.
func (sel *selection) isShadowed(expression node) bool {
	return len(find(expression, func(n node) bool {
		names := pathOf(n)
		return len(names) == 1 && slices.ContainsFunc(sel.node.List("select_list"), func(item node) bool {
			return strings.EqualFold(item.Text("alias"), names[0]) && !sel.same(item, n)
		})
	})) > 0
}
