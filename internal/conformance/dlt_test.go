package conformance

import (
	"fmt"
	"strings"
	"testing"

	"silt/internal/testenv"
)

func (p *project) runDlt(args ...string) string {
	p.t.Helper()
	args = append([]string{"testdata/run_dlt.py", p.kind, p.location, p.input}, args...)
	return strings.TrimSpace(string(testenv.Output(p.t, testenv.DltPython(p.t), args...)))
}

// ask returns the one value of a query, as silt reads the dataset.
func (p *project) ask(query string) string {
	p.t.Helper()
	_, result, _ := strings.Cut(p.run("dataset", "ds", "query", "SELECT '<' || ("+query+") || '>' AS answer"), "<")
	result, _, _ = strings.Cut(result, ">")
	return result
}

// Each turn adds a row at the saved cursor value, and one past it.
func TestDltAndSiltTakeTurns(t *testing.T) {
	testenv.DltPython(t)
	onEach(t, func(t *testing.T, b *backend) {
		for _, turns := range [][]string{{"dlt", "silt", "dlt", "silt"}, {"silt", "dlt", "silt"}} {
			p := b.newProject(t)
			resources := []any{object{"name": "log", "primary_key": "id", "incremental": object{"cursor_path": "seq"}}}
			isSQL := b.kind == "duckdb" || b.kind == "postgres"
			if isSQL {
				resources = append(resources, object{"name": "last", "primary_key": "id", "write_disposition": "merge"})
			}
			p.declareFiles(resources...)
			var ids []string
			for i, tool := range turns {
				const form = `{"id": %d, "seq": %d, "tags": [%[1]d], "at": "2024-01-02T03:04:05.5Z", "new%[3]d": "a,\"b"}`
				p.write(fmt.Sprint(i, ".jsonl"), fmt.Sprintf(form, 2*i, i, i), fmt.Sprintf(form, 2*i+1, i+1, i))
				ids = append(ids, fmt.Sprint(2*i), fmt.Sprint(2*i+1))
				want := strings.Join(ids, " ")
				if p.forget(); tool == "silt" {
					p.run()
				} else if got := p.runDlt(); got != want && b.kind != "delta" {
					t.Errorf("%v, turn %d: dlt reads %s", turns, i, got)
				}
				got := p.ask(`SELECT string_agg(value, ' ' ORDER BY value) || ' ' || count(new0) || min(new0) || count(DISTINCT "at")
					FROM log JOIN log__tags ON _dlt_parent_id = log._dlt_id`)
				if got != want+` 2a,"b1` {
					t.Errorf("%v, turn %d: silt reads %s", turns, i, got)
				}
				if isSQL {
					p.expect("last", "id", want)
					p.expect("last__tags", "value", want)
				}
			}
		}
	}, append([]string{"csv", "jsonl"}, allKinds...)...)
}

// dlt adds neither _dlt_id nor _dlt_load_id to the rows of an Arrow table.
func TestDatasetFromDltsArrowPath(t *testing.T) {
	testenv.DltPython(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		p.write("a.jsonl", `{"id": 1, "v": "old"}`, `{"id": 2, "v": "old"}`)
		p.runDlt("arrow")
		p.write("a.jsonl", `{"id": 2, "v": "new"}`, `{"id": 3, "v": "new"}`)
		p.declareFiles(object{"name": "log", "primary_key": "id", "write_disposition": "merge"})
		p.run()
		p.expect("log", "id, v", "1:old 2:new 3:new")
		if got := p.ask("SELECT count(*) FROM log"); got != "3" {
			t.Errorf("silt reads %s rows", got)
		}
	})
}
