package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"silt/internal/store"
	"silt/internal/testenv"
)

// temporalProject is one project, checked out in as many folders as there are processes.
type temporalProject struct {
	t        *testing.T
	address  string
	s3       testenv.S3
	input    string
	manifest string
}

func newTemporalProject(t *testing.T) *temporalProject {
	p := &temporalProject{t: t, address: testenv.Temporal(t), s3: testenv.MinIO(t), input: t.TempDir()}
	postgres := testenv.Postgres(t)
	conn, err := pgx.Connect(t.Context(), postgres)
	check(t, err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE big AS SELECT id, repeat(md5(id::text), 8) AS body FROM generate_series(1, 300000) AS id")
	check(t, err)
	check(t, conn.Close(t.Context()))
	p.manifest = fmt.Sprintf(`
sources:
  files: {type: filesystem, bucket_url: %[1]q, resources: [{name: t, only_new_files: true, incremental: id}]}
  table: {type: sql_database, credentials: %[3]q, table_names: [big]}
destinations:
  lake: {type: delta, bucket_url: "s3://%[2]s/lake"}
  db: {type: postgres, credentials: %[3]q, staging: "s3://%[2]s/lake"}
pipelines:
  far: {source: files, destination: lake, dataset_name: far}
  near: {source: files, destination: lake, dataset_name: near}
  copy: {source: table, destination: db, dataset_name: copy}
`, p.input, p.s3.Bucket, postgres)
	// The files disagree on the type of v, and a later one makes two keys collide.
	for file, value := range []string{"1", `"row-marker"`, "2.5", `7,"V":8`, "true", "3"} {
		var text bytes.Buffer
		for i := range 100_000 {
			fmt.Fprintf(&text, `{"id":%d,"v":%s,"l":[%d],"pad":"%020d"}`+"\n", file*100_000+i, value, i, i)
		}
		check(t, os.WriteFile(filepath.Join(p.input, fmt.Sprint(file, ".jsonl")), text.Bytes(), 0o666))
	}
	return p
}

func (p *temporalProject) folder() string {
	dir := p.t.TempDir()
	check(p.t, os.WriteFile(filepath.Join(dir, "dlt_project.yml"), []byte(p.manifest), 0o666))
	return dir
}

func (p *temporalProject) silt(args ...string) string {
	return silt(p.t, p.folder(), p.s3.Environ(), args...)
}

// process is a running command, with the lines that it logs.
type process struct {
	*exec.Cmd
	t     *testing.T
	lines chan string
}

func (p *temporalProject) start(args ...string) process {
	cmd := exec.Command("silt", append(args, "--temporal", p.address)...)
	cmd.Dir, cmd.Env = p.folder(), append(append(testenv.Environ(), p.s3.Environ()...), "RUNTIME__WORKERS=1")
	stderr, err := cmd.StderrPipe()
	check(p.t, err)
	check(p.t, cmd.Start())
	started := process{cmd, p.t, make(chan string, 10_000)}
	go func() {
		for scanner := bufio.NewScanner(stderr); scanner.Scan(); {
			started.lines <- scanner.Text()
		}
		close(started.lines)
	}()
	p.t.Cleanup(started.kill)
	return started
}

func (p process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// await returns the next line that holds some text.
func (p process) await(text string) string {
	p.t.Helper()
	var seen []string
	for deadline := time.After(3 * time.Minute); ; {
		select {
		case line, open := <-p.lines:
			if strings.Contains(line, text) {
				return line
			}
			if seen = append(seen, line); open {
				continue
			}
		case <-deadline:
		}
		p.t.Fatalf("%v never logged %q:\n%s", p.Args, text, strings.Join(seen, "\n"))
	}
}

func (p *temporalProject) expectNothingStaged() {
	p.t.Helper()
	bucket, err := store.Open(p.t.Context(), p.s3.URL, p.s3.Credentials)
	check(p.t, err)
	objects, err := bucket.List(p.t.Context(), store.Query{})
	check(p.t, err)
	for _, o := range objects {
		if strings.Contains(o.Key, "_dlt_staging") {
			p.t.Errorf("%s was left behind", o.Key)
		}
	}
}

func (p *temporalProject) expectSameTables() {
	p.t.Helper()
	for _, query := range []string{
		"SELECT column_name, column_type FROM (DESCRIBE t)",
		"SELECT count(*), sum(hash(COLUMNS(c -> c NOT LIKE '_dlt%'), id)) FROM t",
		"SELECT count(*), sum(hash(id, value)) FROM t JOIN t__l ON t._dlt_id = t__l._dlt_parent_id",
	} {
		if far, near := p.silt("dataset", "far", "query", query), p.silt("dataset", "near", "query", query); far != near {
			p.t.Errorf("%s\non Temporal:\n%s\nin one process:\n%s", query, far, near)
		}
	}
}

func (p *temporalProject) expectCleanHistory(workflowLine string) {
	p.t.Helper()
	_, id, _ := strings.Cut(workflowLine, "workflow=")
	id, _, _ = strings.Cut(id, " ")
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	history, err := exec.CommandContext(ctx, testenv.Tool(p.t, "temporal"), "workflow", "show", "--detailed", "--address", p.address, "-w", id).Output()
	check(p.t, err)
	for _, text := range []string{"row-marker", p.s3.Credentials.AWSSecretAccessKey.Reveal()} {
		if bytes.Contains(history, []byte(text)) || !bytes.Contains(history, []byte("extract")) {
			p.t.Errorf("the history holds %s, or is not readable:\n%.2000s", text, history)
		}
	}
}

func TestClusterTemporal(t *testing.T) {
	p := newTemporalProject(t)
	p.silt("pipeline", "near", "run")

	t.Log("Ctrl-C cancels the run")
	first := p.start("worker")
	client := p.start("pipeline", "far", "run")
	first.await("extract")
	first.await("extract")
	check(t, client.Process.Signal(syscall.SIGINT))
	client.await("interrupted")
	first.await("clean")
	p.expectNothingStaged()
	if info := p.silt("pipeline", "far", "info"); strings.Contains(info, "t__l") {
		t.Errorf("a cancelled run loaded rows:\n%s", info)
	}

	t.Log("a worker is killed in a split, and so is the client")
	client = p.start("pipeline", "far", "run")
	workflow := client.await("workflow=")
	first.await("extract")
	first.await("extract")
	second, third := p.start("worker"), p.start("worker")
	first.kill()
	client.kill()
	p.silt("pipeline", "far", "run", "--temporal", p.address)
	p.expectCleanHistory(workflow)
	p.silt("pipeline", "far", "run", "--temporal", p.address)
	p.expectSameTables()

	t.Log("ranges of a table reach a database through staging")
	p.silt("pipeline", "copy", "run", "--temporal", p.address)
	if got := p.silt("dataset", "copy", "query", "SELECT count(*) || '/' || count(DISTINCT id) AS n FROM big"); got != "n\n300000/300000\n" {
		t.Errorf("got %q", got)
	}

	t.Log("a bad row fails the run and stays out of the history")
	check(t, os.WriteFile(filepath.Join(p.input, "bad.jsonl"), []byte(`{"id":"row-marker"}`), 0o666))
	client = p.start("pipeline", "far", "run")
	workflow = client.await("workflow=")
	client.await("bad.jsonl:1")
	p.expectCleanHistory(workflow)
	p.expectNothingStaged()

	t.Log("workers refuse a client whose manifest differs")
	p.manifest = strings.Replace(p.manifest, "incremental: id", "incremental: v", 1)
	p.start("pipeline", "far", "run").await("its manifest differs")
	second.kill()
	third.kill()
}

// secured puts TLS and a check of the API key before the server, as Temporal Cloud does.
// It returns the manifest's `temporal` section, but for the key.
func (p *temporalProject) secured(key string) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.address})
	plain := &http.Transport{Protocols: &http.Protocols{}}
	plain.Protocols.SetUnencryptedHTTP2(true)
	forward.Transport, forward.ErrorLog = plain, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	p.t.Cleanup(front.Close)
	authority := filepath.Join(p.t.TempDir(), "ca.pem")
	check(p.t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o666))
	p.address = front.Listener.Addr().String()
	return fmt.Sprintf("temporal:\n  tls: {ca_file: %q}\n", authority)
}

