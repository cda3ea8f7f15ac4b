package lake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/destination/lake"
	"silt/internal/load"
	"silt/internal/store"
	"silt/internal/testenv"
	"silt/manifest"
)

// hooked is a store that hands every write to a function.
type hooked struct {
	store.Store
	write func(key string, do func() error) error
}

func (h hooked) Put(ctx context.Context, key string, content io.Reader) error {
	body, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return h.write(key, func() error { return h.Store.Put(ctx, key, bytes.NewReader(body)) })
}

func (h hooked) Create(ctx context.Context, key string, content []byte) error {
	return h.write(key, func() error { return h.Store.Create(ctx, key, content) })
}

func (h hooked) Copy(ctx context.Context, key, from string) error {
	return h.write(key, func() error { return h.Store.Copy(ctx, key, from) })
}

func (h hooked) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := h.write(key, func() error { return h.Store.Delete(ctx, key) }); err != nil {
			return err
		}
	}
	return nil
}

func storeOf(h *desttest.Harness) store.Store {
	s, err := store.Open(h.T.Context(), h.Config.BucketURL+"/"+h.Dataset, h.Config.Credentials)
	h.Must(err)
	return s
}

func withHook(h *desttest.Harness, write func(key string, do func() error) error) destination.Destination {
	d, err := lake.New(h.Env, h.Config, hooked{storeOf(h), write})
	h.Must(err)
	return d
}

func local(t testing.TB, kind string) *desttest.Harness {
	config := &manifest.Destination{Type: "filesystem", BucketURL: t.TempDir(), LoaderFileFormat: kind}
	if kind == "delta" {
		config.Type, config.LoaderFileFormat = kind, ""
	}
	return desttest.New(t, config, "ds")
}

// mishap is a way for a write to go wrong.
type mishap struct {
	written bool // the write takes effect, and its reply is lost
	lasting bool // no later write works, as on a full disk or after the process died
}

var mishaps = map[string]mishap{"error": {}, "lost reply": {written: true}, "full disk": {lasting: true}, "death": {written: true, lasting: true}}

// at returns a hook with which the nth write goes wrong, and a count of the writes.
func (m mishap) at(n int64) (func(string, func() error) error, *atomic.Int64) {
	writes := new(atomic.Int64)
	return func(_ string, do func() error) error {
		count := writes.Add(1)
		if count < n || count > n && !m.lasting {
			return do()
		}
		if count == n && m.written {
			_ = do()
		}
		return syscall.ENOSPC
	}, writes
}

func TestFaultAtEveryWrite(t *testing.T) {
	loads := map[string]struct {
		write         load.Write
		before, after []string
	}{
		"first":   {desttest.Append, nil, []string{"2:c", "3:d"}},
		"append":  {desttest.Append, []string{"1:a", "2:b"}, []string{"1:a", "2:b", "2:c", "3:d"}},
		"replace": {desttest.Replace, []string{"1:a", "2:b"}, []string{"2:c", "3:d"}},
		"merge":   {desttest.Merge, []string{"1:a", "2:b"}, []string{"1:a", "2:c", "3:d"}},
	}
	for _, kind := range []string{"delta", "parquet"} {
		for loadName, l := range loads {
			for mishapName, m := range mishaps {
				t.Run(kind+"/"+loadName+"/"+mishapName, func(t *testing.T) {
					t.Parallel()
					h := local(t, kind)
					first := h.WithState(h.Package(desttest.Append, desttest.Orders(l.before...)...), "before")
					pkg := h.WithState(h.Package(l.write, desttest.Orders("2:c", "3:d")...), "after")
					for n := int64(1); !t.Failed(); n++ {
						if h.Dataset = fmt.Sprint("ds", n); l.before != nil {
							pkg.Base = h.Commit(first).ID
						}
						hook, writes := m.at(n)
						err := withHook(h, hook).Commit(t.Context(), pkg)
						if writes.Load() < n {
							h.Must(err)
							return
						}
						checkAllOrNothing(h, pkg, err, l.before, l.after)
					}
				})
			}
		}
	}
}

// checkAllOrNothing looks at a dataset after a commit that met a fault, and then runs again.
func checkAllOrNothing(h *desttest.Harness, pkg *load.Package, commitErr error, before, after []string) {
	head := h.Head("p")
	landed := head.State.Get("cursor") == "after"
	if commitErr == nil && !landed || landed && (commitErr != nil) != (len(head.Recovered) == 1) {
		h.T.Errorf("%s: the commit gave %v, with state %v and recovered loads %v", h.Dataset, commitErr, head.State, head.Recovered)
	}
	if !landed {
		if before != nil {
			h.ExpectOrders(before...)
		}
		h.Commit(pkg)
	}
	h.ExpectOrders(after...)
	// Stat counts what outside readers see.
	if stat, err := h.View().Stat(h.T.Context(), "orders"); err != nil || stat.Rows != int64(len(after)) {
		h.T.Errorf("%s: %+v, %v", h.Dataset, stat, err)
	}
}

