package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/transformations/internal/sqltree"
)

type node = sqltree.Node

// Binder answers questions about SQL. It runs none on rows.
type Binder interface {
	Parse(query string) (sqltree.Node, error)
	Print(query sqltree.Node) (string, error)
	Describe(query string) ([]duck.Described, error)
	IsAggregate(function string, arguments int) bool
}

// Step is what the planner needs of a step. SQL is empty for one of another kind.
type Step struct{ File, SQL string }

// Builder reads steps into operators. Steps that several others read become one operator.
type Builder struct {
	Binder Binder
	Steps  map[string]Step
	// Input returns the columns of a table under input.*.
	Input func(name string) ([]duck.Described, error)

	built   map[lineage.Ref]Operator
	columns map[Operator][]duck.Described
	// mentioned holds every name that a query has used for a column, and "*" if one takes columns without naming them.
	mentioned map[string]bool
	untyped   map[Operator]untyped
}

// Build returns the operator of a step, or the Hazard for which it has none.
func (b *Builder) Build(step string) (Operator, error) {
	if b.built == nil {
		b.built, b.columns = map[lineage.Ref]Operator{}, map[Operator][]duck.Described{}
		b.mentioned, b.untyped = map[string]bool{}, map[Operator]untyped{}
	}
	return b.table(scope{}, lineage.Ref{Name: step})
}

// Columns describes the rows of an operator that Build has made.
func (b *Builder) Columns(op Operator) []duck.Described { return b.columns[op] }

// MayRead reports whether any step that has been built could read a column of that name.
func (b *Builder) MayRead(column string) bool {
	return b.mentioned["*"] || b.mentioned[strings.ToLower(column)]
}

// scope is where in the steps a query stands.
type scope struct {
	step string
	ctes map[string]Operator
}

func (s scope) hazard(kind Kind) error { return Hazard{s.step, kind} }

func (b *Builder) table(s scope, ref lineage.Ref) (op Operator, err error) {
	if op = b.built[ref]; op != nil {
		return op, nil
	}
	step, isStep := b.Steps[ref.Name]
	switch {
	case ref.Schema == lineage.Input:
		op = &Input{ref.Name}
		b.columns[op], err = b.Input(ref.Name)
	case ref.Schema != "" || !isStep:
		err = s.hazard(ReadsLoads)
	case step.SQL == "":
		err = Hazard{step.File, NotSQL}
	default:
		op, err = b.readStep(step)
	}
	if err != nil {
		return nil, err
	}
	b.built[ref] = op
	return op, nil
}

func (b *Builder) readStep(step Step) (Operator, error) {
	s := scope{step: step.File}
	tree, err := b.Binder.Parse(step.SQL)
	if err != nil {
		return nil, s.hazard(Unreadable)
	}
	if kind := b.survey(tree); kind != "" {
		return nil, s.hazard(kind)
	}
	// DuckDB would print 1e3 as 1000.0, which is a decimal.
	tree.Walk(func(n node) bool {
		if value := n.Child("value"); n.Kind() == "VALUE_CONSTANT" && value.Child("type").Text("id") == "DOUBLE" {
			if cast, err := b.Binder.Parse(fmt.Sprintf("SELECT '%v'::DOUBLE", value["value"])); err == nil {
				n.Become(cast.List("select_list")[0].With("alias", n.Text("alias")))
			}
		}
		return true
	})
	op, err := b.query(s, tree)
	if _, isHazard := errors.AsType[Hazard](err); err != nil && !isHazard {
		return nil, s.hazard(Unreadable) // if the step itself is at fault, running it will say so
	}
	return op, err
}

func (b *Builder) query(s scope, n node) (op Operator, err error) {
	for _, cte := range n.Child("cte_map").List("map") {
		if s, err = b.with(s, cte); err != nil {
			return nil, err
		}
	}
	n = n.With("cte_map", node{"map": []any{}})
	for _, modifier := range n.List("modifiers") {
		switch modifier.Kind() {
		case "LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER":
			return nil, s.hazard(Limited)
		case "ORDER_MODIFIER":
			err = s.hazard(Ordered)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case n.Kind() == "SELECT_NODE":
		return b.selection(s, n.Clone())
	case n["setop_all"] == true && strings.HasPrefix(n.Text("setop_type"), "UNION") && n.Len("modifiers") == 0:
		return b.union(s, n)
	}
	return nil, s.hazard(SetOperation)
}

// with returns the scope that follows an item of a WITH clause.
func (b *Builder) with(s scope, cte node) (scope, error) {
	op, err := b.query(s, cte.Child("value").Child("query").Child("node"))
	if aliases, _ := cte.Child("value")["aliases"].([]any); err == nil && len(aliases) > 0 {
		names := duck.List(aliases, func(alias any) string { return duck.Ident(fmt.Sprint(alias)) })
		renamed := &Rows{Step: s.step, SQL: Template("FROM " + placeholder(0) + " AS t(" + names + ")"), Sources: []Source{{Operator: op}}}
		op, err = renamed, b.describe(renamed, renamed.SQL.With(b.empty(renamed.Sources)...))
	}
	ctes := map[string]Operator{}
	maps.Copy(ctes, s.ctes)
	ctes[strings.ToLower(cte.Text("key"))] = op
	return scope{s.step, ctes}, err
}

func (b *Builder) union(s scope, n node) (Operator, error) {
	union := &Union{ByName: n.Text("setop_type") == "UNION_BY_NAME"}
	var empty []string
	for _, side := range slices.Concat(n.List("left"), n.List("right"), n.List("children")) {
		branch, err := b.query(s, side)
		if err != nil {
			return nil, err
		}
		union.Branches, union.Spelled = append(union.Branches, branch), append(union.Spelled, b.asBranch(branch))
		empty = append(empty, duck.NoRows(b.columns[branch]))
	}
	if err := b.describe(union, union.SQL(empty)); err != nil {
		return nil, err
	}
	return union, b.findUntyped(s, union, union.SQL(empty))
}

func (b *Builder) describe(op Operator, query string) (err error) {
	b.columns[op], err = b.Binder.Describe(query)
	return err
}

// empty spells each source with its columns and no rows.
func (b *Builder) empty(sources []Source) (queries []string) {
	for _, source := range sources {
		queries = append(queries, duck.NoRows(b.columns[source.Operator]))
	}
	return queries
}

func (b *Builder) print(query node) (Template, error) {
	text, err := b.Binder.Print(query)
	return Template(text), err
}
