package profiles_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"silt/manifest"
	"silt/profiles"
)

type files = map[string]string

func tryLoad(t *testing.T, project files, profile string, environ ...string) (*profiles.Config, error) {
	t.Helper()
	root := t.TempDir()
	for name, text := range project {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	file, err := profiles.Find(root)
	if err != nil {
		t.Fatal(err)
	}
	return profiles.Load(file, profile, environ)
}

func load(t *testing.T, project files, profile string, environ ...string) *profiles.Config {
	t.Helper()
	c, err := tryLoad(t, project, profile, environ...)
	if err == nil {
		err = c.Problems.Err()
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestProfilesMergeReplaceAndRemove(t *testing.T) {
	project := files{"dlt_project.yml": `
project: {default_profile: base, region: eu}
destinations:
  lake: {type: filesystem, bucket_url: local, loader_file_format: csv, layout: "{table_name}/{load_id}.{file_id}.{ext}"}
  spare: {type: duckdb}
datasets: {d: {destination: [spare, lake]}}
profiles:
  base: {runtime: {workers: 2, log_level: debug}}
  cloud:
    extends: base
    destinations: {lake: {bucket_url: "s3://{env.B}/{region}/{current_profile}", loader_file_format: null}, spare: null}
    datasets: {d: {destination: [lake]}}
  quiet: {extends: base, runtime: {log_level: ERROR}}
  prod: {extends: [quiet, cloud]}
`}
	p := load(t, project, "prod", "B=bucket", "SILT_PROFILE=quiet").Project
	equal(t, len(p.Destinations), 1)
	lake := p.Destinations[0]
	equal(t, []string{lake.BucketURL, lake.LoaderFileFormat, lake.Layout}, []string{"s3://bucket/eu/prod", "", "{table_name}/{load_id}.{file_id}.{ext}"})
	equal(t, p.Datasets[0].Destination, []string{"lake"})
	// base applies once, so cloud does not undo quiet.
	equal(t, []any{p.Runtime.Workers, p.Runtime.LogLevel, p.Runtime.RequestMaxAttempts}, []any{2, "ERROR", 5})

	p = load(t, project, "").Project
	equal(t, p.Destinations[1].Credentials.URL.Reveal(), filepath.Join(p.Root, "_storage/base/spare.duckdb"))
	project[".dlt/profile-name"] = "cloud\r\n"
	equal(t, load(t, project, "", "B=b").Project.Profile, "cloud")
	equal(t, load(t, project, "", "SILT_PROFILE=quiet").Project.Profile, "quiet")
}

func TestSettingsComeInOrder(t *testing.T) {
	project := files{"dlt_project.yml": "destinations: {pg: {type: postgres, credentials: {host: manifest, port: 1}}}\nprofiles: {dev: {}}"}
	credentials := func(environ ...string) manifest.Credentials {
		return load(t, project, "dev", environ...).Project.Destinations[0].Credentials
	}
	equal(t, credentials().Host, "manifest")
	for _, file := range []string{"config.toml", "secrets.toml", "dev.secrets.toml"} {
		project[".dlt/"+file] = "unknown = 1\n[destination.pg]\nother = 2\n[destination.pg.credentials]\nhost = '" + file + "'"
		equal(t, credentials().Host, file)
	}
	equal(t, credentials("DESTINATION__CREDENTIALS__HOST=wide").Host, "wide")
	equal(t, credentials("DESTINATION__CREDENTIALS__HOST=wide", "DESTINATION__PG__CREDENTIALS__HOST=own", "DESTINATION__PG__CREDENTIALS__PORT=2"),
		manifest.Credentials{Host: "own", Port: 2})
	equal(t, credentials("DESTINATION__PG__CREDENTIALS__PASSWORD=word", "DESTINATION__PG__CREDENTIALS=postgres://u@h/d"),
		manifest.Credentials{URL: "postgres://u@h/d", Password: "word"})
	equal(t, credentials("CREDENTIALS__HOST=bare", "DESTINATION__POSTGRES__CREDENTIALS__USERNAME=typed"),
		manifest.Credentials{Host: "dev.secrets.toml", Port: 1, Username: "typed"})
}

func TestPasswordFromVariableIsEscaped(t *testing.T) {
	project := files{"dlt_project.yml": "destinations: {pg: {type: postgres, credentials: 'postgres://u:{env.PW}@h/d'}}"}
	for _, password := range []string{"a/b@c%", "a%2Fb%40c%25"} {
		c := load(t, project, "", "PW="+password)
		equal(t, c.Project.Destinations[0].Credentials.URL.Reveal(), "postgres://u:a%2Fb%40c%25@h/d")
		equal(t, c.Secrets.Text("a/b@c%"), "***")
	}
}

func TestSourceSettings(t *testing.T) {
	c := load(t, files{
		"dlt_project.yml": `
sources:
  db: {type: sql_database, credentials: "{env.UNSET}"}
  files: {type: filesystem, bucket_url: own}
  api:
    type: rest_api
    client: {base_url: "http://localhost", headers: {X-Team: a}, paginator: {type: offset, limit: 5, total_path: null}}
    resources: [{name: u, endpoint: {path: "u/{name}/{resources.a.id}", params: {name: 7}, json: {q: "{{name}}"}}}]
  gh: {type: github.issues, repo: a}
pipelines: {p: {source: db, destination: duckdb}}`,
		".dlt/secrets.toml": "[sources.sql_database]\ncredentials = 'sqlite:///a.db'\n[sources.github]\ntoken = 'abc'\n[p.sources.db]\nschema = 'own'",
	}, "", `SOURCES__DB__TABLE_NAMES=["a", "b"]`, "SOURCES__DB__SCHEMA=shared", "BUCKET_URL=other", "FORMAT=csv",
		"SOURCES__API__CLIENT__HEADERS__X_TEAM=b", "SOURCES__GH__REPO=b")
	db, file, api := c.Project.Sources[0].SQL, c.Project.Sources[1].Files, c.Project.Sources[2].REST
	equal(t, []any{db.Credentials.URL.Reveal(), db.TableNames, db.Schema}, []any{"sqlite:///a.db", []string{"a", "b"}, "shared"})
	equal(t, c.ForPipeline("p").Project.Sources[0].SQL.Schema, "own")
	equal(t, []string{file.BucketURL, file.Format}, []string{filepath.Join(c.Root, "own"), ""})
	equal(t, api.Client.Headers, map[string]string{"X-Team": "b"})
	equal(t, api.Client.Paginator.TotalPath, "")
	endpoint := api.Resources[0].Endpoint
	equal(t, []any{endpoint.Path, endpoint.Params[0].Value, endpoint.JSON["q"]}, []any{"u/{name}/{resources.a.id}", json.Number("7"), "{{name}}"})
	equal(t, c.Project.Sources[3].Custom.Arguments["repo"], "b")
	equal(t, c.SourceSettings(c.Project.Sources[3])["token"], "abc")
}

func TestDltPlusProject(t *testing.T) {
	c := load(t, files{"dlt.yml": `
sources: {s: {type: filesystem.readers, bucket_url: "file://in%20put"}}
destinations: {lake: {type: delta}}
datasets: {}
pipelines:
  p: {source: s, destination: duckdb, run_config: {store_trace_info: true, retry_policy: {type: fixed}}}
  q: {source: s, destination: lake, dataset_name: p_dataset}
normalize: {workers: 3, data_writer: {file_max_bytes: 1MiB}}
load: {workers: 9}
destination: {lake: {bucket_url: lake}}
`, ".dlt/config.toml": "[runtime]\ndlthub_telemetry = false\n[schema.json_normalizer]\nmax_nesting = 1"}, "", "DATA_WRITER__DISABLE_COMPRESSION=True")
	p := c.Project
	equal(t, p.Profile, "dev")
	equal(t, p.Sources[0].Files.BucketURL, filepath.Join(p.Root, "in put"))
	equal(t, p.Destinations[0].BucketURL, filepath.Join(p.Root, "_data/dev/local/lake"))
	equal(t, p.Destinations[1].Credentials.URL.Reveal(), filepath.Join(p.Root, "_data/dev/local/duckdb.duckdb"))
	equal(t, []any{p.Datasets[0].Name, p.Datasets[0].Destination}, []any{"p_dataset", []string{"duckdb", "lake"}})
	equal(t, []any{p.Runtime.Workers, p.Runtime.FileMaxBytes, *p.Runtime.MaxNesting, p.Runtime.DisableCompression}, []any{3, manifest.Bytes(1 << 20), 1, true})
	equal(t, c.Ignored.Error(), `.dlt/config.toml:2:1: runtime.dlthub_telemetry: has no effect in silt
dlt.yml:6:52: pipelines.p.run_config.store_trace_info: has no effect in silt
dlt.yml:9:8: load.workers: has no effect in silt`)
}

func TestFilesSavedOnWindows(t *testing.T) {
	text := "# Größe\r\nsources:\r\n  s:\r\n    type: filesystem\r\n    bucket_url: data\\größe\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, "\ufeff" + text, utf16, strings.NewReplacer("ö", "\xf6", "ß", "\xdf").Replace(text)} {
		p := load(t, files{"dlt_project.yml": saved, ".dlt/config.toml": "\ufeff[runtime]\r\nworkers = 2\r\n"}, "").Project
		equal(t, []any{p.Sources[0].Files.BucketURL, p.Runtime.Workers}, []any{filepath.Join(p.Root, "data", "größe"), 2})
	}
}

func TestMistakes(t *testing.T) {
	aliases, variables := "a0: &a0 [x, x]\n", "project:\n  v0: xxxxxxxx\n"
	for i := 1; i < 40; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		variables += fmt.Sprintf("  v%d: '{v%d}{v%[2]d}'\n", i, i-1)
	}
	for text, want := range map[string]string{
		"pipelins: {}": `1:1: unknown key "pipelins" (did you mean "pipelines"?)`,
		"sources:\n  a:\n    type: x\n   b: 1\nc: 2": "4:4: not valid YAML",
		"sources: [a]": "expected a mapping from names to sources",
		"destinations: {d: {type: postgres, credentials: {password:x}}}": "needs a colon and a space",
		"- a":                                                      "1:1: expected a mapping of sections",
		"sources:\n\ta: 1":                                         "Indent with spaces",
		"runtime: {}\nruntime: {}":                                 `2:1: duplicate key "runtime"; it is already on line 1`,
		"runtime: {}\n---\nsources: {}":                            "a second YAML document",
		"runtime: {workers: many}":                                 `1:20: runtime.workers: expected a whole number, found "many"`,
		"runtime: {memory_limit: 2 gallons}":                       "expected a size",
		"sources: {s: {type: filesytem}}":                          `(did you mean "filesystem"?)`,
		"sources: {s: {type: filesystem}}":                         "SOURCES__S__BUCKET_URL",
		"sources: {../s: {type: program, command: x}}":             `"../s" cannot be a name`,
		"destinations: {d: {type: delta, bucket_url: {env.NOPE}}}": "the environment variable NOPE is not set",
		"destinations: {d: {type: delta, bucket_url: 'gs://b'}}":   "gs:// is not supported",
		"project: {default_profile: a}\nprofiles: {a: {extends: b}, b: {extends: a}}":                            "cycle: a -> b -> a",
		"project: {default_profile: prd}\nprofiles: {prod: {}}":                                                  `1:28: no profile is named "prd" (did you mean "prod"?)`,
		"project: {a: '{b}', b: '{a}'}":                                                                          "in a cycle",
		"project: {defalt_profile: a}":                                                                           `did you mean "default_profile"`,
		"project: {allow_undefined_entities: false}\npipelines: {p: {source: s, destination: duckdb}}":           `no destination is named "duckdb"`,
		"datasets: {d: {destination: delta}}\npipelines: {p: {source: s, destination: duckdb, dataset_name: d}}": "may only be on delta",
		"a: &a [*a]": "exceeds the limit",
		aliases:      "exceeds the limit",
		variables:    "expand past the limit",
		strings.Repeat("[", 500) + strings.Repeat("]", 500): "exceeds the limit",
		strings.Repeat("#", manifest.MaxFileBytes+1):        "exceeds the limit",
	} {
		c, err := tryLoad(t, files{"dlt_project.yml": text}, "")
		if err == nil {
			err = c.Problems.Err()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %.300v, want %s", text, err, want)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	c := load(t, files{
		"dlt_project.yml": `
sources:
  api:
    type: rest_api
    client: {base_url: "http://localhost/?api_key=MARK1", headers: {Authorization: Bearer MARK2, X-Tenant: "t-{env.MY_TOKEN}"}}
    resources: [{name: r, primary_key: id, endpoint: {params: {access_token: MARK3}}}]
  gh: {type: github.issues, phrase: x}
destinations:
  pg: {type: postgres, credentials: "postgres://loader:MARK4%2Fp@ss@db.internal/shop"}
  kv: {type: postgres, credentials: "host=h password=MARK5"}
  s3: {type: delta, bucket_url: "s3://b"}
`, ".dlt/secrets.toml": "[destination.s3.credentials]\naws_secret_access_key = 'MARK6/+ x'\n[sources.gh]\nphrase = 'MARK7'",
	}, "", "MY_TOKEN=MARK8")
	shown, err := c.Masked().YAML()
	if err != nil {
		t.Fatal(err)
	}
	message := c.Secrets.Text("MARK1 MARK2 MARK3 MARK4/p@ss MARK4%2Fp%40ss MARK5 MARK6%2F%2B+x MARK7 MARK8")
	if all := string(shown) + message; strings.Contains(all, "MARK") {
		t.Errorf("a secret shows:\n%s", all)
	}
	for _, kept := range []string{"postgres://loader:***@db.internal/shop", "primary_key: id", "s3://b"} {
		if !strings.Contains(string(shown), kept) {
			t.Errorf("%s is not in\n%s", kept, shown)
		}
	}
}
