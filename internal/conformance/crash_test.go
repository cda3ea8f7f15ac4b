package conformance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"silt/internal/schema"
	"silt/internal/testenv"
)

// shop is a project with a resource for each way of loading, all with child tables, and a transformation t.
func shop(b *backend, t *testing.T) *project {
	p := b.newProject(t)
	outputs := object{"copied": "copied", "totals": object{"write_disposition": "merge", "primary_key": "one", "fold": object{"n": "sum"}}}
	p.declareTransformation("by_cursor", outputs, map[string]string{
		"copied": "SELECT seq FROM new.by_cursor",
		"totals": "SELECT 1 AS one, count(*) AS n FROM new.by_cursor GROUP BY ALL",
	})
	p.declareFiles(
		object{"name": "by_cursor", "incremental": object{"cursor_path": "seq"}},
		object{"name": "by_file", "only_new_files": true},
		object{"name": "merged", "only_new_files": true, "write_disposition": "merge", "primary_key": "id"},
		object{"name": "replaced", "write_disposition": "replace"},
	)
	return p
}

const batchRows = 20

// deliver adds a file of the shop's input. Half of its keys are in the one before, and it has a new column.
func (p *project) deliver(batch int) {
	var lines []string
	for i := range batchRows {
		lines = append(lines, fmt.Sprintf(`{"seq": %d, "id": %d, "tags": ["%d", "%[1]d"], "extra%d": true}`, batch*batchRows+i, batch*batchRows/2+i, batch, batch%3))
	}
	p.write(fmt.Sprintf("%03d.jsonl", batch), lines...)
}

// expectShop compares the tables with those of clean runs over so many files.
func (p *project) expectShop(batches int) {
	p.t.Helper()
	tables, loads := p.read()
	if problem := shopProblem(tables, batches); problem != "" {
		p.t.Fatal(problem)
	}
	for _, r := range tables["by_file"].rows {
		if !strings.Contains(strings.Join(loads, " "), r[schema.LoadID]) {
			p.t.Fatalf("load %s is not complete", r[schema.LoadID])
		}
	}
}

func shopProblem(tables dataset, batches int) string {
	for _, name := range []string{"by_cursor", "by_file", "merged", "replaced"} {
		if tables[name] == nil || tables[name+"__tags"] == nil {
			return "table " + name + " or its child is missing"
		}
		want, seqs := map[string]int{}, map[string]string{}
		for seq := range batches * batchRows {
			if name != "merged" || seq%batchRows < batchRows/2 || seq/batchRows == batches-1 {
				want["row "+fmt.Sprint(seq)], want["tag of "+fmt.Sprint(seq)] = 1, 2
			}
		}
		for _, r := range tables[name].rows {
			seqs[r[schema.ID]] = r["seq"]
			want["row "+r["seq"]]--
		}
		for _, r := range tables[name+"__tags"].rows {
			want["tag of "+seqs[r[schema.ParentID]]]--
		}
		for what, missing := range want {
			if missing != 0 {
				return fmt.Sprintf("after %d files, %s has %+d of %s", batches, name, -missing, what)
			}
		}
	}
	return ""
}

// With no cursor, only the record of what the dead run read keeps the next from reading it again.
func TestPlainAppendThatDiedWhileFinishing(t *testing.T) {
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		p.declareFiles(object{"name": "t"})
		p.write("a.jsonl", `{"id": 1}`)
		obstacle := p.location + "/ds/_dlt_loads"
		must(t, os.MkdirAll(p.location+"/ds", 0o700))
		must(t, os.Symlink("nowhere", obstacle))
		if p.start().wait() == nil {
			t.Fatal("the run succeeded")
		}
		must(t, os.Remove(obstacle))
		p.forget()
		p.write("b.jsonl", `{"id": 2}`)
		p.run()
		p.expect("t", "id", "1 2")
		p.run() // this one is meant
		p.expect("t", "id", "1 1 2 2")
	}, "delta", "parquet")
}

func TestFullDisk(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p, failures := shop(b, t), 0
		for batch, blocks := range []int{4, 16, 0, 1, 3, 8, 24, 64, 600} {
			p.deliver(batch)
			run := p.command()
			run.Path, run.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`trap '' XFSZ; ulimit -f %d; exec "$@"`, blocks), "sh"}, run.Args...)
			must(t, run.Start())
			if run.wait() != nil {
				failures++
			}
			if batch%2 == 0 {
				p.forget()
			}
			p.run()
			p.expectShop(batch + 1)
		}
		if failures < 3 {
			t.Errorf("only %d runs met the limit", failures)
		}
	}, "duckdb", "delta", "parquet")
}

// cutter stands before a server, and cuts a connection at the nth thing that clients send.
type cutter struct {
	countdown atomic.Int64
	deliver   atomic.Bool // the server gets it, and only its reply is lost
}

