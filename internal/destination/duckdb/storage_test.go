package duckdb_test

import (
	"path/filepath"
	"testing"

	"silt/internal/destination/desttest"
	"silt/internal/duck"
	"silt/manifest"
)

func TestLargeFirstLoadIntoEveryStorageVersion(t *testing.T) {
	for _, version := range []string{"v1.0.0", "v1.2.0", "v1.3.0", "latest"} {
		t.Run(version, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a.duckdb")
			h := desttest.New(t, &manifest.Destination{Type: "duckdb", Credentials: manifest.Credentials{URL: manifest.Secret(path)}}, "ds")
			db, err := duck.Open(h.Env)
			h.Must(err)
			h.Must(db.Run(t.Context(), "ATTACH "+duck.Literal(path)+" (STORAGE_VERSION "+duck.Literal(version)+")"))
			h.Must(db.Close())

			h.Load(desttest.Append, "t", "SELECT range AS id, 'row ' || range AS distinct_text, 'same' AS repeated_text FROM range(300000)")
			stat, err := h.View().Stat(t.Context(), "t")
			if err != nil || stat.Rows != 300_000 {
				t.Errorf("got %d rows, %v", stat.Rows, err)
			}
		})
	}
}
