package sqldb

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

// address is where a database is, from a URL, from fields, or from both.
type address struct {
	driver         string // postgres, mysql, sqlite or duckdb
	user, password string
	host           string // with its port
	database       string // or the path of its file
	options        url.Values
	timeout        time.Duration
}

var drivers = map[string]string{
	"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite", "duckdb": "duckdb",
}

func parseAddress(root string, c manifest.Credentials) (a address, err error) {
	if a, err = parseURL(c.URL.Reveal()); err != nil {
		return a, err
	}
	a.driver, a.database = cmp.Or(c.Drivername, a.driver), cmp.Or(c.Database, a.database)
	a.user, a.password = cmp.Or(c.Username, a.user), cmp.Or(c.Password.Reveal(), a.password)
	a.timeout = time.Duration(cmp.Or(c.ConnectTimeout, 15)) * time.Second
	if given := (url.URL{Host: a.host}); c.Host != "" || c.Port != 0 {
		a.host = cmp.Or(c.Host, given.Hostname())
		if port := cmp.Or(strings.TrimPrefix(strconv.Itoa(c.Port), "0"), given.Port()); port != "" {
			a.host = net.JoinHostPort(a.host, port)
		}
	}
	for key, value := range c.Query {
		a.options.Set(key, value)
	}
	name, _, _ := strings.Cut(strings.ToLower(a.driver), "+")
	a.driver = drivers[name]
	if isFile := a.driver == "sqlite" || a.driver == "duckdb" || name == "" && a.host == ""; isFile && !filepath.IsAbs(a.database) {
		a.database = filepath.Join(root, a.database)
	}
	if name == "" && a.host == "" {
		a.driver = sniff(a.database)
	}
	if a.driver == "" {
		return a, fault.WithHint(fmt.Errorf("unknown kind of database %q", name),
			"Use a URL that starts with postgresql://, mysql://, mariadb://, sqlite:/// or duckdb:///, or set drivername.")
	}
	return a, nil
}

// parseURL reads a URL as SQLAlchemy does, where a password needs little escaping.
// Its errors quote nothing.
func parseURL(text string) (a address, err error) {
	a.options = url.Values{}
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		a.database = text
		return a, nil
	}
	a.driver = scheme
	if first := strings.IndexByte(rest, '@'); first >= 0 && namesUser(rest[:first]) {
		beforeOptions, _, _ := strings.Cut(rest[first:], "?")
		at := first + strings.LastIndexByte(beforeOptions, '@')
		user, password, _ := strings.Cut(rest[:at], ":")
		a.user, a.password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	rest, options, _ := strings.Cut(rest, "?")
	host, database, _ := strings.Cut(rest, "/")
	a.host, a.database = unescape(host), unescape(database)
	if a.options, err = url.ParseQuery(options); err != nil {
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