func (c *cutter) relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
		_, _ = io.Copy(io.Discard, server)
		close(drained)
	}()
	for buffer := make([]byte, 1<<20); ; {
		n, err := client.Read(buffer)
		cut := err != nil || c.countdown.Add(-1) == 0
		if cut {
			_ = client.Close()
		}
		if !cut || c.deliver.Load() {
			_, _ = server.Write(buffer[:n])
		}
		if cut {
			_ = server.(*net.TCPConn).CloseWrite()
			<-drained
			return
		}
	}
}

func TestConnectionCutAtEveryMessage(t *testing.T) {
	onEach(t, func(t *testing.T, b *backend) {
		for _, deliver := range []bool{false, true} {
			t.Run(fmt.Sprint("delivered=", deliver), func(t *testing.T) {
				t.Parallel()
				p, c := b.newProject(t), new(cutter)
				c.deliver.Store(deliver)
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				must(t, err)
				defer func() { _ = listener.Close() }()
				server, _ := url.Parse(p.location)
				go func() {
					for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
						go c.relay(client, server.Host)
					}
				}()
				cutOff := p.elsewhere()
				cutOff.location = strings.Replace(p.location, server.Host, listener.Addr().String(), 1)
				for _, project := range []*project{p, cutOff} {
					project.declareFiles(object{"name": "log", "only_new_files": true}, object{"name": "last", "only_new_files": true, "write_disposition": "merge", "primary_key": "key"})
				}
				var want []string
				for n := int64(1); c.countdown.Load() <= 0 && !t.Failed(); n++ {
					id := fmt.Sprint(1000 + n)
					p.write(id+".jsonl", `{"key": 1, "id": `+id+`, "tags": [`+id+`]}`)
					c.countdown.Store(n)
					_ = cutOff.start().wait()
					cutOff.forget()
					p.run()
					want = append(want, id)
					tables, _ := p.read()
					if all := strings.Join(want, " "); tables.text("log", "id") != all || tables.text("log__tags", "value") != all || tables.text("last", "id")+tables.text("last__tags", "value") != id+id {
						t.Errorf("cut at message %d: %s; %s", n, tables.text("log", "id"), tables.text("last", "id"))
					}
				}
			})
		}
	}, "postgres")
}

func TestOverlappingRuns(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		all := func(runs ...*process) {
			for _, run := range runs {
				must(t, run.wait())
			}
		}
		p := shop(b, t)
		second, third := p.elsewhere(), p.elsewhere()
		for batch := range testenv.Size(2, 4) { // one pipeline, from its first run on, also twice in one folder
			p.deliver(batch)
			all(p.start(), second.start(), third.start(), p.start())
			p.expectShop(batch + 1)
		}
		for range testenv.Size(1, 3) { // two pipelines, one table, and no dataset yet
			p := b.newProject(t)
			q := p.elsewhere()
			p.declareFiles(object{"name": "t", "file_glob": "p*", "write_disposition": "merge", "primary_key": "id"})
			q.declareFiles(object{"name": "t", "file_glob": "q*", "write_disposition": "merge", "primary_key": "id"})
			for round := range 2 {
				p.write("p.jsonl", fmt.Sprintf(`{"id": 1, "p": %d, "tags": ["p"]}`, round), `{"id": 3, "tags": ["both"]}`)
				q.write("q.jsonl", fmt.Sprintf(`{"id": 2, "q": %d, "tags": ["q"]}`, round), `{"id": 3, "tags": ["both"]}`)
				all(p.start(), q.start("pipeline", "q", "run"))
				p.expect("t", "id, p, q", fmt.Sprintf("1:%d: 2::%[1]d 3::", round))
				p.expect("t__tags", "value", "both p q")
			}
		}
	})
}

func TestInterrupt(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		var hang atomic.Bool
		waiting := make(chan struct{}, 1)
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.RawQuery == "":
				w.Header().Set("Link", `</t?more>; rel="next"`)
				_, _ = fmt.Fprint(w, `[{"id": 1}]`)
			case hang.Load():
				waiting <- struct{}{}
				<-r.Context().Done()
			default:
				_, _ = fmt.Fprint(w, `[{"id": 2}]`)
			}
		}))
		defer api.Close()
		p := b.newProject(t)
		p.declare(object{"type": "rest_api", "client": object{"base_url": api.URL}, "resources": []any{object{"name": "t", "write_disposition": "replace"}}})
		p.run()
		hang.Store(true)
		run := p.start()
		<-waiting
		must(t, run.Process.Signal(os.Interrupt))
		if err := run.wait(); run.ProcessState.ExitCode() != 130 {
			t.Errorf("got %v, want exit status 130", err)
		}
		p.expect("t", "id", "1 2")

		p = shop(b, t) // and at any time: a run that says it succeeded has
		for batch := range testenv.Size(3, 8) {
			p.deliver(batch)
			run := p.start()
			time.Sleep(time.Duration(batch*batch) * 6 * time.Millisecond)
			_ = run.Process.Signal(os.Interrupt)
			if run.Wait() != nil {
				p.run()
			}
			p.expectShop(batch + 1)
		}
	})
}
