package lineage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/schema"
)

// Flow follows the flows of a query's tables through it. The query is called name in hazards.
func (q *Query) Flow(ctx context.Context, db *duck.DB, name string, tables map[Ref]Flow) Flow {
	return q.FlowWith(name, tables, Aggregates(ctx, db))
}

// Aggregates returns a test of whether a function of DuckDB is an aggregate. Use it from one goroutine.
func Aggregates(ctx context.Context, db *duck.DB) func(function string, arguments int) bool {
	known := map[string]bool{}
	return func(function string, arguments int) bool {
		// The binder knows aggregates, also those inside macros, and allows none in a WHERE.
		call := duck.Ident(function) + "(" + strings.TrimSuffix(strings.Repeat("NULL,", arguments), ",") + ")"
		if _, ok := known[call]; !ok {
			err := db.Run(ctx, "DESCRIBE SELECT 1 WHERE "+call+" IS NULL")
			known[call] = err != nil && strings.Contains(err.Error(), "cannot contain aggregates")
		}
		return known[call]
	}
}

// FlowWith is Flow for another engine, which says what its aggregates are.
func (q *Query) FlowWith(name string, tables map[Ref]Flow, aggregates func(function string, arguments int) bool) Flow {
	f := analysis{name: name, tables: tables, aggregates: aggregates}.query(q.root).With(Flow{Outside: q.Outside})
	f.Totals = totalsOf(q.root)
	return f
}

// analysis is passed by value, so that a WITH clause holds only within its query.
type analysis struct {
	name       string
	tables     map[Ref]Flow
	ctes       map[string]Flow
	aggregates func(function string, arguments int) bool
}

// over records a hazard that a fold does not mend.
func (a analysis) over(f Flow, what string) Flow {
	if f = a.foldable(f, what); f.isNew() {
		f.Unfoldable = cmp.Or(f.Unfoldable, a.name+" has "+what+" over new."+f.New[0])
	}
	return f
}

func (a analysis) foldable(f Flow, what string) Flow {
	if !f.isNew() {
		return f
	}
	return f.Risk(a.name + " has " + what + " over new." + f.New[0])
}

func (a analysis) query(n node) Flow {
	for _, cte := range n.child("cte_map").list("map") {
		ctes := map[string]Flow{}
		maps.Copy(ctes, a.ctes)
		ctes[strings.ToLower(cte.text("key"))] = a.query(cte.child("value").child("query").child("node"))
		a.ctes = ctes
	}
	var f Flow
	switch n.kind() {
	case "SELECT_NODE":
		f = a.selection(n)
	case "SET_OPERATION_NODE":
		f = a.setOperation(n)
	default:
		f = a.over(a.query(n.child("left")).With(a.query(n.child("right"))), "a recursive query")
	}
	for _, m := range n.list("modifiers") {
		switch f = a.expression(m, f); m.kind() {
		case "DISTINCT_MODIFIER":
			f = a.over(f, "a DISTINCT")
		case "LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER":
			f = a.over(f, "a LIMIT")
		}
	}
	return f
}

func (a analysis) selection(n node) Flow {
	f := a.from(n.child("from_table"), n.child("where_clause"))
	if n["group_expressions"] != nil || n["group_sets"] != nil || n["having"] != nil || n.text("aggregate_handling") == "FORCE_AGGREGATES" {
		f = a.foldable(f, "a GROUP BY")
	}
	if n["having"] != nil {
		f = a.over(f, "a HAVING")
	}
	if n["sample"] != nil {
		f = a.over(f, "a SAMPLE")
	}
	for _, child := range n.children("from_table", "cte_map", "modifiers") {
		f = a.expression(child, f)
	}
	return f
}

func (a analysis) setOperation(n node) Flow {
	var f Flow
	constant := false
	for _, side := range slices.Concat(n.list("left"), n.list("right"), n.list("children")) {
		if side["node"] != nil {
			side = side.child("node")
		}
		g := a.query(side)
		f, constant = f.With(g), constant || !g.isNew()
	}
	switch operation, _, _ := strings.Cut(n.text("setop_type"), "_"); {
	case operation != "UNION":
		return a.over(f, "an "+operation)
	case n["setop_all"] != true:
		return a.over(f, "a UNION without ALL")
	case constant:
		return a.over(f, "a UNION ALL that repeats other rows in every run")
	}
	return f
}

