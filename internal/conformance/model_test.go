package conformance

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"silt/internal/schema"
	"silt/internal/testenv"
)

// order is a random nested row.
type order struct {
	ID      int    `json:"id"`
	Batch   int    `json:"batch"`
	Version int    `json:"version"`
	Gone    bool   `json:"gone"`
	Note    string `json:"note,omitempty"`
	Lines   []line `json:"lines"`
}

type line struct {
	SKU   int   `json:"sku"`
	Parts []int `json:"parts"`
}

func randomOrders(random *rand.Rand) []order {
	orders := make([]order, random.IntN(7))
	for i, version := range random.Perm(len(orders)) {
		o := order{ID: random.IntN(6), Batch: random.IntN(3), Version: version, Gone: random.IntN(5) == 0, Note: []string{"", "a", "b"}[random.IntN(3)]}
		for range random.IntN(3) {
			o.Lines = append(o.Lines, line{random.IntN(9), random.Perm(random.IntN(3))})
		}
		orders[i] = o
	}
	return orders
}

// rule is a way to load, as hints and as what it does to a list of rows.
type rule struct {
	replace, upsert        bool
	byID, byBatch          bool
	sorted, deletes, reset bool
}

func randomRule(random *rand.Rand) rule {
	flip := func(in int) bool { return random.IntN(in) == 0 }
	switch random.IntN(8) {
	case 0:
		return rule{replace: true}
	case 1, 2:
		return rule{reset: flip(3)}
	case 3:
		return rule{upsert: true, byID: true, deletes: flip(2)}
	case 4:
		return rule{byBatch: true, byID: flip(2)}
	}
	return rule{byID: true, sorted: flip(2), deletes: flip(2)}
}

func (r rule) resource() object {
	columns := object{"gone": object{"hard_delete": r.deletes}}
	resource := object{"name": "orders", "columns": columns}
	if r.sorted {
		columns["version"] = object{"dedup_sort": "desc"}
	}
	if r.byID {
		resource["write_disposition"], resource["primary_key"] = "merge", "id"
	}
	if r.byBatch {
		resource["write_disposition"], resource["merge_key"] = "merge", "batch"
	}
	if r.upsert {
		resource["write_disposition"] = object{"disposition": "merge", "strategy": "upsert"}
	}
	if r.replace {
		resource["write_disposition"] = "replace"
	}
	return resource
}

func (r rule) apply(stored, incoming []order) []order {
	stored = slices.DeleteFunc(stored, func(old order) bool {
		return r.replace || r.reset || slices.ContainsFunc(incoming, func(o order) bool { return r.byID && o.ID == old.ID || r.byBatch && o.Batch == old.Batch })
	})
	for i, o := range incoming {
		beaten := false
		for j, other := range incoming {
			beaten = beaten || r.byID && other.ID == o.ID && (r.sorted && other.Version > o.Version || !r.sorted && j > i)
		}
		if !beaten && (!r.deletes || !o.Gone) {
			stored = append(stored, o)
		}
	}
	return stored
}

func spellOrders(orders []order) (spelled []string) {
	for _, o := range orders {
		var lines []string
		for i, l := range o.Lines {
			var parts []string
			for j, part := range l.Parts {
				parts = append(parts, fmt.Sprintf("%d=%d[]", j, part))
			}
			lines = append(lines, fmt.Sprintf("%d=%d%v", i, l.SKU, parts))
		}
		spelled = append(spelled, fmt.Sprint(o.ID, o.Batch, o.Version, o.Gone, " "+o.Note, lines))
	}
	slices.Sort(spelled)
	return spelled
}

// spellTables puts the rows together again as spellOrders does, and adds any child that has no parent.
func spellTables(d dataset) (spelled []string) {
	below := map[string][]string{}
	take := func(r row) []string {
		children := below[r[schema.ID]]
		delete(below, r[schema.ID])
		slices.Sort(children)
		return children
	}
	for _, name := range []string{"orders__lines__parts", "orders__lines", "orders"} {
		if d[name] == nil {
			continue
		}
		for _, r := range d[name].rows {
			if name == "orders" {
				spelled = append(spelled, fmt.Sprint(strings.Join([]string{r["id"], r["batch"], r["version"], r["gone"], r["note"]}, " "), take(r)))
			} else {
				below[r[schema.ParentID]] = append(below[r[schema.ParentID]], fmt.Sprintf("%s=%s%v", r[schema.ListIdx], r["value"]+r["sku"], take(r)))
			}
		}
	}
	for _, orphans := range below {
		spelled = append(spelled, fmt.Sprint("orphans: ", orphans))
	}
	slices.Sort(spelled)
	return spelled
}

func TestAgainstModel(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		for seed := range uint64(testenv.Size(1, 4)) {
			random, p := rand.New(rand.NewPCG(seed, 0)), b.newProject(t)
			var stored []order
			for step := range 14 {
				r, incoming := randomRule(random), randomOrders(random)
				files := [2][]string{}
				for i, o := range incoming {
					text, _ := json.Marshal(o)
					files[2*i/len(incoming)] = append(files[2*i/len(incoming)], string(text))
				}
				p.write("a.jsonl", files[0]...)
				p.write("b.jsonl", files[1]...)
				p.declareFiles(r.resource())
				p.run("pipeline", "p", "run", fmt.Sprint("--full-refresh=", r.reset))
				if random.IntN(5) == 0 && (b.kind == "delta" || b.kind == "parquet") && len(stored) > 0 {
					p.run("dataset", "ds", "optimize")
				}
				p.forget()
				stored = r.apply(stored, incoming)
				tables, _ := p.read()
				if got, want := spellTables(tables), spellOrders(stored); !slices.Equal(got, want) {
					t.Fatalf("seed %d, step %d, %+v of %v:\n got %q\nwant %q", seed, step, r, files, got, want)
				}
			}
		}
	})
}
