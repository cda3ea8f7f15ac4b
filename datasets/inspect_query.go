package datasets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"silt/internal/duck"
	"silt/internal/schema"
)

// catalogWords mark a query that asks what tables there are.
var catalogWords = []string{"show", "information_schema", "duckdb_tables", "duckdb_views", "duckdb_columns"}

// Expose defines the tables that a query names, bare and under the dataset's
// name. The others are left alone, because defining a remote table fetches it.
func (r *Reader) Expose(ctx context.Context, query string) error {
	words := strings.FieldsFunc(strings.ToLower(query), func(c rune) bool {
		return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) && !unicode.IsMark(c)
	})
	tables := r.tableNames()
	if !slices.ContainsFunc(catalogWords, func(w string) bool { return slices.Contains(words, w) }) {
		tables = slices.DeleteFunc(tables, func(t string) bool { return !slices.Contains(words, strings.ToLower(t)) })
	}
	if err := r.define(ctx, "main", tables); err != nil || !slices.Contains(words, r.storedName()) {
		return err
	}
	return r.define(ctx, r.storedName(), tables)
}

// Explain lists the dataset's tables when a query names another. DuckDB cannot, as it was not told of them.
func (r *Reader) Explain(ctx context.Context, err error) error {
	if err == nil || !strings.HasPrefix(err.Error(), "Catalog Error: Table with name") {
		return r.View.Explain(ctx, err)
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return r.withTables(errors.New(first))
}

// ExposeAll defines every table.
func (r *Reader) ExposeAll(ctx context.Context) error {
	return errors.Join(r.define(ctx, "main", r.tableNames()), r.define(ctx, r.storedName(), r.tableNames()))
}

func (r *Reader) storedName() string { return schema.Naming{}.Identifier(r.dataset.name) }

func (r *Reader) define(ctx context.Context, schemaName string, tables []string) error {
	if err := r.Exists(); err != nil {
		return err
	}
	r.defining.Lock()
	defer r.defining.Unlock()
	for _, table := range tables {
		if key := [2]string{schemaName, table}; !r.defined[key] {
			if err := r.Define(ctx, schemaName, table); err != nil {
				return err
			}
			r.defined[key] = true
		}
	}
	return nil
}

// textual recognises JSON, whose numbers the driver would round, and types that Go has no plain value for.
func textual(c duck.Described) bool {
	return slices.ContainsFunc([]string{"JSON", "INTERVAL", "MAP(", "UNION("}, func(name string) bool { return strings.Contains(c.Type, name) })
}

// Exact rewrites a query to give as text the columns that the driver would not hand over faithfully.
func (r *Reader) Exact(ctx context.Context, query string) string {
	bare := strings.TrimRight(query, "; \t\r\n")
	if _, err := r.parse(ctx, bare); err != nil {
		return query
	}
	columns, _ := r.DB.Describe(ctx, bare)
	if !slices.ContainsFunc(columns, textual) {
		return query
	}
	selected := make([]string, len(columns))
	for i, c := range columns {
		cast := ""
		if textual(c) {
			cast = "::VARCHAR"
		}
		selected[i] = fmt.Sprintf("#%d%s AS %s", i+1, cast, duck.Ident(c.Name))
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM (" + bare + "\n)"
}

// parse returns the syntax tree of a query that is exactly one SELECT.
func (r *Reader) parse(ctx context.Context, query string) (any, error) {
	var text string
	if err := r.DB.QueryRowContext(ctx, "SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", query).Scan(&text); err != nil {
		return nil, err
	}
	var parsed struct {
		Statements []any
		Type       string `json:"error_type"`
		Message    string `json:"error_message"`
	}
	switch err := json.Unmarshal([]byte(text), &parsed); {
	case err != nil:
		return nil, err
	case parsed.Type == "parser":
		return nil, errors.New(parsed.Message)
	case len(parsed.Statements) != 1:
		return nil, errors.New("only a single SELECT is allowed here")
	}
	return parsed.Statements[0], nil
}

// pureTableFunctions neither touch files nor change the instance.
var pureTableFunctions = []string{
	"range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_functions",
}

// Confine checks that a query is one SELECT over the dataset, and shuts the
// instance off from every other file, for good. No other query may follow.
func (r *Reader) Confine(ctx context.Context, query string) error {
	tree, err := r.parse(ctx, query)
	if err != nil {
		return err
	}
	if err := refuseFiles(tree); err != nil {
		return err
	}
	if err := r.Expose(ctx, query); err != nil {
		return err
	}
	folders := []string{r.env.Dir} // where remote files are fetched to
	if properties := r.dataset.Properties(); properties.DltType == "filesystem" && filepath.IsAbs(properties.Location) {
		folders = append(folders, properties.Location)
	}
	return r.DB.Run(ctx, "SET allowed_directories = ["+duck.List(folders, duck.Literal)+"]; SET enable_external_access = false")
}

func refuseFiles(tree any) error {
	switch node := tree.(type) {
	case []any:
		for _, child := range node {
			if err := refuseFiles(child); err != nil {
				return err
			}
		}
	case map[string]any:
		function, _ := node["function"].(map[string]any)
		if name := strings.ToLower(fmt.Sprint(function["function_name"])); node["type"] == "TABLE_FUNCTION" && !slices.Contains(pureTableFunctions, name) {
			return fmt.Errorf("the table function %s is not allowed here", name)
		}
		if _, named := node["table_name"]; named && strings.ContainsAny(fmt.Sprint(node["catalog_name"], node["schema_name"], node["table_name"]), `/\`) {
			return errors.New("files cannot be read here")
		}
		for _, child := range node {
			if err := refuseFiles(child); err != nil {
				return err
			}
		}
	}
	return nil
}
