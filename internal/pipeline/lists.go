package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

// Every version of a state is kept whole, so a state must stay small. Long
// lists of hashes, as when 200,000 rows share a cursor value, are moved to a
// table that holds only their newest version, and are committed with it.
const (
	listsTable = "_dlt_state_lists"
	listsKey   = "x-silt-lists" // in the state: the digest of that version
	longList   = 2000
	partBytes  = 1 << 20
)

// movable are the lists that are silt's to move.
var movable = []string{"unique_hashes", "x-silt-row-hashes", sampledKey, "x-silt-files"}

type movedList struct {
	Path  []string
	Items []any
}

func takeLists(section map[string]any, path []string) (moved []movedList) {
	for _, key := range slices.Sorted(maps.Keys(section)) {
		here := append(slices.Clip(path), key)
		if inner, ok := section[key].(map[string]any); ok {
			moved = append(moved, takeLists(inner, here)...)
		} else if items, _ := section[key].([]any); len(items) > longList && slices.Contains(movable, key) {
			moved, section[key] = append(moved, movedList{here, items}), []any{}
		}
	}
	return moved
}

// withoutLists returns a state as it is stored, and the lists that it moves out, if any.
func withoutLists(state *load.State) (small *load.State, doc []byte) {
	small = state.Clone()
	moved := takeLists(small.Doc, nil)
	if small.Set(nil, listsKey); len(moved) > 0 {
		doc = schema.SortedJSON(moved)
		small.Set(digestOf(doc), listsKey)
	}
	return small, doc
}

func digestOf(doc []byte) string { return fmt.Sprintf("%x", xxh3.Hash128(doc).Bytes()) }

// storeLists adds the moved lists to a package.
func (x *extraction) storeLists(pkg *load.Package, doc []byte) error {
	loadID, _ := schema.Own(schema.LoadID)
	def := schema.NewTable(listsTable, "", schema.Column{Name: "pipeline_name", Type: schema.Text, NotNull: true},
		schema.Column{Name: "part", Type: schema.Bigint}, schema.Column{Name: "data", Type: schema.Text}, loadID)
	columns := make([]*parquet.Column, len(def.Columns))
	for i, c := range def.Columns {
		columns[i] = new(parquet.Column)
		columns[i].Reset(c)
	}
	rows := 0
	for size := 0; len(doc) > 0; doc = doc[size:] {
		for size = min(len(doc), partBytes); size < len(doc) && !utf8.RuneStart(doc[size]); {
			size++
		}
		columns[0].AddText(rows, pkg.Pipeline)
		columns[1].AddInt(rows, int64(rows))
		columns[2].AddText(rows, string(doc[:size]))
		columns[3].AddText(rows, pkg.ID)
		rows++
	}
	if err := cmp.Or(x.stage.open(listsTable).Append(rows, columns), x.stage.close()); err != nil {
		return err
	}
	write := load.Write{Disposition: load.DeleteInsert, MergeKey: []string{"pipeline_name"}}
	write.Describe(def)
	pkg.Families = append(pkg.Families, &load.Family{Write: write, Tables: []*load.Table{{Def: def, Files: x.stage.files[listsTable]}}})
	return nil
}

// restoreLists puts moved lists back into a pipeline's state.
func restoreLists(ctx context.Context, job *Job, state *load.State) error {
	digest, moved := state.Get(listsKey).(string)
	if !moved {
		return nil
	}
	doc, err := job.Dataset.Text(ctx, listsTable,
		"SELECT coalesce(string_agg(data, '' ORDER BY part), '') FROM %s WHERE pipeline_name = "+duck.Literal(job.Pipeline.Name))
	if err != nil {
		return err
	}
	if digestOf([]byte(doc)) != digest {
		return fmt.Errorf("%w: table %s does not match the pipeline's state", destination.ErrConflict, listsTable)
	}
	var lists []movedList
	if err := schema.Unmarshal([]byte(doc), &lists); err != nil {
		return err
	}
	for _, list := range lists {
		if since, ok := state.Get(list.Path...).([]any); ok { // dlt may have added to it
			state.Set(append(list.Items, since...), list.Path...)
		}
	}
	return nil
}
