package interleaving

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/cache"
	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/destination/lake"
	"silt/internal/env"
	"silt/internal/pipeline"
	"silt/internal/source"
	"silt/internal/source/files"
	"silt/internal/store"
	"silt/manifest"
	"silt/profiles"
	"silt/transformations"
)

// Pipeline events appends by a cursor. Pipeline orders has no state, and merges all that its source has.
const manifestText = `
destinations: {lake: {%s, bucket_url: lake}}
datasets: {raw: {destination: lake}, out: {destination: lake}}
sources:
  events: {type: filesystem, bucket_url: in, resources: [{name: events, file_glob: events.jsonl, incremental: id}]}
  orders:
    type: filesystem
    bucket_url: in
    resources:
      - {name: orders, file_glob: orders.jsonl, write_disposition: merge, primary_key: id, columns: {gone: {hard_delete: true}}}
pipelines:
  events: {source: events, destination: lake, dataset_name: raw}
  orders: {source: orders, destination: lake, dataset_name: raw}
caches: {c: {inputs: [{dataset: raw, tables: {events: events}}], outputs: [{dataset: out, tables: {copied: copied}}]}}
transformations: {t: {cache: c}}
`

// The pipelines, by their place in the manifest.
const (
	events = iota
	orders
)

type project struct {
	t        *testing.T
	root     string
	manifest *manifest.Project
}

func newProject(t *testing.T, kind string) *project {
	p := &project{t: t, root: t.TempDir()}
	settings := "type: filesystem, loader_file_format: " + kind
	if kind == "delta" {
		settings = "type: delta"
	}
	p.write("dlt_project.yml", fmt.Sprintf(manifestText, settings))
	p.write("transformations/t/copied.sql", "SELECT id FROM new.events")
	config, err := profiles.Load(filepath.Join(p.root, "dlt_project.yml"), "", nil)
	p.must(err)
	p.must(config.Problems.Err())
	p.manifest = config.Project
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) write(name string, lines ...string) {
	path := filepath.Join(p.root, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o700))
	p.must(os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
}

// machine runs one command, with a working folder of its own.
type machine struct {
	*project
	*victim
	env env.Env
}

func (p *project) newMachine(v *victim) machine {
	return machine{p, v, env.New(p.root, p.t.TempDir())}
}

func (m machine) open(ctx context.Context, name, _ string) (*datasets.Dataset, error) {
	config := m.manifest.Destinations[0]
	objects, err := store.Open(ctx, filepath.Join(m.root, "lake", name), config.Credentials)
	if err != nil {
		return nil, err
	}
	stored, err := lake.New(m.env, config, unreliable{objects, m.victim})
	dataset := datasets.New(m.env, name, stored)
	dataset.Tracked = func(string) bool { return true }
	return dataset, err
}

func (m machine) onRaw(work func(context.Context, *datasets.Dataset) error) error {
	raw, err := m.open(m.t.Context(), "raw", "")
	if err != nil {
		return err
	}
	return errors.Join(work(m.t.Context(), raw), raw.Close())
}

// job is a run of a pipeline, which calls reading each time that it opens its source.
func (m machine) job(index int, raw *datasets.Dataset, reading func()) pipeline.Job {
	config := m.manifest.Sources[index]
	open := func(ctx context.Context) (source.Source, error) {
		reading()
		return files.Open(ctx, m.env, config)
	}
	return pipeline.Job{Env: m.env, Pipeline: m.manifest.Pipelines[index], SourceName: config.Name, Dataset: raw, Open: open}
}

func (m machine) load(index int, fullRefresh bool, reading func()) error {
	return m.onRaw(func(ctx context.Context, raw *datasets.Dataset) error {
		job := m.job(index, raw, reading)
		job.FullRefresh = fullRefresh
		_, err := pipeline.Run(ctx, job)
		return err
	})
}

func (m machine) dropPipeline(index int) error {
	return m.onRaw(func(ctx context.Context, raw *datasets.Dataset) error {
		return pipeline.Drop(ctx, m.job(index, raw, nil))
	})
}

func (m machine) dropDataset() error {
	return m.onRaw(func(ctx context.Context, raw *datasets.Dataset) error { return raw.Drop(ctx) })
}

func (m machine) optimize(options destination.OptimizeOptions) error {
	return m.onRaw(func(ctx context.Context, raw *datasets.Dataset) error {
		_, err := raw.Optimize(ctx, options)
		return err
	})
}

func (m machine) transform(fullRefresh bool) error {
	c := &cache.Cache{Env: m.env, Config: m.manifest.Caches[0], OpenDataset: m.open}
	t := &transformations.Transformation{Config: m.manifest.Transformations[0], Cache: c}
	_, err := t.Run(m.t.Context(), transformations.Options{FullRefresh: fullRefresh})
	return err
}
