package duckdb

import (
	"context"
	"database/sql"
	"fmt"

	"silt/internal/destination"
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

func (dialect) AllowRepeatedIDs(context.Context, *load.Table) error { return nil }
func (dialect) Type(c schema.Column) string                         { return duck.Type(c) }
func (dialect) Column(name, spelled string) schema.Column           { return duck.Column(name, spelled) }
func (dialect) Finish(context.Context, *load.Table) error           { return nil }

// Columns looks for the schema first, because listing columns makes DuckDB build all its own views.
func (d dialect) Columns(ctx context.Context) (string, error) {
	var exists bool
	err := d.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM duckdb_schemas() WHERE database_name = ? AND lower(schema_name) = ?", d.catalog, d.dataset).Scan(&exists)
	if err != nil || !exists {
		return "SELECT 1 WHERE false", err
	}
	return fmt.Sprintf(`SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE table_oid IN
		(SELECT table_oid FROM duckdb_tables() WHERE database_name = %[1]s AND lower(schema_name) = %[2]s) AND database_name = %[1]s
		ORDER BY table_name, column_index`, duck.Literal(d.catalog), duck.Literal(d.dataset)), nil
}

func (d dialect) Append(ctx context.Context, t *load.Table) error {
	_, err := d.conn.ExecContext(ctx, "INSERT INTO "+d.Name(t.Def.Name)+" BY NAME FROM "+duck.Parquet(load.Paths(t.Files)))
	return err
}

func (dialect) Incoming(_ context.Context, t *load.Table) (string, error) {
	return destination.Incoming(t), nil
}

func (d dialect) CreateSchema(ctx context.Context) error {
	_, err := d.conn.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS "+d.Name(""))
	return err
}
