package plan

import (
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/transformations/internal/sqltree"
)

// keyed makes the operator of a SELECT with a GROUP BY, windows or DISTINCT.
// Its keys are result columns that each of those keeps apart.
func (sel *selection) keyed(resolved node, columns []duck.Described) (Operator, error) {
	keyed := &Keyed{}
	var keys []node
	for _, candidate := range sel.candidates(resolved) {
		index := indexOf(columns, candidate.name)
		if index < 0 || !Storable(columns[index].Type) || !sel.keepsApart(resolved, candidate.expression) {
			continue
		}
		text, err := sel.print(sqltree.Select([]node{candidate.expression.With("alias", "")}, nil, nil))
		if err != nil {
			return nil, err
		}
		keys = append(keys, candidate.expression)
		keyed.Expressions = append(keyed.Expressions, strings.TrimPrefix(string(text), "SELECT "))
		keyed.Columns = append(keyed.Columns, columns[index].Name)
	}
	if len(keys) == 0 {
		return nil, sel.hazard(NoKey)
	}
	var err error
	if keyed.Keys, err = sel.over(resolved, named("k", keys)); err != nil {
		return nil, err
	}
	condition := sqltree.Column(placeholder(len(sel.sources)))
	if where := sel.node.Child("where_clause"); where != nil {
		conjuncts := []node{where}
		if where.Kind() == "CONJUNCTION_AND" {
			conjuncts = where.List("children")
		}
		condition = node{"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "alias": "", "children": sqltree.Items(append(conjuncts, condition)...)}
	}
	keyed.Filtered, err = sel.print(sel.node.With("where_clause", condition))
	return keyed, err
}

// indexOf finds the one column of a name, or gives -1.
func indexOf(columns []duck.Described, name string) int {
	hasName := func(c duck.Described) bool { return strings.EqualFold(c.Name, name) }
	index := slices.IndexFunc(columns, hasName)
	if slices.ContainsFunc(columns[index+1:], hasName) {
		return -1
	}
	return index
}

// candidate is a column of the result that is computed from one source row.
type candidate struct {
	name       string
	expression node
}

func (sel *selection) candidates(resolved node) (found []candidate) {
	combines := func(n node) bool {
		function := strings.ToLower(n.Text("function_name"))
		spreads := slices.Contains([]string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}, function)
		return sel.isAggregate(n) || isWindow(n) || spreads || n.Text("class") == "SUBQUERY" || n.Kind() == "STAR"
	}
	written := sel.node.List("select_list")
	for i, item := range resolved.List("select_list") {
		if name := nameOf(written[i]); name != "" && len(find(item, combines)) == 0 && len(find(item, isColumn)) > 0 {
			found = append(found, candidate{name, item})
		}
		for _, name := range sel.passedByStar(item) {
			found = append(found, candidate{name, sqltree.Column(name)})
		}
	}
	return found
}

// nameOf is the name of an item that has an alias or is a column.
func nameOf(item node) string {
	if names := item.Names("column_names"); item.Text("alias") == "" && len(names) > 0 {
		return names[len(names)-1]
	}
	return item.Text("alias")
}

// passedByStar lists the columns that an item passes on unchanged, if it is a * over one table.
func (sel *selection) passedByStar(item node) (names []string) {
	from := sel.node.Child("from_table")
	oneTable := from.Text("table_name") == placeholder(0) && from.Len("column_name_alias") == 0
	plain := item["columns"] != true && item.Len("replace_list")+item.Len("rename_list")+item.Len("qualified_exclude_list") == 0
	ofTable := item.Text("relation_name") == "" || slices.Contains(sel.aliases, strings.ToLower(item.Text("relation_name")))
	if item.Kind() != "STAR" || !oneTable || !plain || !ofTable {
		return nil
	}
	for _, c := range sel.columns[sel.sources[0].Operator] {
		if !slices.Contains(item.Names("exclude_list"), strings.ToLower(c.Name)) {
			names = append(names, c.Name)
		}
	}
	return names
}

// keepsApart reports whether no row of the result depends on source rows that differ in an expression.
// A GROUP BY or a plain DISTINCT does that for every candidate.
func (sel *selection) keepsApart(resolved, expression node) bool {
	has := func(list []node, aliasesCount bool) bool {
		return slices.ContainsFunc(list, func(other node) bool { return sel.same(expression, other) && (!aliasesCount || !sel.isShadowed(other)) })
	}
	for _, clause := range []string{"select_list", "qualify", "modifiers"} {
		for _, part := range resolved.List(clause) {
			for _, window := range find(part, isWindow) {
				if !has(window.List("partitions"), clause != "select_list") {
					return false
				}
			}
		}
	}
	for _, distinct := range resolved.List("modifiers") {
		if on := distinct.List("distinct_on_targets"); len(on) > 0 && !has(on, true) {
			return false
		}
	}
	return true
}

// extend returns a SELECT over a Keyed as one Keyed, if it passes all keys on.
// Only the rows that it leaves are then stored, as with the top three of each day.
func (sel *selection) extend(rows *Rows) *Keyed {
	if len(sel.sources) != 1 || sel.node.Child("from_table").Text("table_name") != placeholder(0) || sel.node.Child("from_table").Len("column_name_alias") > 0 {
		return nil
	}
	inner, ok := sel.sources[0].Operator.(*Keyed)
	if !ok {
		return nil
	}
	columns, err := sel.Binder.Describe(rows.SQL.With(sel.empty(sel.sources)...))
	if err != nil {
		return nil
	}
	outer := &Keyed{Keys: inner.Keys, Expressions: inner.Expressions, Filtered: inner.Filtered}
	outer.Outer = append(slices.Clone(inner.Outer), rows.SQL)
	candidates := sel.candidates(sel.node)
	for _, key := range inner.Columns {
		passes := func(c candidate) bool {
			return sel.same(c.expression, sqltree.Column(key)) && indexOf(columns, c.name) >= 0
		}
		index := slices.IndexFunc(candidates, passes)
		if index < 0 {
			return nil
		}
		outer.Columns = append(outer.Columns, columns[indexOf(columns, candidates[index].name)].Name)
	}
	return outer
}