func TestFaultAtEveryWriteOfADrop(t *testing.T) {
	testenv.Slow(t)
	for _, kind := range []string{"delta", "parquet"} {
		h := local(t, kind)
		loadFirst := func() { h.Commit(h.WithState(h.Package(desttest.Append, desttest.Orders("1:a")...), "1")) }
		for n := int64(1); !t.Failed(); n++ {
			h.Dataset = fmt.Sprint("ds", n)
			loadFirst()
			hook, _ := mishaps["full disk"].at(n)
			err := withHook(h, hook).Drop(t.Context())
			if left := dataKeys(h); err == nil && len(left) > 0 {
				t.Errorf("left %v", left)
			}
			if h.Head("p").State == nil {
				loadFirst()
			}
			if h.ExpectOrders("1:a"); err == nil {
				break
			}
		}
	}
}

// dieAt fails the first write to a key that contains text, and all after it.
func dieAt(text string) func(string, func() error) error {
	var dead atomic.Bool
	return func(key string, do func() error) error {
		if dead.CompareAndSwap(false, strings.Contains(key, text)); dead.Load() {
			return errors.New("died")
		}
		return do()
	}
}

func TestRecoveredUntilThePipelinesNextCommit(t *testing.T) {
	h := local(t, "delta")
	pkg := h.Package(desttest.Append, desttest.Orders("1:a")...)
	pkg.Receipt = load.Receipt{"orders": {"hash"}}
	if err := withHook(h, dieAt("_delta_log")).Commit(t.Context(), pkg); err == nil {
		t.Fatal("the commit went through")
	}
	other := h.Package(desttest.Append, desttest.Orders("2:b")...)
	other.Pipeline = "q"
	h.Commit(other)
	if got := h.Head("p").Recovered; len(got) != 1 || got[0].LoadID != pkg.ID || got[0].Receipt["orders"][0] != "hash" || h.Head("q").Recovered != nil {
		t.Errorf("recovered: %v", got)
	}
	h.Load(desttest.Append, desttest.Orders()...)
	if got := h.Head("p").Recovered; got != nil {
		t.Errorf("still recovered: %v", got)
	}
	h.ExpectOrders("1:a", "2:b")
}

// An owner that is only slow finds its work done, and does none of it twice.
func TestSlowOwner(t *testing.T) {
	for kind, pause := range map[string]string{"delta": "orders/_delta_log", "parquet": "orders/"} {
		h := local(t, kind)
		pkg, next := h.Package(desttest.Append, desttest.Orders("1:a")...), h.Package(desttest.Replace, desttest.Orders("2:b")...)
		next.Pipeline = "q"
		h.Must(withHook(h, func(key string, do func() error) error {
			if strings.HasPrefix(key, pause) {
				h.Commit(next)
			}
			return do()
		}).Commit(t.Context(), pkg))
		if h.ExpectOrders("2:b"); h.Head("p").Recovered != nil {
			t.Error("a load that was reported counts as recovered")
		}
	}
}

// listening is a store that tells of each listing before it is made.
type listening struct {
	store.Store
	before func(prefix string)
}

func (l listening) List(ctx context.Context, q store.Query) ([]store.Object, error) {
	l.before(q.Prefix)
	return l.Store.List(ctx, q)
}

// The rival lands after the merge has read the schema, and before it lists the table's files.
func TestAMergeSeesTheTablesThatARivalHasJustMade(t *testing.T) {
	for name, before := range map[string][]string{"root": nil, "child": desttest.Orders("9:z")[:2]} {
		t.Run(name, func(t *testing.T) {
			h := local(t, "delta")
			if before != nil {
				h.Load(desttest.Merge, before...)
			}
			rival := sync.OnceFunc(func() { h.Load(desttest.Merge, desttest.Orders("1:a")...) })
			pkg := h.Package(desttest.Merge, desttest.Orders("1:b")...)
			pkg.Pipeline = "q"
			d, err := lake.New(h.Env, h.Config, listening{storeOf(h), func(prefix string) {
				if strings.Contains(prefix, "_delta_log") {
					rival()
				}
			}})
			h.Must(err)
			h.Must(d.Commit(t.Context(), pkg))
			h.Expect("orders", "count(*) FILTER (id = 1)", "1")
			h.Expect("orders__items", "item", "b")
		})
	}
}
