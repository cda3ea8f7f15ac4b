package pg_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"silt/internal/dburl"
	"silt/internal/pg"
	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStalledDestination(t *testing.T) {
	const project = `
		destinations: {db: {type: postgres, credentials: {connection_string: %q, stall_timeout: 1}}}
		pipelines: {p: {source: src, destination: db, dataset_name: ds}}
		sources: {src: {type: filesystem, bucket_url: in, resources: [{name: t, only_new_files: true}]}}`
	for name, c := range map[string]struct{ marker, row string }{
		"in a large COPY": {"PGCOPY", fmt.Sprintf(`{"note": %q}`, strings.Repeat("x", 20<<20))},
		"after a COPY":    {"stall here", `{"note": "stall here"}`},
		"in COMMIT":       {"COMMIT\x00", `{"note": "any"}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, p := testenv.Postgres(t), sourcetest.New(t, "{}")
			p.Write("in/a.jsonl", c.row)
			p.Write("dlt_project.yml", fmt.Sprintf(project, testenv.StallOne(t, server, c.marker).URL))
			p.Fail("has stalled", "stall_timeout")

			// The proxy still holds the first connection open, which must not keep the next run waiting.
			p.Write("dlt_project.yml", fmt.Sprintf(project, server))
			p.Run()
			p.Want("SELECT count(*) FROM t", "1")
		})
	}
}

func TestLongStatementIsSparedWhenTheServerCannotBeAsked(t *testing.T) {
	for name, alteration := range map[string]string{
		"no second connection": "NOSUPERUSER CONNECTION LIMIT 1",
		"no activity tracking": "SET track_activities = off",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Postgres(t)
			u, err := url.Parse(server)
			must(t, err)
			user := u.User.Username() + "_limited"
			admin, err := pgx.Connect(t.Context(), server)
			must(t, err)
			_, err = admin.Exec(t.Context(), fmt.Sprintf("CREATE ROLE %[1]s LOGIN; ALTER ROLE %[1]s %s", user, alteration))
			must(t, err)
			must(t, admin.Close(t.Context()))

			address, err := dburl.Parse("", manifest.Credentials{URL: manifest.Secret(server), Username: user, StallTimeout: 1})
			must(t, err)
			config, err := pg.Config(address)
			must(t, err)
			conn, err := pgx.ConnectConfig(t.Context(), config)
			must(t, err)
			_, err = conn.Exec(t.Context(), "SELECT pg_sleep(3)")
			must(t, err)
			must(t, conn.Close(t.Context()))
		})
	}
}
