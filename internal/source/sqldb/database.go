package sqldb

import (
	"context"

	"silt/internal/duck"
	"silt/internal/record"
	"silt/internal/schema"
)

// database is what differs between the kinds. All that it reads between
// connecting and close comes from one snapshot.
type database interface {
	// relations lists the tables and views of a schema; "" is the default one.
	relations(ctx context.Context, schemaName string) ([]relation, error)
	// columns describes a FROM clause.
	columns(ctx context.Context, from string) ([]column, error)
	// read streams a query whose select list is that of the columns.
	read(ctx context.Context, q query, emit func(record.Batch) error) error
	dialect() dialect
	close() error
}

// relation is a table or a view.
type relation struct {
	name   string
	from   string // quoted, with its schema
	key    []string
	isView bool
	isPart bool // a partition, whose rows its parent has too
}

// column is a column of a result, and how to read it.
type column struct {
	schema.Column
	expression string // what to select; %s is the quoted name
	decode     decoder
	binary     bool // Postgres sends it in binary form
	inexact    bool // comparing it with the spelling of a value is not reliable
}

type query struct {
	sql      string
	args     []any
	columns  []column
	origin   string
	snapshot string
}

// dialect spells the few things that a selection needs.
type dialect struct {
	quote func(name string) string
	// bind adds a value to the query and returns what stands for it.
	bind func(q *query, value any) string
	// bytewise makes text compare as the pipeline compares it, whatever its collation.
	bytewise string
	// textTimes says that dates are stored as text, in no fixed spelling.
	textTimes bool
}

func doubleQuote(name string) string { return duck.Ident(name) }

func (q query) fields() []schema.Column {
	fields := make([]schema.Column, len(q.columns))
	for i, c := range q.columns {
		fields[i] = c.Column
	}
	return fields
}

// decimalColumn is text for a decimal that is too wide, and has dlt's default size for one without a size.
func decimalColumn(precision, scale int) column {
	if precision == 0 {
		precision, scale = schema.MaxDigits, 9
	}
	precision, scale = max(precision-min(scale, 0), scale), max(scale, 0)
	if precision > schema.MaxDigits {
		return typed(schema.Text, decodeText)
	}
	return column{Type: schema.Decimal, Precision: precision, Scale: scale, decode: decodeNumber}
}

func typed(t schema.Type, decode decoder) column {
	return column{Type: t, decode: decode}
}

func (c column) sized(precision int) column {
	c.Precision = precision
	return c
}

func (c column) naive() column {
	c.Naive = true
	return c
}
