package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"silt/internal/duck"
	"silt/transformations/internal/sqltree"
)

// totals returns nil unless the SELECT only groups, and all its aggregates can be subtracted from without rounding.
func (sel *selection) totals(resolved node, columns []duck.Described) *Totals {
	items := resolved.List("select_list")
	if len(sel.windows()) > 0 || resolved.Len("modifiers") > 0 || len(items) != len(columns) {
		return nil
	}
	r := &rewriter{selection: sel, keys: sel.groupKeys(resolved), ok: true}
	for _, item := range items {
		if alias := strings.ToLower(item.Text("alias")); alias != "" && len(find(item, sel.isAggregate)) > 0 {
			r.ambiguous = append(r.ambiguous, alias)
		}
	}
	result := make([]node, len(items))
	for i, item := range items {
		result[i] = r.rewrite(item).With("alias", columns[i].Name)
	}
	for _, item := range items { // HAVING may mean any alias by its name
		if alias := strings.ToLower(item.Text("alias")); alias != "" && sel.isShadowed(sqltree.Column(alias)) {
			r.ambiguous = append(r.ambiguous, alias)
		}
	}
	having := r.rewrite(resolved.Child("having"))
	if !r.ok || len(r.keys)+len(r.aggregates) == 0 { // GROUP BY ALL over constants alone groups nothing
		return nil
	}
	totals := &Totals{Keys: len(r.keys), Parts: []Part{{"count", "*"}}}
	var err error
	if totals.Values, err = sel.over(resolved, r.values()); err != nil || !allStorable(sel.columns[totals.Values][:totals.Keys]) {
		return nil
	}
	finished := r.finish(totals)
	groups := sqltree.Table(placeholder(0), "", []any{})
	outer, err := sel.print(sqltree.Select(result, groups, having))
	if err != nil || !r.ok {
		return nil
	}
	totals.Result = Template(outer.With("SELECT " + strings.Join(finished, ", ") + " FROM " + placeholder(0)))
	// The types are the proof that the rewritten query is the step's.
	got, err := sel.Binder.Describe(totals.Result.With(totals.Groups(duck.NoRows(sel.columns[totals.Values]))))
	if err != nil || !slices.Equal(got, columns) {
		return nil
	}
	return totals
}

// groupKeys lists the expressions that a SELECT groups by.
func (sel *selection) groupKeys(resolved node) (keys []node) {
	items := resolved.List("select_list")
	if sel.groupsByAll() {
		return slices.DeleteFunc(items, func(item node) bool { return len(find(item, sel.isAggregate)) > 0 || len(find(item, isColumn)) == 0 })
	}
	for i, key := range resolved.List("group_expressions") {
		written := sel.node.List("group_expressions")[i].Child("value") // the alias of a number is no place
		place, err := strconv.Atoi(fmt.Sprint(written["value"]))
		if written.Child("type").Text("id") == "INTEGER" && err == nil && place >= 1 && place <= len(items) {
			key = items[place-1]
		}
		keys = append(keys, key)
	}
	return keys
}

func isColumn(n node) bool {
	return slices.Contains([]string{"COLUMN_REF", "STAR", "POSITIONAL_REFERENCE"}, n.Kind()) || isChained(n)
}

// rewriter turns expressions over source rows into ones over groups.
type rewriter struct {
	*selection
	keys, aggregates []node
	ambiguous        []string // the names of aggregated items, which may also be those of columns
	ok               bool
}

// rewrite replaces keys and aggregates by the columns __silt_k0… and __silt_a0….
func (r *rewriter) rewrite(expression node) node {
	expression = expression.Clone()
	expression.Walk(func(n node) bool {
		if names := n.Names("column_names"); len(names) == 1 && slices.Contains(r.ambiguous, names[0]) || n.Kind() == "STAR" {
			r.ok = false
		}
		if key := slices.IndexFunc(r.keys, func(key node) bool { return n.Text("class") != "" && r.same(n, key) }); key >= 0 {
			n.Become(sqltree.Column(fmt.Sprint("__silt_k", key)).With("alias", n.Text("alias")))
			return false
		}
		if r.isAggregate(n) {
			r.aggregates = append(r.aggregates, n.Clone())
			n.Become(sqltree.Column(fmt.Sprint("__silt_a", len(r.aggregates)-1)).With("alias", n.Text("alias")))
			return false
		}
		if isColumn(n) || n.Text("class") == "SUBQUERY" || n.Kind() == "LAMBDA" {
			r.ok = false
		}
		return true
	})
	return expression
}

// values lists the keys, and for each aggregate its argument, which is NULL where its FILTER leaves a row out.
func (r *rewriter) values() []node {
	one, _ := r.Binder.Parse("SELECT 1, CASE WHEN 1 THEN 1 END")
	constant, conditional := one.List("select_list")[0], one.List("select_list")[1]
	var arguments []node
	for _, call := range r.aggregates {
		argument := append(call.List("children"), constant)[0]
		if filter := call.Child("filter"); filter != nil {
			argument = conditional.With("case_checks", sqltree.Items(node{"when_expr": filter, "then_expr": argument}))
		}
		arguments = append(arguments, argument)
	}
	// The constant is there for a query with no keys and no arguments.
	return slices.Concat(named("k", r.keys), named("v", arguments), named("unused", []node{constant}))
}

// finish chooses the parts to store. It returns the keys and aggregates as they follow from those.
func (r *rewriter) finish(totals *Totals) (columns []string) {
	for _, key := range Numbered("k", totals.Keys) {
		columns = append(columns, key+" AS __silt_"+key)
	}
	for i, call := range r.aggregates {
		argument := r.columns[totals.Values][totals.Keys+i]
		part := func(function string) string {
			totals.Parts = append(totals.Parts, Part{function, argument.Name})
			return fmt.Sprint("p", len(totals.Parts)-1)
		}
		plain := call["distinct"] != true && call.Len("children") <= 1 && call.Child("order_bys").Len("orders") == 0 && !isChained(call)
		var value string
		switch function := strings.ToLower(call.Text("function_name")); {
		case !plain:
		case function == "count_star" && call.Child("filter") == nil:
			value = "p0"
		case function == "count" || function == "count_star":
			value = part("count")
		case (function == "min" || function == "max") && Storable(argument.Type):
			value = part(function)
		case !isExactNumber(argument.Type): // a sum of floats would drift
		case function == "sum":
			value = fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", part("count"), part("sum"))
		case function == "avg" || function == "mean":
			value = average(part("sum"), part("count"), argument.Type)
		}
		r.ok = r.ok && value != ""
		columns = append(columns, fmt.Sprint(value, " AS __silt_a", i))
	}
	return append(columns, "p0 AS __silt_rows")
}

// average divides whole numbers, as DuckDB does, so that it rounds only once.
func average(sum, count, argumentType string) string {
	var precision, scale int
	_, _ = fmt.Sscanf(argumentType, "DECIMAL(%d,%d)", &precision, &scale)
	if scale > 0 { // multiplying the decimal to take its point out could overflow
		sum = "replace(" + sum + "::VARCHAR, '.', '')::HUGEINT"
	}
	return fmt.Sprintf("%s::DOUBLE / (nullif(%s, 0) * '1e%d'::DOUBLE)", sum, count, scale)
}
