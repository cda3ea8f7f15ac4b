package lineage

import (
	"cmp"
	"slices"
	"strings"
)

// Outside is what a result depends on besides its tables.
type Outside struct {
	// Clock says what makes the result change as time passes.
	Clock string `json:",omitempty"`
	// Chance says what makes it differ from one computation to the next.
	Chance string `json:",omitempty"`
	// Files are the paths and globs that it reads.
	Files []string `json:",omitempty"`
	// Variables are the names that it gives to getvariable. AnyVariable stands for a name that it computes.
	Variables []string `json:",omitempty"`
}

// AnyVariable is no variable's name.
const AnyVariable = "*"

// With returns what depends on both.
func (o Outside) With(other Outside) Outside {
	return Outside{
		Clock: cmp.Or(o.Clock, other.Clock), Chance: cmp.Or(o.Chance, other.Chance),
		Files: union(o.Files, other.Files), Variables: union(o.Variables, other.Variables),
	}
}

var (
	clockKeywords  = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
	clockFunctions = []string{
		"now", "today", "ago", "current_date", "transaction_timestamp", "get_current_time", "get_current_timestamp",
		"current_localtime", "current_localtimestamp",
	}
	chanceFunctions = []string{
		"random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "currval", "stats", "txid_current",
		"current_query", "current_query_id", "current_connection_id", "current_transaction_id", "current_setting",
	}
	// generators are the table functions whose rows follow from their arguments.
	generators = []string{"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree"}
)

// outside finds what a query reads besides tables.
func (n node) outside() (o Outside) {
	function, columns := strings.ToLower(n.text("function_name")), n.names("column_names")
	switch {
	case n.kind() == "BASE_TABLE" && n.text("schema_name") == "" && strings.ContainsAny(n.text("table_name"), "./"):
		o.Files = []string{n.text("table_name")}
	case n.kind() == "TABLE_FUNCTION":
		o = n.child("function").tableFunction()
	case len(columns) == 1 && slices.Contains(clockKeywords, columns[0]):
		o.Clock = "it reads " + columns[0]
	case slices.Contains(clockFunctions, function), function == "age" && len(n.list("children")) == 1:
		o.Clock = "it calls " + function + "()"
	case function == "getvariable":
		o.Variables = []string{AnyVariable}
		if names := n.list("children"); len(names) == 1 && names[0].kind() == "VALUE_CONSTANT" {
			o.Variables = []string{strings.ToLower(names[0].child("value").text("value"))}
		}
	case slices.Contains(chanceFunctions, function):
		o.Chance = "it calls " + function + "()"
	}
	for _, child := range n.children() {
		o = o.With(child.outside())
	}
	return o
}

func (n node) tableFunction() Outside {
	function := strings.ToLower(n.text("function_name"))
	if slices.Contains(generators, function) {
		return Outside{}
	}
	if !strings.HasPrefix(function, "read_") && function != "parquet_scan" && function != "glob" {
		return Outside{Chance: "it calls " + function + "()"}
	}
	paths := n.list("children")
	if len(paths) > 0 && paths[0].text("function_name") == "list_value" {
		paths = paths[0].list("children")
	} else {
		paths = paths[:min(len(paths), 1)]
	}
	var o Outside
	for _, path := range paths {
		if path.kind() != "VALUE_CONSTANT" {
			return Outside{Clock: "it computes the path of a file"}
		}
		o.Files = append(o.Files, path.child("value").text("value"))
	}
	return o
}
