package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/cursor"
	"silt/internal/load"
	"silt/internal/schema"
)

// addState gives a package the pipeline's new state, if it has changed.
func (x *extraction) addState(pkg *load.Package) error {
	before := x.head.State
	if before == nil {
		before = load.NewState(pkg.Pipeline, schema.Naming{}.Identifier(x.job.Dataset.Name()), x.job.Dataset.Properties().DltType)
	}
	state := before.Clone()
	if x.job.Limit > 0 {
		x.saveSamples(state, pkg)
	} else if err := x.saveProgress(state); err != nil {
		return err
	}
	names, _ := state.Get("schema_names").([]any)
	state, lists := withoutLists(state)
	if before, _ = withoutLists(before); state.Hash() == before.Hash() && (len(pkg.Families) == 0 || slices.Contains(names, any(x.schemaName))) {
		return nil
	}
	pkg.State = state
	if lists == nil || state.Get(listsKey) == x.head.State.Get(listsKey) {
		return nil
	}
	return x.storeLists(pkg, lists)
}

func (x *extraction) saveProgress(state *load.State) error {
	if x.job.FullRefresh && len(x.job.Resources) == 0 {
		state.Set(nil, x.statePath("")...)
	}
	for _, r := range x.order {
		if r.wanted && r.saved == nil {
			state.Set(nil, x.statePath(r.Name)...)
		} else if r.wanted {
			state.Set(nil, x.statePath(r.Name, sampledKey)...)
		}
	}
	x.applyPatches(state)
	for _, r := range x.order {
		if r.cursor == nil || !r.advances() {
			continue
		}
		entry, err := r.cursorEntry()
		if err != nil {
			return err
		}
		if entry != nil {
			state.Set(entry, x.statePath(r.Name, "incremental", r.Hints.Incremental.CursorPath)...)
		}
	}
	return nil
}

func (x *extraction) applyPatches(state *load.State) {
	type keyed struct {
		path  []string
		items map[string]string
	}
	lists := map[string]keyed{}
	for _, patch := range x.patches {
		if r := x.resources[patch.Resource]; r != nil && !r.advances() {
			continue
		}
		path := x.statePath(patch.Resource, patch.Path...)
		if patch.Put == nil {
			state.Set(patch.Value, path...)
			continue
		}
		id := strings.Join(path, "\x00")
		put := func(item string) { lists[id].items[item[:min(len(item), patch.Put.KeyLength)]] = item }
		if lists[id].items == nil {
			lists[id] = keyed{path, map[string]string{}}
			stored, _ := state.Get(path...).([]any)
			for _, item := range stored {
				put(fmt.Sprint(item))
			}
		}
		for _, item := range patch.Put.Items {
			put(item)
		}
	}
	for _, list := range lists {
		state.Set(load.List(maps.Values(list.items)), list.path...)
	}
}

// saveSamples moves no cursor: a run with a limit has left rows unread.
func (x *extraction) saveSamples(state *load.State, pkg *load.Package) {
	for _, r := range x.order {
		if r.wanted && r.stateful() && r.rules.Write.Disposition == load.Append && len(r.sample.hashes) > 0 && len(pkg.Families) > 0 {
			state.Set(r.sample.hashes, x.statePath(r.Name, sampledKey)...)
		}
	}
}

// Cursor is where a resource's next run starts.
type Cursor struct {
	Resource  string `json:"resource"`
	Path      string `json:"cursor_path"`
	LastValue any    `json:"last_value"`
	Scopes    int    `json:"scopes,omitempty"` // parents that have a cursor of their own
}

// Cursors lists the cursors that a state holds.
func Cursors(state *load.State) (cursors []Cursor) {
	keys := func(path ...string) []string {
		section, _ := state.Get(path...).(map[string]any)
		return slices.Sorted(maps.Keys(section))
	}
	for _, src := range keys("sources") {
		for _, name := range keys("sources", src, "resources") {
			for _, path := range keys("sources", src, "resources", name, "incremental") {
				entry, _ := state.Get("sources", src, "resources", name, "incremental", path).(map[string]any)
				scopes, _ := entry[scopesKey].(map[string]any)
				cursors = append(cursors, Cursor{name, path, cursor.Plain(entry["last_value"]), len(scopes)})
			}
		}
	}
	return cursors
}
