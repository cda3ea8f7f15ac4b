package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"silt/internal/env"
	"silt/internal/record"
	"silt/internal/source"
	"silt/internal/source/rest"
)

// cluster is a run whose splits go to other processes.
type cluster struct {
	source.Run
	source.Sink
	rows []string
}

func (*cluster) Selected(string) bool { return true }
func (*cluster) Limit() int64         { return 0 }
func (*cluster) Parts() int           { return 3 }
func (*cluster) Distributed() bool    { return true }

func (c *cluster) Emit(chunk source.Chunk) error {
	return chunk.Batch.Decode(new(record.Row), record.VisitFunc(func(row *record.Row) error {
		c.rows = append(c.rows, chunk.Resource+row.Tokens[1].Text)
		return nil
	}))
}

func TestDistributedSplitsShareOutTheParents(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		return fmt.Sprintf(`[{"n": %d}]`, number(r, "of"))
	})
	opened, err := project(t, address, "paginator: single_page",
		`[{name: p, data: [{id: 1}, {id: 2}, {id: 3}, {id: 4}, {id: 5}]}, {name: c, endpoint: {params: {of: "{resources.p.id}"}}}]`).Open()
	if err != nil {
		t.Fatal(err)
	}
	open := func() *rest.Source {
		s, err := rest.Open(env.New("", ""), opened.Manifest().Sources[0])
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	run := &cluster{}
	splits, err := open().Splits(t.Context(), run)
	if err != nil || len(splits) != 3 {
		t.Fatalf("%d splits, %v", len(splits), err)
	}
	for _, split := range splits {
		if err := open().Read(t.Context(), run, split, run); err != nil {
			t.Fatal(err)
		}
	}
	if slices.Sort(run.rows); fmt.Sprint(run.rows) != "[c1 c2 c3 c4 c5 p1 p2 p3 p4 p5]" {
		t.Errorf("the splits gave %v", run.rows)
	}
}

// BenchmarkDependent loads 2,000 parents of two pages each from a server with no latency, whose work it includes.
func BenchmarkDependent(b *testing.B) {
	rows := strings.Repeat(`,{"id": 12345, "amount": 19.9, "status": "paid", "issued": "2031-03-05T10:00:00Z", "note": "Leave it by the door"}`, 32)[1:]
	address := serve(b, func(_ http.ResponseWriter, r *http.Request) string {
		switch {
		case r.URL.Path == "/plots":
			return `{"data": [` + strings.Repeat(`,{"id": 1}`, 2000)[1:] + `]}`
		case r.URL.RawQuery == "":
			return `{"data": [` + rows + `], "next": "?page=2"}`
		}
		return `{"data": [` + rows + `]}`
	})
	p := project(b, address, "paginator: json_link",
		`[plots, {name: trees, parallelized: true, write_disposition: replace, include_from_parent: id, endpoint: "plots/{resources.plots.id}/trees"}]`)
	for b.Loop() {
		p.Run()
	}
	b.ReportMetric(float64(b.N)*4000/b.Elapsed().Seconds(), "pages/s")
}
