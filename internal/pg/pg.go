// Package pg is what the Postgres source and destination share.
package pg

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"silt/internal/dburl"
	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/stall"
)

// The distance from 1970 to Postgres's own epoch, the year 2000.
const (
	EpochDays   = 10_957
	EpochMicros = EpochDays * record.MicrosPerDay
)

// Config returns the settings for connecting to an address.
func Config(a dburl.Address) (*pgx.ConnConfig, error) {
	u, options := url.URL{Scheme: "postgres", Host: a.Host, Path: "/" + a.Database}, maps.Clone(a.Options)
	if strings.HasPrefix(a.Host, "/") { // a socket's folder
		folder, port, _ := strings.Cut(a.Host, ":")
		u.Host, options["host"] = "", []string{folder}
		if port != "" {
			options.Set("port", port)
		}
	}
	for key, value := range map[string]string{"user": a.User, "password": a.Password} {
		if value != "" {
			options.Set(key, value)
		}
	}
	u.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		_, reason, _ := strings.Cut(err.Error(), "`: ") // what precedes quotes the URL
		reason, _, _ = strings.Cut(reason, "(parse ")
		return nil, fault.WithHint(fmt.Errorf("the connection settings are not valid: %s", strings.TrimSpace(reason)), URLHint)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, a.Timeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "silt")
	config.RuntimeParams["client_encoding"] = "UTF8"
	watchForStalls(&config.Config, a.StallTimeout)
	return config, nil
}

// URLHint says how credentials are written.
const URLHint = "Write postgresql://user:password@host:5432/database, or give the fields one by one."

// Explain adds the server's detail to an error, and marks one that may pass.
func Explain(err error) error {
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, stall.ErrStalled):
		return dburl.ExplainStall(err)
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
