package rest_test

import (
	"fmt"
	"net/http"
	"slices"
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
