package desttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
)

// Run tests a destination. Each case has a dataset of its own in it.
func Run(t *testing.T, config *manifest.Destination) {
	for name, test := range map[string]func(*Harness){
		"empty": emptyDataset, "types": everyType, "append": appendAndEvolve, "replace": replace, "merge": mergeByKey,
		"history": history, "recreate": recreateAndDrop, "repeat": repeatedLoad, "conflict": staleState, "rejected": rejectedLoad,
		"loads": scanByLoad, "overlap": overlappingCommits, "drop": dropDataset, "fresh": freshMerge, "interrupted": interruptedCommit,
		"numbers": numberedCommits, "dropped_meanwhile": dropDuringALoad, "same_id": sameLoadID, "older_run": olderRunCommitsLast,
		"delete": deleteRows, "delete_version": deleteOneVersion, "loads_since": loadsSince,
		"changes": changesOfRandomLoads, "history_changes": changesOfHistory, "unknown_changes": changesNotKnown,
	} {
		t.Run(name, func(t *testing.T) { test(New(t, config, "ds_"+name)) })
	}
}

func emptyDataset(h *Harness) {
	if head := h.Head("p"); len(head.Tables) > 0 || head.State != nil || len(head.Schemas) > 0 {
		h.T.Errorf("head: %+v", head)
	}
	h.Expect(schema.LoadsTable, "load_id", "")
	h.Must(h.Open().Drop(h.T.Context()))
}

func everyType(h *Harness) {
	const columns = `* EXCLUDE (_dlt_load_id, doc), json(doc)`
	want := h.Text(columns, "SELECT *, 0 AS _dlt_load_id FROM ("+EveryType+")")
	h.Load(Append, "t", EveryType)
	h.Expect("t", columns, want)
	h.Load(Merge, "t", EveryType+" WHERE id = 4") // the other rows are rewritten
	h.Expect("t", columns, want)
}

func appendAndEvolve(h *Harness) {
	h.Load(Append, "t", "SELECT 1 AS a, 'x' AS file_index")
	h.Load(Append, "empty", "SELECT 1 AS a WHERE false")
	last := h.Commit(h.WithState(h.Package(Append, "t", "SELECT 2.5::DOUBLE AS b, 2 AS a"), "c2"))
	h.Expect("t", "a, file_index, b", "1:x:NULL 2:NULL:2.5")
	h.Expect("empty", "a", "")
	h.Expect(schema.LoadsTable, "count(*), min(status), min(schema_name)", "3:0:src")
	h.Expect(schema.VersionTable, "version", "1 2 3")
	h.Expect(schema.StateTable, "pipeline_name, _dlt_load_id", "p:"+last.ID)
	if head := h.Head("p"); head.State.Get("cursor") != "c2" || head.State.ID() != last.ID || head.LastLoad != last.ID || h.Head("other").State != nil {
		h.T.Errorf("head: %+v", head)
	}
	if stat, err := h.View().Stat(h.T.Context(), "t"); err != nil || stat.Rows != 2 {
		h.T.Errorf("stat: %+v, %v", stat, err)
	}
}

func replace(h *Harness) {
	h.Load(Append, Orders("1:ab", "2:c")...)
	h.Load(Replace, Orders("3:d")...)
	h.ExpectOrders("3:d")
	h.Load(Replace, Orders()[:2]...)
	h.ExpectOrders()
}

func mergeByKey(h *Harness) {
	h.Load(Merge, Orders("1:ab", "2:c")...)
	h.Load(Merge, Orders("3:d")...)
	h.Load(Merge, Orders("1:x", "4:e", "1:y")...)
	h.ExpectOrders("1:y", "2:c", "3:d", "4:e")
	h.Load(Merge, Orders("3:")[:2]...)
	h.Load(Merge, Orders()...)
	h.ExpectOrders("1:y", "2:c", "3:", "4:e")
}

func history(h *Harness) {
	for _, snapshot := range [][]string{{"1:a", "2:b"}, {"1:a", "2:c"}, {"2:b"}} {
		h.Load(History(), Orders(snapshot...)...)
	}
	h.Expect("orders", "id, v, _dlt_valid_to IS NULL", "1:a:false 2:b:false 2:b:true 2:c:false")
	h.Expect("orders__items", "item", "a b c")
}

