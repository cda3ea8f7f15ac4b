package desttest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"silt/internal/destination"
	"silt/internal/load"
	"silt/internal/schema"
)

// ExpectConflict commits a package that must be told to start again.
func (h *Harness) ExpectConflict(pkg *load.Package) {
	h.T.Helper()
	d := h.Open()
	if err := errors.Join(d.Commit(h.T.Context(), pkg), d.Close()); !errors.Is(err, destination.ErrConflict) {
		h.T.Errorf("got %v, want a conflict", err)
	}
}

// Drop drops the dataset through a new handle.
func (h *Harness) Drop() {
	h.T.Helper()
	d := h.Open()
	h.Must(errors.Join(d.Drop(h.T.Context()), d.Close()))
}

// Deletion makes a package that deletes the orders with these ids.
func (h *Harness) Deletion(ids ...int) *load.Package {
	h.T.Helper()
	var keys strings.Builder
	keys.WriteString("SELECT NULL::BIGINT AS id WHERE false")
	for _, id := range ids {
		fmt.Fprint(&keys, " UNION ALL SELECT ", id)
	}
	return h.Package(load.Write{Disposition: load.Delete, PrimaryKey: []string{"id"}}, "orders", keys.String())
}

// History is the write of an scd2 load that begins now.
func History() load.Write {
	history := &load.History{ValidFrom: "_dlt_valid_from", ValidTo: "_dlt_valid_to", RowVersion: schema.ID, Boundary: time.Now()}
	return load.Write{Disposition: load.SCD2, History: history}
}

func numberedCommits(h *Harness) {
	h.Load(Append, Orders("1:a")...)
	h.Load(Merge, Orders("2:")...)
	h.Load(Merge, Orders("1:b")...)
	h.Load(Append, "other", "SELECT 1 AS a")
	h.Load(Replace, Orders("3:c")...)
	h.Commit(h.Deletion(9))
	if versions := h.Head("").Versions; versions["orders__items"].Commit != 5 || versions["other"].Commit != 4 {
		h.T.Errorf("versions: %v", versions)
	}
	fresh := h.Package(Append, Orders("4:d")[:2]...)
	fresh.Families[0].Fresh = true
	h.Commit(fresh)
	h.expectCommits(0, `1 map[orders:created orders__items:created]
2 map[orders:added]
3 map[orders:removed orders__items:removed]
4 map[other:created]
5 map[orders:replaced orders__items:replaced]
6 map[]
7 map[orders:created orders__items:dropped]
`)
	h.Drop()
	h.Load(Append, "other", "SELECT 1 AS a")
	h.expectCommits(8, "9 map[other:created]\n")
}

func (h *Harness) expectCommits(after int64, want string) {
	view := h.View()
	commits, err := view.Snapshot.Commits(h.T.Context(), after)
	h.Must(errors.Join(err, view.Close()))
	var got strings.Builder
	for _, c := range commits {
		fmt.Fprintln(&got, c.Number, c.Effects)
	}
	if got.String() != want {
		h.T.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

// The run has read the dataset, and is still staging its rows when the dataset is dropped.
func dropDuringALoad(h *Harness) {
	h.Commit(h.WithState(h.Package(Append, Orders("1:a")...), "1"))
	withCursor := h.Begun(h.WithState(h.Package(Append, Orders("2:b")...), "2"))
	without := h.Begun(h.Package(Append, Orders("3:c")...))
	without.Pipeline = "q"
	h.Drop()
	h.ExpectConflict(withCursor)
	h.ExpectConflict(without)
	if head := h.Head("p"); head.State != nil || len(head.Tables) > 0 {
		h.T.Errorf("head: %+v", head)
	}
}

func sameLoadID(h *Harness) {
	for _, pipeline := range []string{"p", "q"} {
		for _, schemaName := range []string{"src", "other"} {
			first, second := h.Begun(h.Package(Append, "t", "SELECT 1 AS a")), h.Begun(h.Package(Append, "t", "SELECT 2 AS a"))
			second.ID, second.Pipeline, second.Schema = first.ID, pipeline, schemaName
			h.Commit(first)
			h.ExpectConflict(second)
			h.Commit(first)
		}
	}
	h.Expect("t", "a", "1 1 1 1")
	h.Expect(schema.LoadsTable, "count(*), count(DISTINCT load_id)", "4:4")
}

// Neither run has a cursor, and the one that read its source first comes to commit last.
func olderRunCommitsLast(h *Harness) {
	for _, write := range []load.Write{Replace, Merge, History()} {
		h.Dataset += "x"
		h.Load(write, Orders("1:a")...)
		// The slower run's clock is fast, so the ids do not tell the order.
		newer, older := h.Begun(h.Package(write, Orders("1:a")...)), h.Begun(h.Package(write, Orders("1:b")...))
		h.Commit(newer)
		h.ExpectConflict(older)
		h.ExpectOrders("1:a")
	}
	ofAnotherPipeline := h.Begun(h.Package(History(), Orders("1:b")...))
	ofAnotherPipeline.Pipeline = "q"
	h.Load(History(), Orders("1:c")...)
	h.ExpectConflict(ofAnotherPipeline)
}

func deleteRows(h *Harness) {
	deep := []string{"orders__items__notes", "SELECT unnest(['1:ab0', '2:c0']) AS _dlt_parent_id, _dlt_parent_id || 'n' AS _dlt_id"}
	h.Load(Append, append(Orders("1:ab", "2:c", "3:"), deep...)...)
	before := h.Head("").Schemas["src"].Hash
	h.Commit(h.Deletion(1, 3, 3, 9))
	h.Commit(h.Deletion())
	h.ExpectOrders("2:c")
	h.Expect("orders__items__notes", "_dlt_id", "2:c0n")
	if h.Head("").Schemas["src"].Hash != before {
		h.T.Error("a delete changed the schema")
	}
	missing := h.Package(load.Write{Disposition: load.Delete, PrimaryKey: []string{"id"}}, "nowhere", "SELECT 1 AS id")
	if err := h.Open().Commit(h.T.Context(), missing); err == nil {
		h.T.Error("rows were deleted from a table that does not exist")
	}
}

// The first and the third version of the order are alike, so they share their items.
func deleteOneVersion(h *Harness) {
	first := h.Load(History(), Orders("1:a")...)
	h.Load(History(), Orders("1:b")...)
	h.Load(History(), Orders("1:a")...)
	byLoad := h.Package(load.Write{Disposition: load.Delete, PrimaryKey: []string{schema.LoadID}})
	keys := h.table(byLoad.ID, schema.NewTable("orders", ""), "SELECT '"+first.ID+"' AS "+schema.LoadID)
	byLoad.Families[0].Tables = []*load.Table{keys}
	h.Commit(byLoad)
	h.ExpectOrders("1:a", "1:b")
	h.Commit(h.Deletion(1))
	h.ExpectOrders()
}
