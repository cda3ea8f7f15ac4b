// Package plan works out how the result of a SQL step can be kept up to date.
// It reads the step into a tree of operators, and chooses a method from that
// tree and from which inputs have changed. It reads no rows and writes nothing.
package plan

import (
	"fmt"
	"strings"

	"silt/internal/duck"
)

// Operator is one of *Input, *Rows, *Union, *Totals and *Keyed.
type Operator interface {
	// Reads lists the operators whose rows it reads.
	Reads() []Operator
}

// Input is a table under input.*.
type Input struct{ Name string }

// Rows is a SELECT that makes each of its rows from one row of each source: a filter, a projection or a join.
type Rows struct {
	Step    string
	SQL     Template
	Sources []Source
}

// Source is a table that a SELECT reads.
type Source struct {
	Operator
	Role Role
	// Narrowed is set for a Lookup. It is the SELECT for only those rows that
	// match a row of one more source, which is given after the others.
	Narrowed Template
	// Hazard is set for a source whose role is Whole.
	Hazard Hazard
}

// Role says how a SELECT depends on the rows of a source.
type Role int

// The roles.
const (
	// Driver rows each count by themselves, as on either side of an inner join.
	Driver Role = iota
	// Lookup rows also count by their absence, as on the right of a left, semi or anti join.
	Lookup
	// Whole is for any other source. When it changes, all is computed again.
	Whole
)

// Union is a UNION ALL.
type Union struct {
	ByName   bool
	Branches []Operator
	Spelled  []Template // how each branch stands in the union, in parentheses
}

// Totals is a GROUP BY whose aggregates can be added to and subtracted from.
type Totals struct {
	// Values has a row for each row that is aggregated: the keys as k0, k1…, and the arguments as v0, v1….
	Values *Rows
	Keys   int
	// Parts are what is stored for each group, as p0, p1…. The first counts its rows.
	Parts []Part
	// Result is the SELECT over the stored groups, which are its one source.
	Result Template
}

// Part is count, sum, min or max of a column of Values.
type Part struct{ Function, Column string }

// Keyed is a GROUP BY, DISTINCT or window whose rows for a key depend only on the source rows with that key.
type Keyed struct {
	// Keys has the keys of each source row, as k0, k1….
	Keys *Rows
	// Expressions spell the keys where Filtered has its condition, and Columns name them in the result.
	Expressions, Columns []string
	// Filtered is the SELECT. It reads the sources of Keys, and has a condition on source rows after them.
	Filtered Template
	// Outer are the SELECTs above it, each over the one before, that pass the keys on.
	Outer []Template
}

// Reads implements Operator.
func (*Input) Reads() []Operator { return nil }

// Reads implements Operator.
func (r *Rows) Reads() (operators []Operator) {
	for _, source := range r.Sources {
		operators = append(operators, source.Operator)
	}
	return operators
}

// Reads implements Operator.
func (u *Union) Reads() []Operator { return u.Branches }

// Reads implements Operator.
func (t *Totals) Reads() []Operator { return []Operator{t.Values} }

// Reads implements Operator.
func (k *Keyed) Reads() []Operator { return []Operator{k.Keys} }

// Walk lists an operator and all below it, each once, and each after those that it reads.
func Walk(root Operator) (all []Operator) {
	seen := map[Operator]bool{}
	var visit func(Operator)
	visit = func(op Operator) {
		if seen[op] {
			return
		}
		seen[op] = true
		for _, below := range op.Reads() {
			visit(below)
		}
		all = append(all, op)
	}
	visit(root)
	return all
}

// Template is SQL with a placeholder for each of its sources.
type Template string

func placeholder(index int) string { return fmt.Sprintf("__silt_source_%d__", index) }

// With fills in a SELECT for each source, in order.
func (t Template) With(sources ...string) string {
	var pairs []string
	for i, source := range sources {
		pairs = append(pairs, placeholder(i), "("+source+")")
	}
	return strings.NewReplacer(pairs...).Replace(string(t))
}

// SQL spells the union of a SELECT for each branch.
func (u *Union) SQL(branches []string) string {
	separator := " UNION ALL "
	if u.ByName {
		separator += "BY NAME "
	}
	spelled := make([]string, len(branches))
	for i, branch := range branches {
		spelled[i] = u.Spelled[i].With(branch)
	}
	return strings.Join(spelled, separator)
}

// SQL spells the result for the source rows that meet a condition.
func (k *Keyed) SQL(sources []string, condition string) string {
	query := k.Filtered.With(append(sources[:len(sources):len(sources)], condition)...)
	for _, outer := range k.Outer {
		query = outer.With(query)
	}
	return query
}

// Numbered returns names such as k0, k1 and k2.
func Numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// Groups spells the stored form of the groups in a SELECT like Values.
func (t *Totals) Groups(values string) string {
	columns := Numbered("k", t.Keys)
	for i, part := range t.Parts {
		columns = append(columns, fmt.Sprintf("%s(%s) AS p%d", part.Function, part.Column, i))
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM (" + values + ")" + t.GroupBy()
}

// GroupBy is the clause that groups by the keys, if there are any.
func (t *Totals) GroupBy() string {
	if t.Keys == 0 {
		return ""
	}
	return " GROUP BY " + duck.Idents(Numbered("k", t.Keys))
}

// Text is all of an operator that decides its rows, but for the operators that it reads.
func Text(op Operator) string {
	switch op := op.(type) {
	case *Input:
		return op.Name
	case *Rows:
		return string(op.SQL)
	case *Union:
		return op.SQL(make([]string, len(op.Branches)))
	case *Totals:
		return op.Groups("") + string(op.Result)
	case *Keyed:
		return fmt.Sprint(op.Filtered, op.Outer)
	}
	return ""
}
