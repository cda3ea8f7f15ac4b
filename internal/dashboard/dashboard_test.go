package dashboard_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"silt/internal/dashboard"
	"silt/internal/testenv"
	"silt/runner"
)

var projectFiles = map[string]string{
	"dlt_project.yml": `
sources: {files: {type: filesystem, bucket_url: in, resources: [orders]}}
destinations: {lake: {type: delta, bucket_url: lake}}
datasets: {reports: {destination: lake}}
pipelines:
  to_file: {source: files, destination: duckdb, dataset_name: in_file}
  to_lake: {source: files, destination: lake, dataset_name: in_lake}
caches:
  c:
    inputs: [in_lake]
    outputs: [{dataset: reports, tables: {ids: {checks: [{unique: id}, {condition: id < 0, severity: warn}]}}}]
transformations: {t: {cache: c}}`,
	"transformations/t/ids.sql": "SELECT id FROM new.orders",
	"in/orders.jsonl": `{"_dlt_id": "first", "id": 9007199254740993, "note": "<b id=bold>x</b>", "tags": ["mine"]}
{"id": 2, "tags": ["theirs"]}`,
	"private.csv": "word\nhidden\n",
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs the project, and serves it until the test ends.
func serve(t *testing.T) (*runner.Project, *url.URL) {
	root := t.TempDir()
	for name, text := range projectFiles {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o666))
	}
	project, err := runner.Open(root)
	check(t, err)
	_, err = project.Run(t.Context(), runner.RunOptions{})
	check(t, err)
	server, err := dashboard.Listen(project, 0)
	check(t, err)
	done := make(chan error)
	go func() { done <- server.Serve(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })
	address, err := url.Parse(server.URL("", ""))
	check(t, err)
	return project, address
}

func request(t *testing.T, method, address, host, body string) (int, string) {
	t.Helper()
	r, err := http.NewRequest(method, address, strings.NewReader(body))
	check(t, err)
	r.Host = host
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

func TestOnlyTheHolderOfTheAddressIsServed(t *testing.T) {
	_, address := serve(t)
	for _, c := range []struct {
		address, host string
		want          int
	}{
		{address.String(), "", http.StatusOK},
		{address.String(), "localhost:8080", http.StatusOK},
		{address.String(), "example.com", http.StatusForbidden},
		{address.String() + "x", "", http.StatusForbidden},
		{"http://" + address.Host + "/api/project", "", http.StatusForbidden},
	} {
		if got, _ := request(t, "GET", c.address, c.host, ""); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestConsoleOnlyReadsTheDataset(t *testing.T) {
	project, address := serve(t)
	root := project.Manifest().Root
	t.Chdir(root)
	for _, dataset := range []string{"in_file", "in_lake"} {
		endpoint := address.JoinPath("api/query").String() + "&dataset=" + dataset
		for query, want := range map[string]string{
			"SELECT max(id) FROM orders; -- exact":         `[["9007199254740993"]]`,
			"FROM range(1000000000)":                       `"more":true`,
			"DESCRIBE orders":                              `"note"`,
			"SELECT count(*) FROM " + dataset + ".orders":  `[["2"]]`,
			"DELETE FROM orders":                           "single SELECT",
			"SELECT 1; SELECT 2":                           "single SELECT",
			"COPY orders TO '" + root + "/lake/in_lake/a'": "single SELECT",
			"FROM read_csv('" + root + "/private.csv')":    "not allowed",
			"FROM '" + root + "/private.csv'":              "files cannot be read",
			"FROM 'private.csv'":                           `"error"`,
		} {
			if _, got := request(t, "POST", endpoint, "", query); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
				t.Errorf("%s: %s: got %.300s, want %s", dataset, query, got, want)
			}
		}
	}
	// The page holds nothing, so a load goes through, and shows.
	_, err := project.RunPipeline(t.Context(), "to_file", runner.PipelineOptions{Limit: 1})
	check(t, err)
	if _, got := request(t, "GET", address.JoinPath("api/loads").String()+"&dataset=in_file", "", ""); strings.Count(got, "load_id") != 2 {
		t.Errorf("the loads are %s", got)
	}
}

func TestPagesInChromium(t *testing.T) {
	testenv.Slow(t)
	chromium := testenv.Tool(t, "chromium")
	_, address := serve(t)
	for place, wanted := range map[string][]string{
		"":                           {`class="node transformation"`, ">succeeded<", ">passed<", "2 rows failed"},
		"dataset=in_lake":            {"<title>2 rows at ", ">orders__tags</a>"},
		"dataset=in_file&tab=tables": {">9007199254740993<", "&lt;b id=bold&gt;x", "table=orders__tags&amp;parent=first"},
		"dataset=in_lake&tab=tables&table=orders__tags&parent=first": {">mine<", "Rows 1 to 1"},
		"dataset=in_lake&tab=schema":                                 {">created<"},
		"dataset=reports&tab=sql&sql=SELECT+40%2B2":                  {">42<"},
	} {
		page := render(t, chromium, address.String()+"#"+place)
		for _, want := range wanted {
			if !strings.Contains(page, want) {
				t.Errorf("#%s lacks %s:\n%s", place, want, page)
			}
		}
	}
}

// render returns the page's main part once its requests are answered.
func render(t *testing.T, chromium, address string) string {
	profile, err := os.MkdirTemp("", "silt-chromium-") // its helpers may still write there after it ends
	check(t, err)
	defer func() { _ = os.RemoveAll(profile) }()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profile, "--virtual-time-budget=10000", "--dump-dom", address,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, args...).Output()
	check(t, err)
	_, main, _ := strings.Cut(string(dom), "<main")
	main, _, _ = strings.Cut(main, "</main>")
	return main
}
