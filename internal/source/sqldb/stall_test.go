package sqldb_test

import (
	"testing"

	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
)

func TestStalledSource(t *testing.T) {
	const source = "{type: sql_database, credentials: {connection_string: %q, stall_timeout: 1, connect_timeout: %d}, table_name: t, query: %q}"
	for kind, sleep := range map[string]string{"postgres": "pg_sleep(3)", "mysql": "concat(sleep(3), note)"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := start(t, kind)
			s.exec(t, "CREATE TABLE notes (note text); INSERT INTO notes VALUES ('stall here')")

			t.Run("one connection", func(t *testing.T) {
				sourcetest.New(t, source, testenv.StallOne(t, s.url, "stall here").URL, 15, "SELECT * FROM notes").Fail("has stalled", "stall_timeout")
			})
			t.Run("the whole network", func(t *testing.T) {
				sourcetest.New(t, source, testenv.StallAll(t, s.url, "stall here").URL, 2, "SELECT * FROM notes").Fail("has stalled")
			})
			t.Run("a long statement is spared", func(t *testing.T) {
				p := sourcetest.New(t, source, s.url, 15, "SELECT note FROM notes WHERE "+sleep+" IS NOT NULL")
				p.Run()
				p.Want("SELECT note FROM t", "stall here")
			})
		})
	}
}
