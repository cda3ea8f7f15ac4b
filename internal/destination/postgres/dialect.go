package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/schema"
)

type dialect struct {
	conn     *sql.Conn
	dataset  string
	env      env.Env
	incoming map[string]string // the temporary table of each table's rows
	created  map[string]bool   // the tables that this transaction made
	removing map[string]bool   // those that are ready to lose rows
}

func newDialect(conn *sql.Conn, dataset string, e env.Env) *dialect {
	return &dialect{conn: conn, dataset: dataset, env: e, incoming: map[string]string{}, created: map[string]bool{}, removing: map[string]bool{}}
}

func (d *dialect) Name(table string) string {
	if table == "" {
		return duck.Ident(d.dataset)
	}
	return duck.Ident(d.dataset, table)
}

// CreateSchema looks first: IF NOT EXISTS needs a right that a loader's role often lacks.
func (d *dialect) CreateSchema(ctx context.Context) error {
	var exists bool
	err := d.conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", d.dataset).Scan(&exists)
	if err == nil && !exists {
		_, err = d.conn.ExecContext(ctx, "CREATE SCHEMA "+d.Name(""))
	}
	return err
}

var typeNames = map[schema.Type]string{
	schema.Text: "character varying", schema.Bigint: "bigint", schema.Double: "double precision", schema.Bool: "boolean", schema.Date: "date",
	schema.Timestamp: "timestamp with time zone", schema.Time: "time without time zone", schema.Binary: "bytea", schema.JSON: "jsonb",
}

func (*dialect) Type(c schema.Column) string {
	switch {
	case c.Type == schema.Text && c.Precision > 0:
		return fmt.Sprintf("character varying(%d)", c.Precision)
	case c.Type == schema.Bigint && c.Bits() == 32:
		return "integer"
	case c.Type == schema.Bigint && c.Bits() < 32:
		return "smallint"
	case c.Type == schema.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", c.Precision, c.Scale)
	case c.Type == schema.Timestamp && c.Naive:
		return "timestamp without time zone"
	}
	return typeNames[c.Type]
}

// withoutSize takes the length or precision out of a type's name.
func withoutSize(spelled string) string {
	before, rest, _ := strings.Cut(spelled, "(")
	_, after, _ := strings.Cut(rest, ")")
	return before + after
}

// Column takes a type that silt does not have for text, which the server then casts.
func (*dialect) Column(name, spelled string) schema.Column {
	c := schema.Column{Name: name, Type: schema.Text}
	plain := withoutSize(spelled)
	_, size, _ := strings.Cut(spelled, "(")
	for t, known := range typeNames {
		if known == plain {
			c.Type = t
		}
	}
	switch plain {
	case "character varying":
		_, _ = fmt.Sscanf(size, "%d", &c.Precision)
	case "real":
		c.Type = schema.Double
	case "json":
		c.Type = schema.JSON
	case "integer":
		c.Type, c.Precision = schema.Bigint, 32
	case "smallint":
		c.Type, c.Precision = schema.Bigint, 16
	case "timestamp without time zone":
		c.Type, c.Naive = schema.Timestamp, true
	case "numeric":
		var precision, scale int
		if _, err := fmt.Sscanf(size, "%d,%d", &precision, &scale); err == nil && precision <= schema.MaxDigits && scale >= 0 && scale <= precision {
			c.Type, c.Precision, c.Scale = schema.Decimal, precision, scale
		}
	}
	return c
}

// Columns hides the commit log from a role that may not read it. To that role every load is then like one of dlt's.
func (d *dialect) Columns(context.Context) (string, error) {
	return `SELECT c.relname::text, a.attname::text, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, a.atthasdef OR a.attidentity <> ''
		FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace JOIN pg_attribute AS a ON a.attrelid = c.oid
		WHERE n.nspname = ` + duck.Literal(d.dataset) + ` AND c.relkind IN ('r', 'p') AND NOT c.relispartition
			AND a.attnum > 0 AND NOT a.attisdropped
			AND (c.relname <> ` + duck.Literal(sqldb.CommitsTable) + ` OR has_table_privilege(c.oid, 'SELECT'))
		ORDER BY c.relname, a.attnum`, nil
}

// Storage compares ids as bytes, which is all that they are, and makes their index far quicker to build.
func (*dialect) Storage(*load.Table) map[string]string {
	return map[string]string{schema.ID: `COLLATE "C"`}
}
