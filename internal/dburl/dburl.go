// Package dburl reads the credentials of a database as dlt does.
package dburl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"silt/internal/fault"
	"silt/manifest"
)

// Address is where a database is, from a URL, from fields, or from both.
type Address struct {
	Driver         string // postgres, mysql, sqlite or duckdb
	User, Password string
	Host           string // with its port
	Database       string // or the path of its file
	Options        url.Values
	Timeout        time.Duration // for connecting
	StallTimeout   time.Duration // for a silent connection on which the server does no work
}

// ExplainStall marks the error of a stalled connection as one that may pass, and says what to do.
func ExplainStall(err error) error {
	return fault.WithHint(fault.Passing(err), "Check the network and the server, and run again. To wait longer, raise credentials.stall_timeout.")
}

var drivers = map[string]string{
	"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite", "duckdb": "duckdb",
}

// Parse lays the fields of credentials over their URL. A file's path is relative to root.
func Parse(root string, c manifest.Credentials) (a Address, err error) {
	if a, err = parseURL(c.URL.Reveal()); err != nil {
		return a, err
	}
	a.Driver, a.Database = cmp.Or(c.Drivername, a.Driver), cmp.Or(c.Database, a.Database)
	a.User, a.Password = cmp.Or(c.Username, a.User), cmp.Or(c.Password.Reveal(), a.Password)
	a.Timeout = time.Duration(cmp.Or(c.ConnectTimeout, 15)) * time.Second
	a.StallTimeout = c.StallLimit()
	if given := (url.URL{Host: a.Host}); c.Host != "" || c.Port != 0 {
		a.Host = cmp.Or(c.Host, given.Hostname())
		if port := cmp.Or(strings.TrimPrefix(strconv.Itoa(c.Port), "0"), given.Port()); port != "" {
			a.Host = net.JoinHostPort(a.Host, port)
		}
	}
	for key, value := range c.Query {
		a.Options.Set(key, value)
	}
	name, _, _ := strings.Cut(strings.ToLower(a.Driver), "+")
	a.Driver = drivers[name]
	if isFile := a.Driver == "sqlite" || a.Driver == "duckdb" || name == "" && a.Host == ""; isFile && !filepath.IsAbs(a.Database) {
		a.Database = filepath.Join(root, a.Database)
	}
	if name == "" && a.Host == "" {
		a.Driver = sniff(a.Database)
	}
	if a.Driver == "" {
		return a, fault.WithHint(fmt.Errorf("unknown kind of database %q", name),
			"Use a URL that starts with postgresql://, mysql://, mariadb://, sqlite:/// or duckdb:///, or set drivername.")
	}
	return a, nil
}

// parseURL reads a URL as SQLAlchemy does, where a password needs little escaping.
// Its errors quote nothing.
func parseURL(text string) (a Address, err error) {
	a.Options = url.Values{}
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		a.Database = text
		return a, nil
	}
	a.Driver = scheme
	if first := strings.IndexByte(rest, '@'); first >= 0 && namesUser(rest[:first]) {
		beforeOptions, _, _ := strings.Cut(rest[first:], "?")
		at := first + strings.LastIndexByte(beforeOptions, '@')
		user, password, _ := strings.Cut(rest[:at], ":")
		a.User, a.Password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	rest, options, _ := strings.Cut(rest, "?")
	host, database, _ := strings.Cut(rest, "/")
	a.Host, a.Database = unescape(host), unescape(database)
	if a.Options, err = url.ParseQuery(options); err != nil {
		return a, errors.New("the URL's parameters are not valid")
	}
	return a, nil
}

// namesUser tells user:password from a path or a parameter that leads up to an @.
func namesUser(text string) bool {
	beforeSlash, afterSlash, hasSlash := strings.Cut(text, "/")
	_, password, hasColon := strings.Cut(beforeSlash, ":")
	_, notPort := strconv.ParseUint(password, 10, 16)
	return !hasSlash || hasColon && (notPort != nil || !strings.Contains(afterSlash, "?"))
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// sniff tells the kind of a database file, and gives "" for anything else.
func sniff(path string) string {
	var head [16]byte
	if file, err := os.Open(path); err == nil {
		_, _ = io.ReadFull(file, head[:])
		_ = file.Close()
	}
	switch extension := filepath.Ext(path); {
	case strings.HasPrefix(string(head[:]), "SQLite"):
		return "sqlite"
	case string(head[8:12]) == "DUCK" || extension == ".duckdb":
		return "duckdb"
	case extension == ".db" || strings.HasPrefix(extension, ".sqlite"):
		return "sqlite"
	}
	return ""
}
