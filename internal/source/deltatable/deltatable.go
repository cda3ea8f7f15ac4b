// Package deltatable reads Delta tables as a source: a filesystem source whose format is delta.
package deltatable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/source"
	"silt/internal/store"
	"silt/manifest"
)

const format = "delta"

// Source is some Delta tables, one for each resource.
type Source struct {
	env       env.Env
	config    *manifest.Source
	store     store.Store
	resources []*manifest.FileResource

	mu sync.Mutex
	db *duck.DB
}

// Handles reports whether a filesystem source is one of Delta tables. A table's
// folder counts even with no format, since its files include rows that were deleted.
func Handles(ctx context.Context, config *manifest.Source) bool {
	files := config.Files
	if files.Format == format || slices.ContainsFunc(files.Resources, func(r *manifest.FileResource) bool { return r.Format == format }) {
		return true
	}
	if files.Format != "" || slices.ContainsFunc(files.Resources, func(r *manifest.FileResource) bool { return r.Format != "" || strings.Contains(r.FileGlob, ".json") }) {
		return false
	}
	s, err := store.Open(ctx, files.BucketURL, files.Credentials)
	if err != nil {
		return false
	}
	found, _ := delta.Table{Store: s}.HasLog(ctx)
	return found
}

// Open returns the source. It reads nothing yet.
func Open(ctx context.Context, e env.Env, config *manifest.Source) (source.Source, error) {
	s := &Source{env: e, config: config, resources: config.Files.Resources}
	if len(s.resources) == 0 {
		s.resources = []*manifest.FileResource{{Name: config.Name}}
	}
	for _, r := range s.resources {
		if cmp.Or(r.Format, config.Files.Format, format) != format {
			return nil, fault.WithHint(fmt.Errorf("resource %s is not a Delta table, and others of its source are", r.Name), "Move it to a source of its own.")
		}
	}
	var err error
	if s.store, err = store.Open(ctx, config.Files.BucketURL, config.Files.Credentials); err != nil {
		return nil, err
	}
	return s, nil
}

// Resources implements source.Source.
func (s *Source) Resources(context.Context) ([]source.Resource, error) {
	resources := make([]source.Resource, len(s.resources))
	for i, r := range s.resources {
		resources[i] = source.Resource{Name: r.Name, Hints: r.Hints}
	}
	return resources, nil
}

// locate finds a resource's table: at bucket_url itself, or in the folder that
// its file_glob or its name gives.
func (s *Source) locate(ctx context.Context, r *manifest.FileResource) (*delta.Snapshot, error) {
	folder := strings.Trim(cmp.Or(r.FileGlob, s.config.Files.FileGlob), "/")
	if folder == "" || strings.ContainsAny(folder, "*?") {
		folder = r.Name
	}
	for _, dir := range []string{"", folder + "/"} {
		if log, err := (delta.Table{Store: s.store, Dir: dir}).Read(ctx, delta.Latest, delta.WithFiles); err != nil || log.Exists() {
			return log, err
		}
	}
	return nil, fault.WithHint(errors.New("there is no Delta table at "+s.store.URL("")+" or "+s.store.URL(folder)),
		"Point bucket_url, or file_glob below it, at the folder that holds _delta_log.")
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
