package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"strings"

	_ "github.com/mattn/go-sqlite3" // the driver

	"silt/internal/dburl"
	"silt/internal/record"
	"silt/internal/schema"
)

type sqlite struct{ session }

func openSQLite(ctx context.Context, a dburl.Address) (database, error) {
	if _, err := os.Stat(a.Database); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: a.Database, RawQuery: "mode=ro&_busy_timeout=15000&_mutex=no"}).String())
	if err != nil {
		return nil, err
	}
	s := &sqlite{session{db: db, encode: appendTagged, mark: func(err error) error { return err }, begin: []string{"BEGIN"}}}
	if err := s.connect(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// Any column may hold any kind of value, so each is stored after a tag.
const (
	integerTag = 'i'
	realTag    = 'r'
	textTag    = 't'
	blobTag    = 'b'
)

func appendTagged(dst []byte, value any) []byte {
	switch value.(type) {
	case int64:
		dst = append(dst, integerTag)
	case float64:
		dst = append(dst, realTag)
	case string:
		dst = append(dst, textTag)
	default:
		dst = append(dst, blobTag)
	}
	return appendPlain(dst, value)
}

func (*sqlite) dialect() dialect {
	return dialect{quote: doubleQuote, bytewise: "%s COLLATE BINARY", textTimes: true, bind: func(q *query, value any) string {
		if n, ok := value.(json.Number); ok {
			value, _ = n.Float64()
		}
		q.args = append(q.args, value)
		return "?"
	}}
}

func (s *sqlite) relations(ctx context.Context, schemaName string) ([]relation, error) {
	return s.listRelations(ctx, `
		SELECT t.name, t.type = 'view', k.name
		FROM pragma_table_list t LEFT JOIN pragma_table_info(iif(t.type = 'table', t.name, '')) k ON k.pk > 0
		WHERE t.schema = ? AND t.type <> 'shadow' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY t.name, k.pk`,
		[]any{cmp.Or(schemaName, "main")}, doubleQuote)
}

func (s *sqlite) columns(ctx context.Context, from string) ([]column, error) {
	return s.describe(ctx, from, func(t *sql.ColumnType) column {
		c := sqliteColumn(strings.ToUpper(t.DatabaseTypeName()))
		text, fraction := c.decode, decodeFloat
		if c.Type == schema.Decimal {
			text, fraction = decodeText, decodeNumber
		}
		c.expression = "+%s" // hides the declared type, by which the driver would reinterpret values
		c.decode = func(row *record.Row, t *record.Token, raw []byte) {
			switch raw[0] {
			case integerTag:
				decodeNumber(row, t, raw[1:])
			case realTag:
				fraction(row, t, raw[1:])
			case textTag:
				text(row, t, raw[1:])
			default:
				decodeBytes(row, t, raw[1:])
			}
		}
		return c
	})
}

// sqliteColumn maps a declared type. Its decoder is the one for text values.
func sqliteColumn(declared string) column {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("BOOL"):
		return typed(schema.Bool, decodeText)
	case has("INT"):
		return typed(schema.Bigint, decodeText)
	case has("CHAR") || has("CLOB") || has("TEXT") || has("UUID"):
		return typed(schema.Text, decodeText)
	case has("BLOB"):
		return typed(schema.Binary, decodeText)
	case has("REAL") || has("FLOA") || has("DOUB"):
		return typed(schema.Double, decodeText)
	case has("DEC") || has("NUMERIC"):
		return decimalColumn(sizeOf(declared))
	case has("JSON"):
		return typed(schema.JSON, decodeJSON)
	case has("TIMESTAMPTZ") || has("WITH TIME ZONE"):
		return typed(schema.Timestamp, decodeInstant(record.Timestamp))
	case has("DATETIME") || has("TIMESTAMP"):
		return typed(schema.Timestamp, decodeInstant(record.Naive)).naive()
	case has("DATE"):
		return typed(schema.Date, decodeInstant(record.Date))
	case has("TIME"):
		return typed(schema.Time, decodeClock)
	}
	return typed("", decodeText)
}