func TestClusterTemporalDividesRESTParentsOverTLS(t *testing.T) {
	var asked atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rows := make([]string, 3)
		if r.URL.Path == "/posts" {
			rows = make([]string, 100)
		} else {
			asked.Add(1)
		}
		for i := range rows {
			rows[i] = fmt.Sprintf(`{"id":%d,"from":%q}`, i, r.URL.Path)
		}
		_, _ = fmt.Fprintf(w, "[%s]", strings.Join(rows, ","))
	}))
	defer api.Close()
	p := &temporalProject{t: t, address: testenv.Temporal(t), s3: testenv.MinIO(t)}
	p.manifest = fmt.Sprintf(`
sources:
  api:
    type: rest_api
    client: {base_url: %q}
    resources: [posts, {name: comments, endpoint: "posts/{resources.posts.id}/comments"}]
destinations:
  lake: {type: delta, bucket_url: "s3://%s/lake"}
pipelines:
  far: {source: api, destination: lake, dataset_name: far}
`, api.URL, p.s3.Bucket) + p.secured("the-right-key") + "  api_key: the-right-key\n"
	first, second := p.start("worker"), p.start("worker")
	p.silt("pipeline", "far", "run", "--temporal", p.address)
	first.await("extract")
	second.await("extract")
	got := p.silt("dataset", "far", "query", `SELECT (SELECT count(*) FROM posts) || '/' || count(*) || '/' || count(DISTINCT "from") AS n FROM comments`)
	if got != "n\n100/300/100\n" || asked.Load() != 100 {
		t.Errorf("got %q from %d requests for comments", got, asked.Load())
	}

	p.manifest = strings.Replace(p.manifest, "the-right-key", "a-wrong-key", 1)
	if line := p.start("pipeline", "far", "run").await("Unauthorized"); strings.Contains(line, "a-wrong-key") {
		t.Errorf("the key shows: %s", line)
	}
}

