package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"silt/internal/fault"
	"silt/manifest"
)

// configOf reads a URL, dlt's fields, or a URL with fields laid over it.
func configOf(c manifest.Credentials) (*pgx.ConnConfig, error) {
	invalid := fault.WithHint(errors.New("the credentials are not a valid Postgres URL"),
		"Write postgresql://user:password@host:5432/database, with special characters percent-encoded, or give the fields one by one.")
	address, err := url.Parse(cmp.Or(c.URL.Reveal(), "postgresql://"))
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		return nil, invalid
	}
	address.Scheme = "postgresql" // without SQLAlchemy's driver
	query := address.Query()
	for key, value := range c.Query {
		query.Set(key, value)
	}
	fields := map[string]string{"host": c.Host, "dbname": c.Database, "user": c.Username, "password": c.Password.Reveal()}
	if c.Port != 0 {
		fields["port"] = strconv.Itoa(c.Port)
	}
	for key, value := range fields {
		if value != "" {
			query.Set(key, value)
		}
	}
	address.RawQuery, address.Path = strings.ReplaceAll(query.Encode(), "+", "%20"), cmp.Or(address.Path, "/")
	config, err := pgx.ParseConfig(address.String())
	if err != nil { // its text repeats the URL
		return nil, invalid
	}
	config.ConnectTimeout = cmp.Or(time.Duration(c.ConnectTimeout)*time.Second, config.ConnectTimeout, 15*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // no named statements, which poolers lose
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "silt")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// explain adds the server's detail to an error, and marks one that may pass.
func explain(err error) error {
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case !fromServer && (network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || pgconn.SafeToRetry(err)):
		return fault.Passing(err)
	case !fromServer:
		return err
	}
	// The classes of lost connections, deadlocks, exhausted resources and shutdowns.
	for _, class := range []string{"08", "40", "53", "57P", "55P03"} {
		if strings.HasPrefix(server.Code, class) {
			return fault.Passing(err)
		}
	}
	if server.Detail != "" {
		return fmt.Errorf("%w: %.200s", err, server.Detail)
	}
	return err
}
