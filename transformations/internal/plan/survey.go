package plan

import (
	"cmp"
	"slices"
	"strings"
)

// survey notes the columns that a step mentions, and finds the hazards that count wherever they stand.
func (b *Builder) survey(tree node) (hazard Kind) {
	tables, values := map[string]bool{}, map[string]bool{}
	tree.Walk(func(n node) bool {
		path := pathOf(n)
		for _, name := range slices.Concat(path, n.Names("using_columns")) {
			b.mentioned[name] = true
		}
		if len(path) > 0 {
			values[path[len(path)-1]] = true
		}
		byPlace := n.Kind() == "POSITIONAL_REFERENCE" || n.Kind() == "BASE_TABLE" && n.Len("column_name_alias") > 0
		if n.Kind() == "STAR" || n.Text("ref_type") == "NATURAL" || byPlace {
			b.mentioned["*"] = true
		}
		switch n.Kind() {
		case "BASE_TABLE":
			tables[strings.ToLower(cmp.Or(n.Text("alias"), n.Text("table_name")))] = true
		case "COLLATE":
			hazard = Collated
		case "RECURSIVE_CTE_NODE":
			hazard = Recursive
		}
		if n.Child("sample") != nil {
			hazard = Sampled
		}
		return true
	})
	for name := range tables { // a table's name stands for its whole row
		b.mentioned["*"] = b.mentioned["*"] || values[name]
	}
	return hazard
}

// pathOf returns the parts of a column's name, if the node refers to one.
// In a call such as name.upper(), the parser takes the column for a schema.
func pathOf(n node) []string {
	if !isChained(n) {
		return n.Names("column_names")
	}
	return strings.FieldsFunc(strings.ToLower(n.Text("catalog")+"."+n.Text("schema")), func(r rune) bool { return r == '.' })
}

// isChained reports whether a node may be a call such as name.upper(). The parser itself puts some functions in main.
func isChained(n node) bool {
	return n.Text("function_name") != "" && n.Text("schema") != "" && (n.Text("schema") != "main" || n.Text("catalog") != "")
}
