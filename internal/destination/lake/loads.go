package lake

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/destination"
	"silt/internal/store"
	"silt/manifest"
)

func loadKey(schemaName, id string) string { return loadsDir + schemaName + "__" + id + ".jsonl" }

// loadIDOf is the id in the name of a file of _dlt_loads, or "" for any other file.
func loadIDOf(key string) string {
	name, isLoad := strings.CutSuffix(key, ".jsonl")
	if _, id, _ := strings.CutLast(name, "__"); isLoad {
		return id
	}
	return ""
}

// listLoads lists the files of _dlt_loads whose ids are greater than after, but for those from before the last drop.
func (l *Lake) listLoads(ctx context.Context, m *moment, after string) ([]store.Object, error) {
	after = max(after, m.Drop.LoadID)
	queries := []store.Query{{Prefix: loadsDir, KeysOnly: true}}
	if l.remote() && after != "" { // a bucket can skip the earlier loads of each schema
		queries = nil
		for name := range m.versions {
			prefix := loadsDir + name + "__"
			queries = append(queries, store.Query{Prefix: prefix, After: prefix + after, KeysOnly: true})
		}
	}
	found := make([][]store.Object, len(queries))
	err := each(ctx, queries, func(ctx context.Context, i int, q store.Query) error {
		objects, err := l.store.List(ctx, q)
		found[i] = slices.DeleteFunc(objects, func(o store.Object) bool {
			name, _, _ := strings.CutLast(o.Key, "__")
			ofOtherSchema := q.After != "" && name+"__" != q.Prefix
			return ofOtherSchema || loadIDOf(o.Key) <= after
		})
		return err
	})
	return slices.Concat(found...), err
}

// knownLoad is a file of _dlt_loads that has been read before.
type knownLoad struct {
	Key, ETag string
	Load      destination.Load
}

// readLoads reads files of _dlt_loads. There is one for each load, so when
// they are all read, a local copy keeps the cost near that of the new ones.
func (l *Lake) readLoads(ctx context.Context, objects []store.Object, useCache bool) ([]destination.Load, error) {
	const cacheName, worthCaching = "loads.gob", 16
	var cached []knownLoad
	if useCache {
		content, err := os.ReadFile(filepath.Join(l.cacheDir(), cacheName))
		if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&cached) != nil {
			cached = nil
		}
	}
	byKey := make(map[string]knownLoad, len(cached))
	for _, known := range cached {
		byKey[known.Key] = known
	}
	all := make([]knownLoad, len(objects))
	var missing []int
	for i, o := range objects {
		if all[i] = byKey[o.Key]; all[i].Key == "" || all[i].ETag != o.ETag {
			all[i], missing = knownLoad{Key: o.Key, ETag: o.ETag}, append(missing, i)
		}
	}
	err := each(ctx, missing, func(ctx context.Context, _, i int) error { return l.readDocument(ctx, objects[i], &all[i].Load) })
	if err != nil {
		return nil, err
	}
	if useCache && len(missing) >= worthCaching {
		var content bytes.Buffer
		if cache, err := store.Open(ctx, l.cacheDir(), manifest.Credentials{}); err == nil && gob.NewEncoder(&content).Encode(all) == nil {
			_ = cache.Put(ctx, cacheName, &content)
		}
	}
	loads := make([]destination.Load, 0, len(all))
	for _, known := range all {
		if known.Load.Status == 0 {
			loads = append(loads, known.Load)
		}
	}
	slices.SortFunc(loads, func(a, b destination.Load) int { return strings.Compare(a.ID, b.ID) })
	return loads, nil
}
