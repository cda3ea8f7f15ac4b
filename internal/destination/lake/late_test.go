package lake_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"silt/internal/destination/desttest"
	"silt/internal/destination/lake"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/store"
)

// Every write and delete of every earlier command arrives once more, after the table has been dropped and loaded again.
func TestNoLateRequestHarmsALaterCommit(t *testing.T) {
	for _, kind := range []string{"delta", "parquet"} {
		for _, dropsDataset := range []bool{false, true} {
			h := local(t, kind)
			var mu sync.Mutex
			var requests []func() error
			d := withHook(h, func(key string, do func() error) error {
				mu.Lock()
				defer mu.Unlock()
				if !strings.HasPrefix(key, "_dlt_staging/") { // an upload and its copy do not both come late
					requests = append(requests, do)
				}
				return do()
			})
			h.Must(d.Commit(t.Context(), h.WithState(h.Package(desttest.Append, desttest.Orders("1:a")...), "old")))
			h.Must(d.Commit(t.Context(), h.WithState(h.Package(desttest.Append, "other", "SELECT 1 AS a"), "old")))
			wantLoads := "4"
			if dropsDataset {
				h.Must(d.Drop(t.Context()))
				wantLoads = "1"
			} else {
				h.Must(d.Commit(t.Context(), h.WithState(h.Package(load.Write{Disposition: load.Drop}, "orders", "SELECT 1 WHERE false"), "none")))
			}
			again := h.Package(desttest.Append, desttest.Orders("2:b")...)
			again.Pipeline = "q"
			h.Commit(again)
			for _, request := range slices.Backward(requests) {
				_ = request()
			}
			h.ExpectOrders("2:b")
			h.Expect("_dlt_loads", "count(*)", wantLoads)
			if head := h.Head("p"); head.State.Get("cursor") == "old" || (head.Tables["other"] == nil) != dropsDataset {
				t.Errorf("%s: state %v, tables %v", kind, head.State, head.Tables.Names())
			}
		}
	}
}

func TestADroppedDeltaTableComesBackWithOtherColumns(t *testing.T) {
	h := local(t, "delta")
	h.Load(desttest.Append, "t", "SELECT 1 AS a, 2 AS b")
	h.Drop()
	if left, tables := dataKeys(h), h.Head("").Tables; len(left)+len(tables) > 0 {
		t.Errorf("left %v and %v", left, tables.Names())
	}
	h.Load(desttest.Append, "t", "SELECT 'text' AS a")
	h.Expect("t", "* EXCLUDE _dlt_load_id", "text")
	if versions := keys(h, "t/_delta_log/"); !strings.HasSuffix(versions[0], "01.checkpoint.parquet") {
		t.Errorf("log: %v", versions)
	}
}

// undeleting is a store as a role sees it that may not delete.
type undeleting struct{ store.Store }

func (undeleting) Delete(_ context.Context, keys ...string) error {
	if len(keys) > 0 {
		return fs.ErrPermission
	}
	return nil
}

func TestARoleThatMayNotDelete(t *testing.T) {
	for _, kind := range []string{"delta", "parquet"} {
		h := local(t, kind)
		d, err := lake.New(h.Env, h.Config, undeleting{storeOf(h)})
		h.Must(err)
		var want []string
		for i := range 3 {
			want = append(want, fmt.Sprint(i, ":a"))
			h.Must(d.Commit(t.Context(), h.WithState(h.Package(desttest.Append, desttest.Orders(want[i])...), fmt.Sprint(i))))
		}
		refusals := []error{d.Drop(t.Context())}
		if err := d.Commit(t.Context(), h.WithState(h.Package(desttest.Replace, desttest.Orders("9:z")...), "9")); kind == "delta" {
			h.Must(err)
			want = []string{"9:z"}
		} else {
			refusals = append(refusals, err)
		}
		for _, err := range refusals {
			if !errors.Is(err, fs.ErrPermission) || !strings.Contains(fault.Hint(err), "right to delete") {
				t.Errorf("%s: got %v, want a refusal", kind, err)
			}
		}
		_, err = d.Head(t.Context(), "p")
		h.Must(err)
		h.ExpectOrders(want...)
	}
}

func TestADamagedDeltaTableIsDroppedOnceItsFolderIsGone(t *testing.T) {
	h := local(t, "delta")
	h.Load(desttest.Append, "t", "SELECT 1 AS a")
	h.Must(storeOf(h).Put(t.Context(), keys(h, "t/_delta_log/")[0], strings.NewReader("damaged")))
	if err := h.Open().Drop(t.Context()); !strings.Contains(fault.Hint(err), "Delete the folder") {
		t.Fatalf("got %v", err)
	}
	h.Must(storeOf(h).Delete(t.Context(), keys(h, "t/")...))
	h.Drop()
	h.Load(desttest.Append, "t", "SELECT 2 AS a")
	h.Expect("t", "a", "2")
}