func TestClusterTemporalLoadsManyWideTablesOnce(t *testing.T) {
	const tables, columns = 200, 200
	p := &temporalProject{t: t, address: testenv.Temporal(t), s3: testenv.MinIO(t), input: t.TempDir()}
	var fields, lists []string
	for i := range columns {
		fields = append(fields, fmt.Sprintf(`"a_measurement_with_a_long_name_%d": 1`, i))
	}
	for i := range tables {
		lists = append(lists, fmt.Sprintf(`"list%d": [{%s}]`, i, strings.Join(fields, ",")))
	}
	check(t, writeFile(filepath.Join(p.input, "t.jsonl"), "{"+strings.Join(lists, ",")+"}"))
	p.manifest = fmt.Sprintf(`
sources: {t: {type: filesystem, bucket_url: %q}}
destinations: {lake: {type: filesystem, loader_file_format: parquet, bucket_url: %q}}
pipelines: {p: {source: t, destination: lake, dataset_name: ds}}`, p.input, t.TempDir())
	p.start("worker")
	if report := p.silt("pipeline", "p", "run", "--temporal", p.address); !strings.Contains(report, "t__list199: new table, 203 columns") {
		t.Errorf("got %.2000s", report)
	}
	if got := p.silt("dataset", "ds", "query", "SELECT count(*) AS n FROM t__list199"); got != "n\n1\n" {
		t.Errorf("got %q", got)
	}
}
