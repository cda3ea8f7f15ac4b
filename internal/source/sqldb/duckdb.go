package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"silt/internal/dburl"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/record"
	"silt/internal/schema"
)

// duckFile is a DuckDB file. No one can write to it while it is open.
type duckFile struct{ db *duck.DB }

func openDuckDB(ctx context.Context, e env.Env, a dburl.Address) (database, error) {
	if _, err := os.Stat(a.Database); err != nil {
		return nil, err
	}
	db, err := duck.OpenFile(ctx, e, a.Database, duck.ReadOnly, a.Timeout)
	return duckFile{db}, err
}

// The Arrow stream takes no parameters, so values are written as literals.
func (duckFile) dialect() dialect {
	return dialect{quote: doubleQuote, bytewise: `CAST(%s AS VARCHAR) COLLATE "binary"`, bind: func(_ *query, value any) string {
		if text, ok := value.(string); ok {
			return duck.Literal(text)
		}
		return fmt.Sprint(value)
	}}
}

func (d duckFile) relations(ctx context.Context, schemaName string) (list []relation, err error) {
	schemaName = cmp.Or(schemaName, "main")
	rows, err := d.db.QueryContext(ctx, `
		SELECT t.table_name, t.table_type = 'VIEW', k.name
		FROM information_schema.tables t LEFT JOIN (
			SELECT table_name, unnest(constraint_column_names) AS name, generate_subscripts(constraint_column_names, 1) AS place
			FROM duckdb_constraints() WHERE database_name = current_database() AND schema_name = $1 AND constraint_type = 'PRIMARY KEY'
		) k USING (table_name)
		WHERE t.table_catalog = current_database() AND t.table_schema = $1 ORDER BY t.table_name, k.place`, schemaName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	err = scanRelations(rows, func(name string) string { return duck.Ident(schemaName, name) }, &list)
	return list, cmp.Or(err, rows.Err())
}

func (d duckFile) columns(ctx context.Context, from string) (columns []column, err error) {
	described, err := d.db.Describe(ctx, "SELECT * FROM "+from)
	for _, d := range described {
		c := column{Column: duck.Column(d.Name, d.Type), inexact: d.Type == "FLOAT" || d.Type == "TIMESTAMP_NS"}
		c.expression = "CAST(%s AS " + duck.Type(c.Column) + ")"
		columns = append(columns, c)
	}
	return columns, err
}

func (d duckFile) read(ctx context.Context, q query, emit func(record.Batch) error) error {
	stream, err := d.db.Arrow(ctx, q.sql)
	if err != nil {
		return err
	}
	defer stream.Release()
	fields := q.fields()
	return record.ReadArrow(stream, q.origin, func(batch record.Batch) error { return emit(duckBatch{batch, fields}) })
}

func (d duckFile) close() error { return d.db.Close() }

// duckBatch restores the columns' names, and the JSON type, which Arrow carries as plain text.
type duckBatch struct {
	record.Batch
	fields []schema.Column
}

func (b duckBatch) Fields() []schema.Column { return b.fields }

func (b duckBatch) Size() int { return record.Size(b.Batch) }

func (b duckBatch) Decode(row *record.Row, v record.Visitor) error {
	return b.Batch.Decode(row, record.VisitFunc(func(row *record.Row) error {
		for i := range b.fields {
			t := &row.Tokens[i+1]
			if t.Key = b.fields[i].Name; b.fields[i].Type == schema.JSON && t.Kind == record.Text {
				decodeJSON(row, t, record.Bytes(t.Text))
			}
		}
		return v.Row(row)
	}))
}
