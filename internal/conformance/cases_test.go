package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// recordedCase is a file of testdata/cases, which testdata/README.md describes.
type recordedCase struct {
	Resource map[string]json.RawMessage
	REST     json.RawMessage
	NotFor   []string `json:"not_for"`
	Runs     []recordedRun
	Expect   []struct {
		Error  bool
		Tables map[string]recordedTable
	}
}

type recordedRun struct {
	Rows         []json.RawMessage
	File         string
	Text         *string
	HTTP         json.RawMessage
	Hints        map[string]json.RawMessage
	FreshMachine bool   `json:"fresh_machine"`
	StableIDs    bool   `json:"stable_ids"`
	ErrorHas     string `json:"error_has"`
	ErrorLacks   string `json:"error_lacks"`
}

type recordedTable struct {
	Columns map[string]string
	Rows    []map[string]json.RawMessage
}

func TestCases(t *testing.T) {
	serverless := []string{"duckdb", "delta", "parquet"}
	paths, err := filepath.Glob("testdata/cases/*/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	onEach(t, func(t *testing.T, b *backend) {
		for i, path := range paths {
			if testing.Short() && serverless[i%len(serverless)] != b.kind {
				continue // each case on one destination
			}
			var c recordedCase
			text, err := os.ReadFile(path)
			must(t, cmp.Or(err, json.Unmarshal(text, &c)))
			if !slices.Contains(c.NotFor, b.kind) {
				t.Run(strings.TrimSuffix(strings.TrimPrefix(path, "testdata/cases/"), ".json"), func(t *testing.T) {
					t.Parallel()
					c.play(b.newProject(t))
				})
			}
		}
	})
}

func (c *recordedCase) play(p *project) {
	var h history
	for i, run := range c.Runs {
		if run.FreshMachine {
			p.forget()
		}
		started := time.Now()
		err := c.load(p, run, i+1)
		if (err != nil) != c.Expect[i].Error || err != nil && !strings.Contains(err.Error(), run.ErrorHas) || run.ErrorLacks != "" && strings.Contains(fmt.Sprint(err), run.ErrorLacks) {
			p.t.Fatalf("run %d: got error %v, want failure: %t, with %q and without %q", i+1, err, c.Expect[i].Error, run.ErrorHas, run.ErrorLacks)
		}
		got, loads := p.read()
		h.add(started, loads, run.StableIDs)
		want := dataset{}
		for name, recorded := range c.Expect[i].Tables {
			want[name] = recorded.table()
			p.widen(got, name, want[name])
		}
		h.canonical(want, true)
		h.canonical(got, false)
		if problem := difference(want, got); problem != "" {
			p.t.Fatalf("run %d: %s", i+1, problem)
		}
	}
}

func (c *recordedCase) load(p *project, run recordedRun, number int) error {
	if c.REST != nil {
		server := serve(p.t, run.HTTP)
		defer server.finish()
		var source map[string]json.RawMessage
		must(p.t, json.Unmarshal(server.substitute(c.REST), &source))
		source["type"] = json.RawMessage(`"rest_api"`)
		p.declare(source)
		return p.start().wait()
	}
	var text bytes.Buffer
	for _, r := range run.Rows {
		must(p.t, json.Compact(&text, r))
		text.WriteByte('\n')
	}
	p.input = p.t.TempDir()
	p.write(cmp.Or(run.File, fmt.Sprintf("run%d.jsonl", number)), *cmp.Or(run.Text, new(text.String())))
	resource := maps.Clone(c.Resource)
	maps.Copy(resource, run.Hints)
	p.declareFiles(resource)
	return p.start().wait()
}

func (recorded recordedTable) table() *table {
	t := &table{columns: recorded.Columns}
	for _, values := range recorded.Rows {
		r := row{}
		for column, raw := range values {
			text := string(raw)
			if t.columns[column] != "json" {
				_ = json.Unmarshal(raw, &text) // anything but a string stays as it is written
			}
			r[column] = text
		}
		t.rows = append(t.rows, r)
	}
	return t
}

// widen allows for what files cannot express: JSON, Delta's times of day, and a plain table without rows.
func (p *project) widen(got dataset, name string, want *table) {
	if p.kind == "parquet" && got[name] == nil && len(want.rows) == 0 {
		got[name] = &table{columns: want.columns}
	}
	if got[name] == nil || p.kind != "parquet" && p.kind != "delta" {
		return
	}
	for column, kind := range want.columns {
		if got[name].columns[column] == "text" && (kind == "json" || kind == "time" && p.kind == "delta") {
			got[name].columns[column] = kind
		}
	}
}
