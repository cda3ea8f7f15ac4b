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
	if _, id := cutLast(name); isLoad {
		return id
	}
	return ""
}

// knownLoad is a file of _dlt_loads that has been read before.
type knownLoad struct {
	Key, ETag string
	Load      destination.Load
}

// readLoads reads files of _dlt_loads. There is one for each load, so a local
// copy of them all keeps the cost near that of the new ones.
func (l *Lake) readLoads(ctx context.Context, objects []store.Object) ([]destination.Load, error) {
	const cacheName, worthCaching = "loads.gob", 16
	var cached []knownLoad
	if content, err := os.ReadFile(filepath.Join(l.cacheDir(), cacheName)); err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&cached) != nil {
		cached = nil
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
	if len(missing) >= worthCaching {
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
