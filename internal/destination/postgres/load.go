package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/schema"
)

func (d *dialect) Append(ctx context.Context, t *load.Table) error {
	name := t.Def.Name
	if d.incoming[name] == "" && !slices.ContainsFunc(t.Def.Columns, d.needsCast) {
		return d.copyIn(ctx, d.Name(name), t, copyOptions{freeze: d.created[name]})
	}
	from, err := d.Incoming(ctx, t)
	if err != nil {
		return err
	}
	return d.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", d.Name(name), duck.Idents(t.Def.Names()), from))
}

// Incoming uses a temporary table, which no other run can see or spoil.
func (d *dialect) Incoming(ctx context.Context, t *load.Table) (string, error) {
	if name := d.incoming[t.Def.Name]; name != "" {
		return name, nil
	}
	name := fmt.Sprint("pg_temp._silt_incoming", len(d.incoming))
	d.incoming[t.Def.Name] = name
	columns := duck.List(t.Def.Columns, func(c schema.Column) string { return duck.Ident(c.Name) + " " + d.Type(c) })
	if err := d.exec(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s, %s bigint) ON COMMIT DROP", name, columns, merge.Order)); err != nil {
		return "", err
	}
	if err := d.copyIn(ctx, name, t, copyOptions{freeze: true, ordered: true}); err != nil {
		return "", err
	}
	for _, c := range t.Def.Columns {
		if err := d.cast(ctx, name, c); err != nil {
			return "", err
		}
	}
	return name, d.exec(ctx, "SET LOCAL default_statistics_target = 10; ANALYZE "+name)
}

// needsCast reports whether a column's values must be converted, since its owner gave it another type.
func (d *dialect) needsCast(c schema.Column) bool {
	stored, differs := c.Hints[sqldb.StoredAs].(string)
	return differs && (stored != "text" || c.Type != schema.Text)
}

// baseType names a type without its domains and its size. A cast to either would cut a long value short, where an assignment refuses it.
func (d *dialect) baseType(ctx context.Context, stored string) (string, error) {
	return d.text(ctx, `WITH RECURSIVE layers (type, depth, suffix) AS (
			SELECT `+duck.Literal(stored)+`::regtype::oid, 0, ''
			UNION ALL
			SELECT CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END, depth + 1, CASE WHEN typtype = 'd' THEN suffix ELSE '[]' END
			FROM layers JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd' OR typcategory = 'A')
		SELECT format_type(type, -1) || suffix FROM layers ORDER BY depth DESC LIMIT 1`)
}

// cast gives a column of a temporary table the type of the stored one. Every type can be read from text.
func (d *dialect) cast(ctx context.Context, table string, c schema.Column) error {
	if !d.needsCast(c) {
		return nil
	}
	stored, column := c.Hints[sqldb.StoredAs].(string), duck.Ident(c.Name)
	base, err := d.baseType(ctx, stored)
	if err != nil {
		return err
	}
	value := column + "::text::" + base
	if base == "money" { // its text depends on the server's locale, and a number's does not
		value = fmt.Sprintf(`CASE WHEN %[1]s::text ~ '^[-+0-9.eE]+$' THEN %[1]s::text::numeric::money ELSE %s END`, column, value)
	}
	named := func(err error) error {
		return fault.WithHint(fmt.Errorf("column %s is %s in the database: %w", c.Name, stored, err),
			"Correct the value before it is loaded, or alter the column to a type that holds it.")
	}
	// A load has the stored type where it can. If it has another, the server must not round its values.
	if known := d.Column(c.Name, stored); known.Type != schema.Text && !known.SameType(c) {
		changed, err := d.text(ctx, fmt.Sprintf("SELECT coalesce(min(%[1]s::text), '') FROM %s WHERE (%s)::%s::text::%s <> %[1]s",
			column, table, value, stored, d.Type(c)))
		if err != nil {
			return named(err)
		}
		if changed != "" {
			return sqldb.CannotHold(c.Name, stored, changed)
		}
	}
	if err := d.exec(ctx, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", table, column, stored, value)); err != nil {
		return named(err)
	}
	return nil
}

// Finish makes _dlt_id unique in a new table, as dlt does. An index is built far faster after the rows than with them.
func (d *dialect) Finish(ctx context.Context, t *load.Table) error {
	if t.Stored != nil {
		return d.require(ctx, t)
	}
	if id, _ := t.Def.Column(schema.ID); !id.Is("unique") {
		return nil
	}
	return d.exec(ctx, "ALTER TABLE "+d.Name(t.Def.Name)+" ADD UNIQUE ("+schema.ID+")")
}

// require sets the NOT NULL that a table which was made anew in place has gained.
func (d *dialect) require(ctx context.Context, t *load.Table) error {
	var changes []string
	for _, c := range t.Def.Columns {
		if before, _ := t.Stored.Column(c.Name); c.NotNull && !before.NotNull {
			changes = append(changes, "ALTER COLUMN "+duck.Ident(c.Name)+" SET NOT NULL")
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := d.lock(ctx, t.Def.Name); err != nil {
		return err
	}
	return d.exec(ctx, "ALTER TABLE "+d.Name(t.Def.Name)+" "+strings.Join(changes, ", "))
}