// expression adds to f, the flow of the rows that it is computed for, what an expression reads.
func (a analysis) expression(n node, f Flow) Flow {
	switch n.text("class") {
	case "WINDOW":
		f = a.over(f, "a window function")
	case "FUNCTION":
		function := n.text("function_name")
		if f.isNew() && f.Unfoldable == "" && n["is_operator"] != true && a.aggregates(function, len(n.list("children"))) {
			f = a.aggregate(f, strings.ToLower(function), n["distinct"] == true)
		}
	case "SUBQUERY":
		f = f.With(a.over(a.query(n.child("subquery").child("node")), "a subquery"))
	}
	for _, child := range n.children("subquery") {
		f = a.expression(child, f)
	}
	return f
}

func (a analysis) from(n, where node) (f Flow) {
	switch n.kind() {
	case "BASE_TABLE":
		var isCTE bool
		if f, isCTE = a.ctes[n.ref().Name]; !isCTE || n.text("schema_name") != "" {
			f = a.tables[n.ref()]
		}
	case "SUBQUERY":
		f = a.query(n.child("subquery").child("node"))
	case "JOIN":
		f = a.join(n, where)
	case "PIVOT":
		if f = a.from(n.child("source"), nil); n["aggregates"] != nil {
			f = a.over(f, "a PIVOT")
		}
	case "SHOW_REF":
		if n["query"] != nil {
			f = a.over(a.query(n.child("query")), "a SUMMARIZE")
		}
	default:
		f = a.expression(n, f)
	}
	if n["sample"] != nil {
		f = a.over(f, "a SAMPLE")
	}
	return f
}

func (a analysis) join(n, where node) Flow {
	left, right := a.from(n.child("left"), where), a.from(n.child("right"), where)
	f := a.expression(n.child("condition"), left.With(right))
	kind, manner := n.text("join_type"), n.text("ref_type")
	switch {
	case manner == "POSITIONAL" || manner == "ASOF" && right.isNew():
		return a.over(f, "a join by position or nearness")
	case left.isNew() && right.isNew():
		if len(f.Families) > 1 || !linked(n, where) {
			return f.Risk(a.name + " joins new." + left.New[0] + " with new." + right.New[0] + ", whose matching rows may come in different loads")
		}
	case right.isNew() && kind != "INNER" && kind != "RIGHT", left.isNew() && (kind == "RIGHT" || kind == "FULL" || kind == "OUTER"):
		return a.over(f, "a "+kind+" JOIN that keeps or drops other rows by what is new")
	}
	return f
}

// linked reports whether a join matches only rows of one load: it compares
// their load ids, or the ids that tie a child to its parent.
func linked(join, where node) bool {
	ids := []string{schema.ID, schema.ParentID, schema.RootID}
	together := func(a, b string) bool {
		return a == schema.LoadID && b == a || slices.Contains(ids, a) && slices.Contains(ids, b)
	}
	if slices.ContainsFunc(join.names("using_columns"), func(name string) bool { return together(name, name) }) {
		return true
	}
	conditions := conjuncts(join.child("condition"))
	if join.text("join_type") == "INNER" {
		conditions = append(conditions, conjuncts(where)...)
	}
	left, right := aliases(join.child("left")), aliases(join.child("right"))
	within := func(column, side []string) bool {
		return len(column) == 1 || slices.Contains(side, column[len(column)-2])
	}
	return slices.ContainsFunc(conditions, func(c node) bool {
		x, y := c.child("left").names("column_names"), c.child("right").names("column_names")
		return c.kind() == "COMPARE_EQUAL" && len(x) > 0 && len(y) > 0 && together(x[len(x)-1], y[len(y)-1]) &&
			(within(x, left) && within(y, right) || within(x, right) && within(y, left))
	})
}

func conjuncts(n node) (all []node) {
	if n.kind() != "CONJUNCTION_AND" {
		return []node{n}
	}
	for _, child := range n.list("children") {
		all = append(all, conjuncts(child)...)
	}
	return all
}

func aliases(n node) []string {
	if alias := n.text("alias"); alias != "" {
		return []string{strings.ToLower(alias)}
	}
	if n.kind() == "JOIN" {
		return append(aliases(n.child("left")), aliases(n.child("right"))...)
	}
	return []string{n.ref().Name}
}
