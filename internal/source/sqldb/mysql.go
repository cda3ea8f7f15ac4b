package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"silt/internal/dburl"
	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/internal/tlsfiles"
)

type mySQL struct{ session }

func openMySQL(ctx context.Context, a dburl.Address) (database, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Timeout = a.User, a.Password, a.Database, a.Timeout
	config.Net, config.Addr, config.Logger = "tcp", a.Host, &mysql.NopLogger{}
	if socket := a.Options.Get("unix_socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	if err := configureTLS(config, a.Options); err != nil {
		return nil, err
	}
	watch := watchMySQL(config, a.StallTimeout)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &mySQL{session{db: sql.OpenDB(connector), encode: appendPlain, mark: watch.explain, begun: watch.identify, begin: []string{
		"SET NAMES utf8mb4",
		"SET time_zone = '+00:00', net_write_timeout = 3600", // the server must wait while the pipeline is busy
		"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
	}}}
	if err := m.connect(ctx); err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

// configureTLS reads the parameters of MySQL's Python drivers. One that it does
// not know is an error, since it may have asked for protection.
func configureTLS(config *mysql.Config, options url.Values) error {
	for key := range options {
		if !slices.Contains([]string{"unix_socket", "charset", "connect_timeout", "ssl_mode", "ssl-mode", "ssl_ca", "ssl_cert", "ssl_key"}, key) {
			return fault.WithHint(fmt.Errorf("unknown connection parameter %q", key), "MySQL takes ssl_mode, ssl_ca, ssl_cert, ssl_key and unix_socket.")
		}
	}
	mode, authority := strings.ToUpper(cmp.Or(options.Get("ssl_mode"), options.Get("ssl-mode"))), options.Get("ssl_ca")
	var err error
	if config.TLS, err = (tlsfiles.Files{Authority: authority, Certificate: options.Get("ssl_cert"), Key: options.Get("ssl_key")}).Config(); err != nil {
		return fmt.Errorf("ssl_ca, ssl_cert or ssl_key: %w", err)
	}
	switch {
	case mode == "DISABLED":
		config.TLS = nil
	case authority != "":
	case mode == "" || mode == "PREFERRED" || mode == "REQUIRED": // as in MySQL's own client: encrypted, not verified
		config.TLS.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, mode != "REQUIRED"
	case mode != "VERIFY_CA" && mode != "VERIFY_IDENTITY":
		return fmt.Errorf("unknown ssl_mode %q", mode)
	}
	return nil
}

func mysqlError(err error) error {
	const tooManyConnections, shuttingDown, lockTimeout, killed = 1040, 1053, 1205, 1927
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || slices.Contains([]uint16{tooManyConnections, shuttingDown, lockTimeout, killed}, server.Number) {
		return fault.Passing(err)
	}
	return err
}

func appendPlain(dst []byte, value any) []byte {
	switch v := value.(type) {
	case []byte:
		return append(dst, v...)
	case string:
		return append(dst, v...)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return strconv.AppendFloat(dst, v, 'g', -1, 64)
	}
	return fmt.Append(dst, value)
}

func backQuote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (*mySQL) dialect() dialect {
	return dialect{quote: backQuote, bytewise: "CAST(CONVERT(%s USING utf8mb4) AS BINARY)", bind: func(q *query, value any) string {
		if n, ok := value.(json.Number); ok {
			q.args = append(q.args, string(n))
			return "CAST(? AS DECIMAL(65, 30))"
		}
		q.args = append(q.args, value)
		return "?"
	}}
}

func (m *mySQL) relations(ctx context.Context, schemaName string) ([]relation, error) {
	return m.listRelations(ctx, `
		SELECT name, is_view, key_column FROM (
			SELECT table_name AS name, table_type LIKE '%VIEW' AS is_view, NULL AS key_column, 0 AS place
			FROM information_schema.tables WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_type <> 'SEQUENCE'
			UNION ALL SELECT table_name, 0, column_name, ordinal_position
			FROM information_schema.key_column_usage WHERE table_schema = coalesce(nullif(?, ''), database()) AND constraint_name = 'PRIMARY'
		) t ORDER BY CAST(name AS BINARY), place`, []any{schemaName, schemaName}, func(name string) string {
		if schemaName == "" {
			return backQuote(name)
		}
		return backQuote(schemaName) + "." + backQuote(name)
	})
}

func (m *mySQL) columns(ctx context.Context, from string) ([]column, error) {
	return m.describe(ctx, from, mysqlColumn)
}

func mysqlColumn(t *sql.ColumnType) column {
	name, unsigned := strings.CutPrefix(t.DatabaseTypeName(), "UNSIGNED ")
	if bits, ok := map[string]int{"TINYINT": 8, "SMALLINT": 16, "YEAR": 16, "MEDIUMINT": 32, "INT": 32, "BIGINT": 64}[name]; ok {
		if unsigned {
			bits *= 2
		}
		if bits > 64 {
			return decimalColumn(20, 0)
		}
		return typed(schema.Bigint, decodeNumber).sized(bits % 64)
	}
	switch name {
	case "DECIMAL":
		precision, scale, _ := t.DecimalSize()
		return decimalColumn(int(precision), int(scale))
	case "FLOAT", "DOUBLE":
		c := typed(schema.Double, decodeFloat)
		c.inexact = name == "FLOAT"
		return c
	case "BIT":
		c := typed(schema.Bigint, decodeBits)
		c.inexact = true
		return c
	case "DATE":
		return typed(schema.Date, decodeInstant(record.Date))
	case "DATETIME":
		return typed(schema.Timestamp, decodeInstant(record.Naive)).naive()
	case "TIMESTAMP":
		return typed(schema.Timestamp, decodeInstant(record.Timestamp))
	case "TIME":
		return typed(schema.Time, decodeClock)
	case "JSON":
		return typed(schema.JSON, decodeJSON)
	case "BINARY", "VARBINARY", "BLOB", "TINYBLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return typed(schema.Binary, decodeBytes)
	}
	return typed(schema.Text, decodeText)
}
