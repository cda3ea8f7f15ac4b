package lineage

import (
	"slices"
	"strings"
)

var (
	// totals are the aggregates whose result over two loads is the sum of their results over each.
	totals = []string{"sum", "fsum", "count", "count_star", "count_if", "countif"}
	// picks give one row's value. A folded table keeps the least, the greatest or the newest.
	picks = []string{"min", "max", "bool_and", "bool_or", "any_value", "arbitrary", "first", "last", "arg_max", "argmax", "max_by"}
)

func (a analysis) aggregate(f Flow, function string, distinct bool) Flow {
	what := "the aggregate " + strings.TrimSuffix(function, "_star")
	switch {
	case distinct && function != "min" && function != "max":
		return a.over(f, what+"(DISTINCT)")
	case slices.Contains(totals, function) || slices.Contains(picks, function):
		return a.foldable(f, what+"()")
	}
	return a.over(f, what+"()")
}

// totalsOf lists the named columns of a SELECT that have a sum or a count in them.
func totalsOf(query node) (names []string) {
	for _, item := range query.list("select_list") {
		if item.text("alias") != "" && item.hasTotal() {
			names = append(names, item.text("alias"))
		}
	}
	return names
}

func (n node) hasTotal() bool {
	function := strings.ToLower(n.text("function_name"))
	if n.text("class") == "FUNCTION" && slices.Contains(totals, function) {
		return true
	}
	return slices.ContainsFunc(n.children("subquery"), node.hasTotal)
}
