package source_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/source/sourcetest"
	"silt/internal/store"
	"silt/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// block returns the first code block of a language after a heading of a page in docs/sources.
func block(t *testing.T, page, heading, language string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "sources", page))
	must(t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	_, code, found := strings.Cut(section, "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	code, _, _ = strings.Cut(code, "```")
	return code
}

func recipe(t *testing.T, heading string, environ ...string) *sourcetest.Project {
	p := sourcetest.New(t, "")
	p.Write("dlt_project.yml", block(t, "recipes.md", heading, "yaml"))
	p.Environ = environ
	return p
}

// serve answers from a map of request URIs, which may change between runs.
func serve(t *testing.T, bodies *sync.Map) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uri, _ := strings.CutSuffix(strings.ReplaceAll(r.URL.RequestURI(), "%3A", ":"), "T00:00:00Z")
		if _, paged := bodies.Load(uri + "&page=2"); paged {
			w.Header().Set("Link", "<"+uri+`&page=2>; rel="next"`)
		}
		switch body, known := bodies.Load(uri); {
		case !known:
			http.NotFound(w, r)
		case body == "":
			w.WriteHeader(http.StatusConflict)
		default:
			_, _ = io.WriteString(w, body.(string))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRecipeJSONAPI(t *testing.T) {
	var bodies sync.Map
	bodies.Store("/posts", `[{"id": 1, "userId": 7}, {"id": 2, "userId": 7}]`)
	bodies.Store("/users", `[{"id": 7, "address": {"city": "Ely"}}]`)
	bodies.Store("/posts/1/comments", `[{"id": 1, "postId": 1}, {"id": 2, "postId": 1}]`)
	bodies.Store("/posts/2/comments", `[]`)
	p := recipe(t, "A JSON API", "SOURCES__BLOG__CLIENT__BASE_URL="+serve(t, &bodies))
	p.Run()
	p.Run()
	p.Want("SELECT p.id, address__city, count(c.id) FROM posts p JOIN users u ON u.id = user_id LEFT JOIN comments c ON post_id = p.id GROUP BY ALL ORDER BY 1", "1|Ely|2; 2|Ely|0")
}

func TestRecipeGitHub(t *testing.T) {
	var bodies sync.Map
	commits := func(repo, since string, days ...int) {
		rows := make([]string, len(days))
		for i, day := range days {
			rows[i] = fmt.Sprintf(`{"sha": "%s%d", "commit": {"committer": {"date": "2025-01-0%[2]dT00:00:00Z"}}}`, repo, day)
		}
		bodies.Store("/repos/duckdb/"+repo+"/commits?per_page=100&since="+since, "["+strings.Join(rows, ",")+"]")
	}
	bodies.Store("/orgs/duckdb/repos?per_page=100", `[{"id": 1, "full_name": "duckdb/a"}]`)
	bodies.Store("/orgs/duckdb/repos?per_page=100&page=2", `[{"id": 2, "full_name": "duckdb/b"}]`)
	bodies.Store("/repos/duckdb/b/commits?per_page=100&since=2025-01-01", "")
	commits("a", "2025-01-01", 5, 3)
	p := recipe(t, "GitHub repositories and their commits", "SOURCES__GITHUB__CLIENT__BASE_URL="+serve(t, &bodies), "SOURCES__GITHUB__CREDENTIALS__TOKEN=made-up")
	p.Run()
	commits("a", "2025-01-05", 6, 5)
	commits("b", "2025-01-01", 2)
	p.Run()
	p.Want("SELECT _repos_id, sha FROM commits ORDER BY sha", "1|a3; 1|a5; 1|a6; 2|b2")
}

func TestRecipePostgres(t *testing.T) {
	address := testenv.Postgres(t)
	db, err := sql.Open("pgx", address)
	must(t, err)
	defer func() { _ = db.Close() }()
	p := recipe(t, "A Postgres table", "SOURCES__SHOP__CREDENTIALS="+address)
	for _, change := range []string{
		`CREATE TABLE orders (id int PRIMARY KEY, status text, email text, updated_at timestamptz); INSERT INTO orders VALUES (1, 'draft', 'a', '2031-03-05 10:00Z')`,
		`UPDATE orders SET status = 'paid'; INSERT INTO orders VALUES (2, 'late', NULL, '2031-03-05 09:58Z')`,
	} {
		_, err := db.Exec(change)
		must(t, err)
		p.Run()
	}
	p.Want("SELECT id, status, coalesce(email[:8], '-') FROM orders ORDER BY id", "1|paid|ca978112; 2|late|-")
}

func TestRecipeParquetOnS3(t *testing.T) {
	s3, dir := testenv.MinIO(t), t.TempDir()
	bucket, err := store.Open(t.Context(), s3.URL, s3.Credentials)
	must(t, err)
	db, err := duck.Open(env.New(dir, dir))
	must(t, err)
	defer func() { _ = db.Close() }()
	const prefix = "SOURCES__TRIPS__CREDENTIALS__"
	p := recipe(t, "Parquet on S3", "SOURCES__TRIPS__BUCKET_URL="+s3.URL+"/trips", prefix+"ENDPOINT_URL="+s3.Credentials.EndpointURL, prefix+"REGION_NAME=us-east-1",
		prefix+"AWS_ACCESS_KEY_ID="+s3.Credentials.AWSAccessKeyID.Reveal(), prefix+"AWS_SECRET_ACCESS_KEY="+s3.Credentials.AWSSecretAccessKey.Reveal())
	for month := range 2 {
		file := filepath.Join(dir, "part.parquet")
		must(t, db.Run(t.Context(), fmt.Sprintf("COPY (SELECT %d AS month, 12.50 AS fare FROM range(3)) TO %s", month, duck.Literal(file))))
		must(t, bucket.Copy(t.Context(), fmt.Sprintf("trips/%d/part.parquet", month), file))
		p.Run()
	}
	p.Want("SELECT month, sum(fare)::text FROM trips GROUP BY 1 ORDER BY 1", "0|37.50; 1|37.50")
}

func TestRecipeCSV(t *testing.T) {
	p := recipe(t, "A CSV file")
	p.Write("data/prices.csv", "Item Code;Price\r\n00742;19,9\r\n00743;5,25\r\n")
	p.Run()
	p.Run()
	p.Want("SELECT item_code, (price * 100)::int FROM prices", "00742|1990; 00743|525")
}

func TestRecipeTaxiMerge(t *testing.T) {
	p := recipe(t, "A merge of nested taxi rides")
	p.Write("data/1.jsonl", `{"record_hash": "a", "payment": {"status": "booked"}, "passengers": [{"rating": 4}, {"rating": 3}]}
		{"record_hash": "b", "payment": {"status": "booked"}, "passengers": [{"rating": 1}]}`)
	p.Run()
	p.Write("data/2.jsonl", `{"record_hash": "a", "payment": {"status": "cancelled"}, "passengers": [{"rating": 5}]}`)
	p.Run()
	p.Want("SELECT record_hash, payment__status, rating FROM rides r FULL JOIN rides__passengers ON _dlt_parent_id = r._dlt_id ORDER BY 1", "a|cancelled|5; b|booked|1")
}

func TestCustomSourcesOfTheManual(t *testing.T) {
	const rest = "destinations: {local: {type: duckdb}}\npipelines: {p: {source: %s, destination: local}}"
	p := sourcetest.New(t, "")
	p.Environ = []string{"LEDGER_TOKEN=made-up", "SOURCES__TREES__PYTHON=" + testenv.Python(t)}
	p.Write("dlt_project.yml", block(t, "custom.md", "Python", "yaml")+fmt.Sprintf(rest, "trees"))
	p.Write("sources/garden.py", block(t, "custom.md", "Python", "python"))
	p.Run()
	p.Run()
	p.Want("SELECT id, region, run FROM trees", "1|north|2")
	p.Write("dlt_project.yml", block(t, "custom.md", "Programs", "yaml")+fmt.Sprintf(rest, "ledger"))
	p.Write("export.sh", block(t, "custom.md", "Programs", "sh"))
	p.Run()
	p.Want("SELECT amount, name FROM entries, accounts", "19.9|cash")
}
