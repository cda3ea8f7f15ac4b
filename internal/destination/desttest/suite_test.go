package desttest

import (
	"path/filepath"
	"testing"

	"silt/internal/testenv"
	"silt/manifest"
)

func TestDuckDB(t *testing.T) {
	testenv.Slow(t)
	Run(t, &manifest.Destination{Type: "duckdb", Credentials: manifest.Credentials{URL: manifest.Secret(filepath.Join(t.TempDir(), "all.duckdb"))}})
}

func TestPostgres(t *testing.T) {
	Run(t, &manifest.Destination{Type: "postgres", Credentials: manifest.Credentials{URL: manifest.Secret(testenv.Postgres(t))}})
}

func TestDelta(t *testing.T) {
	Run(t, &manifest.Destination{Type: "delta", BucketURL: filepath.Join(t.TempDir(), "a [b]='c'")})
}

func TestFiles(t *testing.T) {
	testenv.Slow(t)
	for format, layout := range map[string]string{
		"parquet": "", "csv": "{table_name}_{YYYY}{MM}_{load_id}.{ext}", "jsonl": "{schema_name}/{table_name}/day={curr_date}/{file_id}",
	} {
		t.Run(format, func(t *testing.T) {
			if format != "parquet" {
				testenv.Slow(t)
			}
			Run(t, &manifest.Destination{Type: "filesystem", BucketURL: t.TempDir(), LoaderFileFormat: format, Layout: layout})
		})
	}
}

func TestS3(t *testing.T) {
	server := testenv.MinIO(t)
	for name, config := range map[string]manifest.Destination{"delta": {Type: "delta"}, "csv": {Type: "filesystem", LoaderFileFormat: "csv"}} {
		config.BucketURL, config.Credentials = server.URL+"/"+name, server.Credentials
		t.Run(name, func(t *testing.T) { Run(t, &config) })
	}
}
