package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/schema"
)

type dialect struct {
	conn     *sql.Conn
	dataset  string
	env      env.Env
	incoming map[string]string // the temporary table of each table's rows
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

func (*dialect) Column(name, spelled string) schema.Column {
	c := schema.Column{Name: name, Type: schema.Text}
	before, size, _ := strings.Cut(spelled, "(")
	size, after, _ := strings.Cut(size, ")")
	plain := before + after
	for t, known := range typeNames {
		if known == plain {
			c.Type = t
		}
	}
	switch plain {
	case "character varying":
		_, _ = fmt.Sscan(size, &c.Precision)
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

func (d *dialect) Columns(context.Context) (string, error) {
	return `SELECT c.relname::text, a.attname::text, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull
		FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace JOIN pg_attribute AS a ON a.attrelid = c.oid
		WHERE n.nspname = ` + duck.Literal(d.dataset) + ` AND c.relkind IN ('r', 'p') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
		ORDER BY c.relname, a.attnum`, nil
}

func (d *dialect) Append(ctx context.Context, t *load.Table) error {
	if from, ok := d.incoming[t.Def.Name]; ok {
		columns := duck.Idents(t.Def.Names())
		_, err := d.conn.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", d.Name(t.Def.Name), columns, from))
		return err
	}
	return d.copyIn(ctx, d.Name(t.Def.Name), t, false)
}

// Incoming uses a temporary table, which no other run can see or spoil.
func (d *dialect) Incoming(ctx context.Context, t *load.Table) (string, error) {
	name, ok := d.incoming[t.Def.Name]
	if ok {
		return name, nil
	}
	name = fmt.Sprint("pg_temp._silt_incoming", len(d.incoming))
	d.incoming[t.Def.Name] = name
	columns := duck.List(t.Def.Columns, func(c schema.Column) string { return duck.Ident(c.Name) + " " + d.Type(c) })
	if _, err := d.conn.ExecContext(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s, %s bigint) ON COMMIT DROP", name, columns, merge.Order)); err != nil {
		return "", err
	}
	if err := d.copyIn(ctx, name, t, true); err != nil {
		return "", err
	}
	_, err := d.conn.ExecContext(ctx, "SET LOCAL default_statistics_target = 10; ANALYZE "+name)
	return name, err
}

// Finish makes _dlt_id unique, as dlt does. An index is built far faster after the rows than with them.
func (d *dialect) Finish(ctx context.Context, t *load.Table) error {
	if id, _ := t.Def.Column(schema.ID); t.Stored != nil || !id.Is("unique") {
		return nil
	}
	_, err := d.conn.ExecContext(ctx, "ALTER TABLE "+d.Name(t.Def.Name)+" ADD UNIQUE ("+schema.ID+")")
	return err
}

func (d *dialect) AllowRepeatedIDs(ctx context.Context, t *load.Table) error {
	if id, _ := t.Stored.Column(schema.ID); !id.Is("unique") {
		return nil
	}
	var statements string
	err := d.conn.QueryRowContext(ctx, `SELECT coalesce(string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), ';'), '')
		FROM pg_constraint WHERE conrelid = $1::text::regclass AND pg_get_constraintdef(oid) = 'UNIQUE (_dlt_id)'`, d.Name(t.Def.Name)).Scan(&statements)
	if err == nil && statements != "" {
		_, err = d.conn.ExecContext(ctx, statements)
	}
	return err
}

// Storage compares ids as bytes, which is all that they are, and makes their index far quicker to build.
func (*dialect) Storage(*load.Table) map[string]string {
	return map[string]string{schema.ID: `COLLATE "C"`}
}