func recreateAndDrop(h *Harness) {
	h.Load(Append, Orders("1:ab")...)
	fresh := h.Package(Append, "orders", "SELECT 'text' AS id")
	fresh.Families[0].Fresh = true
	h.Commit(fresh)
	h.Expect("orders", "* EXCLUDE _dlt_load_id", "text")
	if names := h.Head("p").Tables.Names(); len(names) != 1 {
		h.T.Errorf("tables: %v", names)
	}
	h.Load(load.Write{Disposition: load.Drop}, "orders", "SELECT 1 WHERE false")
	if names := h.Head("p").Tables.Names(); len(names) != 0 {
		h.T.Errorf("tables: %v", names)
	}
	h.Load(Append, Orders("2:c")...)
	h.ExpectOrders("2:c")
}

func freshMerge(h *Harness) {
	h.Load(Merge, Orders("1:a", "2:b")...)
	pkg := h.Package(Merge, "orders", "SELECT 'key' AS id, unnest([1, 2]) AS v")
	pkg.Families[0].Fresh = true
	h.Commit(pkg)
	if h.Expect("orders", "* EXCLUDE _dlt_load_id", "key:2"); len(h.Head("p").Tables) != 1 {
		h.T.Errorf("tables: %v", h.Head("p").Tables.Names())
	}
}

func repeatedLoad(h *Harness) {
	first := h.Commit(h.WithState(h.Package(Append, Orders("1:a")...), "1"))
	h.Commit(first)
	h.Commit(h.WithState(h.Package(Append, Orders("2:b")...), "2"))
	h.Commit(first)
	h.ExpectOrders("1:a", "2:b")
}

func staleState(h *Harness) {
	first, second := h.WithState(h.Package(Append, Orders("1:a")...), "1"), h.WithState(h.Package(Append, Orders("1:b")...), "1")
	h.Commit(first)
	h.ExpectConflict(second)
	h.ExpectOrders("1:a")
}

func rejectedLoad(h *Harness) {
	h.Load(Append, Orders("1:a")...)
	broken := h.WithState(h.Package(Replace, Orders("2:b")...), "2")
	broken.Families[0].Tables[1].Files[0].Path += ".missing"
	if err := h.Open().Commit(h.T.Context(), broken); err == nil || h.Head("p").State != nil {
		h.T.Errorf("got %v, and state %v", err, h.Head("p").State)
	}
	h.ExpectOrders("1:a")
}

func interruptedCommit(h *Harness) {
	h.Load(Append, Orders("1:a")...)
	ctx, cancel := context.WithCancel(h.T.Context())
	cancel()
	if err := h.Open().Commit(ctx, h.Package(Replace, Orders("2:b")...)); !errors.Is(err, context.Canceled) {
		h.T.Errorf("got %v", err)
	}
	h.ExpectOrders("1:a")
}

func scanByLoad(h *Harness) {
	first, second := h.Load(Merge, Orders("1:a", "2:b")...), h.Load(Merge, Orders("2:c", "3:d")...)
	h.Expect("orders", "id", "1", first.ID)
	h.Expect("orders__items", "item", "a", first.ID)
	h.Expect("orders__items", "item", "c d", second.ID)
	h.Expect("orders", "id", "", "1700000000.5")
}

// overlappingCommits starts on a dataset that does not exist, with two merges for each key.
func overlappingCommits(h *Harness) {
	const writers = 6
	var group sync.WaitGroup
	var want []string
	start := make(chan struct{})
	for i := range writers {
		pkg, d := h.Package(Merge, Orders(fmt.Sprint(i/2, ":", strings.Repeat("x", i/2+1)))...), h.Open()
		if pkg.Pipeline = fmt.Sprint("p", i); i%2 == 0 {
			want = append(want, fmt.Sprint(i/2, ":", strings.Repeat("x", i/2+1)))
		}
		group.Go(func() {
			<-start
			if err := errors.Join(d.Commit(h.T.Context(), pkg), d.Close()); err != nil {
				h.T.Error(err)
			}
		})
	}
	close(start)
	group.Wait()
	h.ExpectOrders(want...)
	h.Expect(schema.LoadsTable, "count(*)", fmt.Sprint(writers))
}

func dropDataset(h *Harness) {
	h.Commit(h.WithState(h.Package(Append, Orders("1:a")...), "1"))
	h.Drop()
	emptyDataset(h)
	h.Load(Append, Orders("2:b")...)
	h.ExpectOrders("2:b")
}
