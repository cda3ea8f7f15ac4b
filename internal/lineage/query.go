// Package lineage reads a query with DuckDB's own parser: which tables it
// refers to, and whether running it load by load gives what one run would.
package lineage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
)

// The schemas of a cache. A step or a bookkeeping table has none.
const (
	New   = "new"
	Input = "input"
)

// Ref names a table in a cache, in lower case.
type Ref struct{ Schema, Name string }

// RefOf reads a name such as new.events.
func RefOf(name string) Ref {
	if schema, table, ok := strings.Cut(name, "."); ok {
		return refOf(schema, table)
	}
	return refOf("", name)
}

func refOf(schema, name string) Ref {
	if schema = strings.ToLower(schema); schema == "main" {
		schema = ""
	}
	return Ref{schema, strings.ToLower(name)}
}

func (r Ref) String() string { return strings.TrimPrefix(r.Schema+"."+r.Name, ".") }

// SQL is the quoted name.
func (r Ref) SQL() string { return duck.Ident(cmp.Or(r.Schema, "main"), r.Name) }

// Use is one mention of a table.
type Use struct {
	Ref
	Offset int // in bytes
}

// Query is a parsed SELECT.
type Query struct {
	Uses      []Use  // in the order of the text, without the names of its own WITH clauses
	Canonical string // the same for texts that differ only in comments and spacing
	Ordered   bool   // it ends in ORDER BY
	Outside   Outside

	root node
}

// SyntaxError is a mistake at a place in a query's text.
type SyntaxError struct {
	Message string
	Offset  int // in bytes
}

func (e *SyntaxError) Error() string { return e.Message }

// Parse reads one SELECT.
func Parse(ctx context.Context, db *duck.DB, text string) (*Query, error) {
	var encoded string
	err := db.QueryRowContext(ctx, "SELECT json_serialize_sql(?::VARCHAR, skip_null := true, skip_empty := true)::VARCHAR", text).Scan(&encoded)
	if err != nil {
		return nil, err
	}
	var tree node
	if err := json.Unmarshal([]byte(encoded), &tree); err != nil {
		return nil, err
	}
	statements := tree.list("statements")
	if tree.text("error_type") == "parser" {
		characters, _ := strconv.Atoi(tree.text("position"))
		runes := []rune(text)
		return nil, &SyntaxError{tree.text("error_message"), len(string(runes[:min(characters, len(runes))]))}
	}
	if len(statements) != 1 {
		return nil, fault.WithHint(errors.New("this is not one SELECT"),
			"Write a single query, with no CREATE or INSERT. A PIVOT must list its values: ON x IN (…).")
	}
	q := &Query{root: statements[0].child("node")}
	q.collect(q.root, nil)
	slices.SortFunc(q.Uses, func(a, b Use) int { return a.Offset - b.Offset })
	q.Ordered = slices.ContainsFunc(q.root.list("modifiers"), func(m node) bool { return m.kind() == "ORDER_MODIFIER" })
	q.Canonical, q.Outside = withoutPlaces(encoded), q.root.outside()
	return q, nil
}

// withoutPlaces removes the offsets from a tree, and keeps its numbers as they are spelled.
func withoutPlaces(encoded string) string {
	parts := strings.Split(encoded, `"query_location":`)
	for i := range parts {
		parts[i] = strings.TrimLeft(parts[i], "0123456789")
	}
	return strings.Join(parts, "")
}

func (q *Query) collect(n node, ctes map[string]bool) {
	if n.kind() == "BASE_TABLE" {
		if ref := n.ref(); n.text("schema_name") != "" || !ctes[ref.Name] {
			offset, _ := n["query_location"].(float64)
			q.Uses = append(q.Uses, Use{ref, int(min(offset, 1<<30))})
		}
		return
	}
	with := func(name string) {
		inner := map[string]bool{strings.ToLower(name): true}
		maps.Copy(inner, ctes)
		ctes = inner
	}
	if n.kind() == "RECURSIVE_CTE_NODE" {
		with(n.text("cte_name"))
	}
	for _, cte := range n.child("cte_map").list("map") {
		q.collect(cte, ctes)
		with(cte.text("key"))
	}
	for _, child := range n.children("cte_map") {
		q.collect(child, ctes)
	}
}

// node is an object of the tree that json_serialize_sql gives.
type node map[string]any

func (n node) kind() string { return n.text("type") }

func (n node) ref() Ref { return refOf(n.text("schema_name"), n.text("table_name")) }

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) list(key string) []node { return nodesIn(n[key]) }

// names returns a list of identifiers in lower case.
func (n node) names(key string) (names []string) {
	items, _ := n[key].([]any)
	for _, item := range items {
		name, _ := item.(string)
		names = append(names, strings.ToLower(name))
	}
	return names
}

// children lists the nodes directly below n, except those under the given keys.
func (n node) children(except ...string) (children []node) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if !slices.Contains(except, key) {
			children = append(children, nodesIn(n[key])...)
		}
	}
	return children
}

func nodesIn(value any) (nodes []node) {
	switch value := value.(type) {
	case map[string]any:
		return []node{value}
	case []any:
		for _, item := range value {
			nodes = append(nodes, nodesIn(item)...)
		}
	}
	return nodes
}
