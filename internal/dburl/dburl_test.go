package dburl

import (
	"fmt"
	"net/url"
	"testing"

	"silt/manifest"
)

func TestAddresses(t *testing.T) {
	for want, c := range map[string]manifest.Credentials{
		"postgres me p@ss/w#?rd db.example:5433 shop sslmode=require": {URL: "postgresql+psycopg2://me:p%40ss/w#?rd@db.example:5433/shop?sslmode=require"},
		"mysql me a@b h shop ":              {URL: "mariadb+pymysql://me:a@b@h/shop"},
		"postgres me secret h:1 shop ":      {URL: "postgres://me@h:1/shop", Password: "secret"},
		"postgres   h:1 shop user=a%40b":    {URL: "postgres://h:1/shop?user=a@b"},
		"mysql me  [::1]:3307 shop ":        {Drivername: "mysql+pymysql", Host: "::1", Port: 3307, Username: "me", Database: "shop"},
		"sqlite    /project/data/a@b.db ":   {URL: "sqlite:///data/a@b.db"},
		"duckdb    /data/a.duckdb ":         {URL: "duckdb:////data/a.duckdb"},
		"duckdb    /project/plain.duckdb ":  {URL: "plain.duckdb"},
		`unknown kind of database "oracle"`: {URL: "oracle://me:secret@h/x"},
	} {
		a, err := Parse("/project", c)
		got := fmt.Sprintf("%s %s %s %s %s %s", a.Driver, a.User, a.Password, a.Host, a.Database, a.Options.Encode())
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("p@:/?#%")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseURL(text)
		u := url.URL{Scheme: "mysql", User: url.UserPassword("me", text), Host: "h:1", Path: "/d"}
		if a, err := parseURL(u.String()); err != nil || a.Password != text || a.Host != "h:1" || a.Database != "d" {
			t.Errorf("%s gives %+v, %v", &u, a, err)
		}
	})
}
