package desttest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/testenv"
)

// Seen is a table as a reader once saw it.
type Seen struct {
	Version destination.Version
	rows    map[string]int
}

// count spells each row of a query without its NULLs, so that a new column changes no old row.
func (h *Harness) count(query string) map[string]int {
	h.T.Helper()
	lines, err := duck.Texts(h.T.Context(), h.db, "SELECT json_merge_patch('{}', to_json(r))::VARCHAR FROM ("+query+") AS r")
	h.Must(err)
	rows := map[string]int{}
	for _, line := range lines {
		rows[line]++
	}
	return rows
}

// See reads a table and its version.
func (h *Harness) See(view *datasets.View, table string) Seen {
	h.T.Helper()
	version, err := view.Version(h.T.Context(), table)
	h.Must(err)
	query, err := view.Select(h.T.Context(), table, nil)
	h.Must(err)
	return Seen{version, h.count(query)}
}

// CheckChanges compares a table's changes with the difference of two readings. It returns why they are not known, or "".
func (h *Harness) CheckChanges(view *datasets.View, table string, then, now Seen) string {
	h.T.Helper()
	changes, err := view.Changes(h.T.Context(), table, then.Version, view.Head().Tables[table].Names())
	h.Must(err)
	if changes.Unknown != "" {
		return changes.Unknown
	}
	surplus := func(rows, others map[string]int) map[string]int {
		more := map[string]int{}
		for row, times := range rows {
			if times > others[row] {
				more[row] = times - others[row]
			}
		}
		return more
	}
	if got, want := h.count(duck.Came(changes.Difference)), surplus(now.rows, then.rows); !maps.Equal(got, want) {
		h.T.Errorf("%s since commit %d, came:\n got %v\nwant %v", table, then.Version.At.Commit, got, want)
	}
	if got, want := h.count(duck.Left(changes.Difference)), surplus(then.rows, now.rows); !maps.Equal(got, want) {
		h.T.Errorf("%s since commit %d, left:\n got %v\nwant %v", table, then.Version.At.Commit, got, want)
	}
	return ""
}

// ChangesAfter runs work, and checks the changes that it made to a table. It returns why they are not known, or "".
func (h *Harness) ChangesAfter(table string, work func()) string {
	h.T.Helper()
	view := h.View()
	then := h.See(view, table)
	h.Must(view.Close())
	work()
	view = h.View()
	defer func() { h.Must(view.Close()) }()
	return h.CheckChanges(view, table, then, h.See(view, table))
}

func (h *Harness) optimize(retain *time.Duration) {
	h.T.Helper()
	d := h.Open()
	_, err := d.Optimize(h.T.Context(), destination.OptimizeOptions{Retain: retain})
	h.Must(err)
	h.Must(d.Close())
}

// changesOfRandomLoads asks after each load for the changes since some earlier ones. They must always be known.
func changesOfRandomLoads(h *Harness) {
	h.Tracked = true
	random := rand.New(rand.NewPCG(uint64(len(h.Config.Type)+len(h.Config.LoaderFileFormat)), 12))
	h.Load(Merge, Orders("0:a", "1:b")...)
	seen := map[string][]Seen{}
	for step := range testenv.Size(6, 24) {
		h.randomChange(random, step)
		view := h.View()
		for _, table := range []string{"orders", "orders__items"} {
			now := h.See(view, table)
			seen[table] = append(seen[table], now)
			for _, back := range []int{min(step, 1), random.IntN(step + 1)} {
				if unknown := h.CheckChanges(view, table, seen[table][step-back], now); unknown != "" {
					h.T.Errorf("step %d, %s: %s", step, table, unknown)
				}
			}
		}
		h.Must(view.Close())
	}
}

func (h *Harness) randomChange(random *rand.Rand, step int) {
	const keys = 5
	var orders []string
	for _, id := range random.Perm(keys)[:2] {
		orders = append(orders, fmt.Sprint(id, ":", strings.Repeat("x", random.IntN(3))))
	}
	switch random.IntN(7) {
	case 0:
		h.Load(Append, Orders(fmt.Sprint(keys+step, ":new"))...)
	case 1:
		h.Commit(h.Deletion(random.IntN(keys), keys+random.IntN(step+1)))
	case 2:
		h.optimize(nil)
	case 3:
		h.Load(Append, "elsewhere", "SELECT 1 AS a")
	case 4: // with a new column
		tables := Orders(orders...)
		tables[1] = fmt.Sprintf("SELECT *, 1 AS extra%d FROM (%s)", step, tables[1])
		h.Load(Merge, tables...)
	default:
		h.Load(Merge, Orders(orders...)...)
	}
}

func changesOfHistory(h *Harness) {
	h.Tracked = true
	h.Load(History(), Orders("1:a", "2:b")...)
	snapshots := [][]string{{"1:a", "2:c"}, {"2:b"}, {"2:d"}}
	for _, table := range []string{"orders", "orders__items"} {
		unknown := h.ChangesAfter(table, func() {
			for _, orders := range snapshots {
				h.Load(History(), Orders(orders...)...)
			}
		})
		if unknown != "" && table == "orders" {
			h.T.Error(unknown)
		}
		snapshots = [][]string{{"1:a", "2:e"}}
	}
}

func changesNotKnown(h *Harness) {
	merge := func() { h.Load(Merge, Orders("1:c")...) }
	for name, work := range map[string]func(){
		"replaced": func() { h.Load(Replace, Orders("1:b")...) },
		"made anew": func() {
			pkg := h.Package(Merge, Orders("1:b")...)
			pkg.Families[0].Fresh = true
			h.Commit(pkg)
		},
		"dropped": func() { h.Drop(); merge() },
		"expired": func() { merge(); h.optimize(new(time.Duration)) },
		// A Delta table keeps its removed files in any case.
		"not tracked": func() { h.Tracked = false; merge() },
	} {
		h.Tracked = true
		h.Load(Merge, Orders("1:a")...)
		unknown := h.ChangesAfter("orders", work)
		if keeps := name == "not tracked" && h.Config.Type == "delta"; (unknown == "") != keeps {
			h.T.Errorf("%s: %q", name, unknown)
		}
	}
}

// A load that began earlier and finishes later has a smaller id than the last one that a reader saw.
func loadsSince(h *Harness) {
	late := h.Package(Append, "t", "SELECT 1 AS a")
	h.Load(Append, "t", "SELECT 2 AS a")
	view := h.View()
	then, err := view.Position(h.T.Context())
	h.Must(err)
	h.Must(view.Close())
	want := []string{h.Commit(late).ID, h.Load(Append, "t", "SELECT 3 AS a").ID}
	h.optimize(nil)
	if got, known := h.LoadsSince(then); !known || !slices.Equal(got, want) {
		h.T.Errorf("got %v, %t; want %v", got, known, want)
	}
	h.Drop()
	h.Load(load.Write{Disposition: load.Append}, "t", "SELECT 4 AS a")
	if got, known := h.LoadsSince(then); known {
		h.T.Errorf("across a drop: %v", got)
	}
}

// LoadsSince lists the ids of the loads after a position.
func (h *Harness) LoadsSince(then destination.Position) (ids []string, known bool) {
	h.T.Helper()
	view := h.View()
	loads, known, err := view.LoadsSince(h.T.Context(), then)
	h.Must(err)
	h.Must(view.Close())
	for _, l := range loads {
		ids = append(ids, l.ID)
	}
	return ids, known
}
