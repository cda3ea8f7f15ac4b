package duckdb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"silt/internal/destination"
	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

type dialect struct {
	conn             *sql.Conn
	catalog, dataset string
}

func (d dialect) Name(table string) string {
	if table == "" {
		return duck.Ident(d.catalog, d.dataset)
	}
	return duck.Ident(d.catalog, d.dataset, table)
}

func (dialect) Type(c schema.Column) string               { return duck.Type(c) }
func (dialect) Column(name, spelled string) schema.Column { return duck.Column(name, spelled) }

// A DuckDB file has one user and no roles, so these have nothing to do.
func (dialect) Owns(context.Context, string) (bool, error)             { return true, nil }
func (dialect) Created(context.Context, string) error                  { return nil }
func (dialect) BeforeAltering(context.Context, string, []string) error { return nil }
func (dialect) AllowRepeatedIDs(context.Context, *load.Table) error    { return nil }
func (dialect) Finish(context.Context, *load.Table) error              { return nil }

// Columns looks for the schema first, because listing columns makes DuckDB build all its own views.
func (d dialect) Columns(ctx context.Context) (string, error) {
	var exists bool
	err := d.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM duckdb_schemas() WHERE database_name = ? AND lower(schema_name) = ?", d.catalog, d.dataset).Scan(&exists)
	if err != nil || !exists {
		return "SELECT 1 WHERE false", err
	}
	return fmt.Sprintf(`SELECT table_name, column_name, data_type, is_nullable, column_default IS NOT NULL
		FROM duckdb_columns() WHERE table_oid IN
		(SELECT table_oid FROM duckdb_tables() WHERE database_name = %[1]s AND lower(schema_name) = %[2]s) AND database_name = %[1]s
		ORDER BY table_name, column_index`, duck.Literal(d.catalog), duck.Literal(d.dataset)), nil
}

// BeforeRemoving inserts nothing, which makes DuckDB load the table's indexes.
// Until it has, a unique index refuses the keys of rows that this transaction deleted.
func (d dialect) BeforeRemoving(ctx context.Context, table string, _ []string) error {
	_, err := d.conn.ExecContext(ctx, fmt.Sprintf("INSERT INTO %[1]s BY NAME SELECT #1 FROM %[1]s WHERE false", d.Name(table)))
	return err
}

func (d dialect) Empty(ctx context.Context, table string, family []string) error {
	if err := d.BeforeRemoving(ctx, table, family); err != nil {
		return err
	}
	_, err := d.conn.ExecContext(ctx, "DELETE FROM "+d.Name(table))
	return err
}

// Customized counts indexes, constraints, defaults and comments. A view outlives the drop of its table.
func (d dialect) Customized() string {
	return fmt.Sprintf(`SELECT table_name FROM (
			SELECT database_name, schema_name, table_name FROM duckdb_tables() WHERE index_count > 0 OR comment IS NOT NULL
			UNION SELECT database_name, schema_name, table_name FROM duckdb_constraints() WHERE constraint_type <> 'NOT NULL'
			UNION SELECT database_name, schema_name, table_name FROM duckdb_columns() WHERE coalesce(column_default, comment) IS NOT NULL)
		WHERE database_name = %s AND lower(schema_name) = %s`, duck.Literal(d.catalog), duck.Literal(d.dataset))
}

func (d dialect) Append(ctx context.Context, t *load.Table) error {
	if err := d.checkCasts(ctx, t); err != nil {
		return err
	}
	rows := "FROM " + duck.Parquet(load.Paths(t.Files))
	if t.Stored != nil && slices.ContainsFunc(t.Stored.Columns, schema.Column.TypeIsOwners) {
		// The files may have empty columns that are to get their defaults.
		rows = "SELECT COLUMNS(lambda name: name IN (" + duck.List(t.Def.Names(), duck.Literal) + ")) " + rows
	}
	_, err := d.conn.ExecContext(ctx, "INSERT INTO "+d.Name(t.Def.Name)+" BY NAME "+rows)
	return err
}

func (d dialect) Incoming(ctx context.Context, t *load.Table) (string, error) {
	return destination.Incoming(t), d.checkCasts(ctx, t)
}

// checkCasts refuses a value that its column's type would change. DuckDB would round 2.5 into an integer column.
func (d dialect) checkCasts(ctx context.Context, t *load.Table) error {
	for _, c := range t.Def.Columns {
		stored, differs := c.Hints[sqldb.StoredAs].(string)
		if !differs || duck.Column(c.Name, stored).SameType(c) {
			continue
		}
		var value sql.NullString
		query := fmt.Sprintf("SELECT any_value(%[1]s::VARCHAR) FROM %s WHERE TRY_CAST(TRY_CAST(%[1]s AS %[3]s) AS %s) IS DISTINCT FROM %[1]s",
			duck.Ident(c.Name), destination.Incoming(t), stored, duck.Type(c))
		if err := d.conn.QueryRowContext(ctx, query).Scan(&value); err != nil {
			return err
		}
		if value.Valid {
			return sqldb.CannotHold(c.Name, stored, value.String)
		}
	}
	return nil
}

func (d dialect) CreateSchema(ctx context.Context) error {
	_, err := d.conn.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS "+d.Name(""))
	return err
}
