// Package sqltree turns a SELECT into the tree of DuckDB's own parser, and such a tree back into SQL.
package sqltree

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/schema"
)

// Node is an object of the tree that json_serialize_sql gives.
type Node map[string]any

// ErrUnfaithful means that DuckDB prints a tree as SQL that means something else.
var ErrUnfaithful = errors.New("DuckDB cannot print this query as it was written")

// Parse returns the tree of one SELECT.
func Parse(ctx context.Context, db *duck.DB, query string) (Node, error) {
	var encoded []byte
	if err := db.QueryRowContext(ctx, "SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", query).Scan(&encoded); err != nil {
		return nil, err
	}
	return decode(encoded)
}

func decode(encoded []byte) (Node, error) {
	var document Node
	if err := schema.Unmarshal(encoded, &document); err != nil { // it keeps every digit of a number
		return nil, err
	}
	statements := document.List("statements")
	if len(statements) != 1 {
		return nil, errors.New("this is not one SELECT: " + document.Text("error_message"))
	}
	return statements[0].Child("node"), nil
}

// Print returns the SQL of a query's tree, after making sure that it parses as that tree again.
func Print(ctx context.Context, db *duck.DB, query Node) (string, error) {
	document := Node{"error": false, "statements": []any{Node{"node": query, "named_param_map": []any{}}}}
	var text string
	var encoded []byte
	err := db.QueryRowContext(ctx, "SELECT sql, json_serialize_sql(sql)::VARCHAR FROM (SELECT json_deserialize_sql(?::VARCHAR::JSON) AS sql)",
		string(schema.SortedJSON(document))).Scan(&text, &encoded)
	if err != nil {
		return "", err
	}
	// A type is printed in full, but may come back under another of its names.
	if again, err := decode(encoded); err != nil || !equal(query, again, "cast_type") {
		return "", ErrUnfaithful
	}
	return text, nil
}

// Equal reports whether two expressions are the same, whatever they are named and wherever they stand.
func Equal(a, b Node) bool { return equal(a.With("alias", ""), b.With("alias", ""), "") }

func equal(a, b Node, ignored string) bool {
	return reflect.DeepEqual(copyOf(a, "query_location", ignored), copyOf(b, "query_location", ignored))
}

// copyOf returns a deep copy of a value, without some keys.
func copyOf(value any, without ...string) any {
	switch value := value.(type) {
	case Node:
		if value == nil {
			return nil
		}
		return copyOf(map[string]any(value), without...)
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if !slices.Contains(without, key) {
				fields[key] = copyOf(field, without...)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = copyOf(item, without...)
		}
		return items
	}
	return value
}

// Clone returns a copy that shares nothing with the node.
func (n Node) Clone() Node { return nodeOf(copyOf(n)) }

// With returns the node with one field changed. It shares the others.
func (n Node) With(key string, value any) Node {
	changed := maps.Clone(n)
	changed[key] = value
	return changed
}

// Become makes the node into another, where it stands in its tree.
func (n Node) Become(other Node) {
	other = maps.Clone(other)
	clear(n)
	maps.Copy(n, other)
}

// Kind is the node's type, such as SELECT_NODE or COLUMN_REF.
func (n Node) Kind() string { return n.Text("type") }

// Text returns a field that is text.
func (n Node) Text(key string) string {
	text, _ := n[key].(string)
	return text
}

// Child returns a field that is a node, or nil.
func (n Node) Child(key string) Node { return nodeOf(n[key]) }

func nodeOf(value any) Node {
	if node, ok := value.(Node); ok {
		return node
	}
	node, _ := value.(map[string]any)
	return node
}

// List returns the nodes in a field.
func (n Node) List(key string) []Node { return nodesIn(n[key]) }

func nodesIn(value any) (nodes []Node) {
	if node := nodeOf(value); node != nil {
		return []Node{node}
	}
	items, _ := value.([]any)
	for _, item := range items {
		nodes = append(nodes, nodesIn(item)...)
	}
	return nodes
}

// Len counts the items of a field that is a list.
func (n Node) Len(key string) int {
	items, _ := n[key].([]any)
	return len(items)
}

// Names returns a list of identifiers in lower case.
func (n Node) Names(key string) (names []string) {
	items, _ := n[key].([]any)
	for _, item := range items {
		name, _ := item.(string)
		names = append(names, strings.ToLower(name))
	}
	return names
}

// Walk calls visit for the node and those below it. It does not go below a node for which visit returns false.
func (n Node) Walk(visit func(Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(n)) {
		for _, child := range nodesIn(n[key]) {
			child.Walk(visit)
		}
	}
}

// Items returns nodes as the value of a field.
func Items(nodes ...Node) []any {
	items := make([]any, len(nodes))
	for i, node := range nodes {
		items[i] = node
	}
	return items
}

// Column returns a reference to a column.
func Column(name string) Node {
	return Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": []any{name}}
}

// Table returns a reference to a table.
func Table(name, alias string, columnAliases any) Node {
	return Node{
		"type": "BASE_TABLE", "alias": alias, "sample": nil, "at_clause": nil,
		"catalog_name": "", "schema_name": "", "table_name": name, "column_name_alias": columnAliases,
	}
}

// Select returns a SELECT of some expressions, with no clause but FROM and WHERE. Either may be nil.
func Select(items []Node, from, where Node) Node {
	if from == nil {
		from = Node{"type": "EMPTY", "alias": "", "sample": nil}
	}
	return Node{
		"type": "SELECT_NODE", "modifiers": []any{}, "cte_map": Node{"map": []any{}}, "select_list": Items(items...),
		"from_table": from, "where_clause": where, "group_expressions": []any{}, "group_sets": []any{},
		"aggregate_handling": "STANDARD_HANDLING", "having": nil, "sample": nil, "qualify": nil,
	}
}
