// Package files is the source that reads files from a folder, a bucket or a URL.
package files

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"silt/internal/env"
	"silt/internal/source"
	"silt/manifest"
)

// A split is a run of files up to these sizes, so that small ones share the cost of one.
const (
	splitBytes = 4 << 20
	splitFiles = 64
)

// Source implements source.Source and source.Resumer.
type Source struct {
	env       env.Env
	place     place
	resources []*resource
}

type resource struct {
	name    string
	hints   manifest.Hints
	options manifest.FileOptions
	isText  func(header string) bool

	skipped map[string]bool
	inputs  []string
}

func (r *resource) onlyNew() bool { return r.options.OnlyNewFiles != nil && *r.options.OnlyNewFiles }

// Open returns the source that a manifest describes.
func Open(ctx context.Context, e env.Env, config *manifest.Source) (source.Source, error) {
	at, only, err := openPlace(ctx, e, config.Files)
	if err != nil {
		return nil, err
	}
	s := &Source{env: e, place: at}
	declared := config.Files.Resources
	if len(declared) == 0 {
		declared = []*manifest.FileResource{{Name: config.Name}}
	}
	for _, d := range declared {
		r := &resource{name: d.Name, hints: d.Hints, options: manifest.Overlay(d.FileOptions, config.Files.FileOptions)}
		r.options.FileGlob = cmp.Or(only, r.options.FileGlob, "*")
		r.isText = textColumns(d.Over(config.WithArgs.Hints))
		s.resources = append(s.resources, r)
	}
	return s, nil
}

// Resources implements source.Source.
func (s *Source) Resources(context.Context) (resources []source.Resource, _ error) {
	for _, r := range s.resources {
		resources = append(resources, source.Resource{Name: r.name, Hints: r.hints, Stateful: r.onlyNew()})
	}
	return resources, nil
}

func (s *Source) resource(name string) *resource {
	return s.resources[slices.IndexFunc(s.resources, func(r *resource) bool { return r.name == name })]
}

// Inputs implements source.Resumer.
func (s *Source) Inputs(name string) []string { return s.resource(name).inputs }

// Skip implements source.Resumer.
func (s *Source) Skip(name string, inputs []string) {
	r := s.resource(name)
	r.skipped = map[string]bool{}
	for _, input := range inputs {
		r.skipped[input] = true
	}
}

// spec is a split.
type spec struct {
	Resource string
	Files    []file
}

// Splits implements source.Source.
func (s *Source) Splits(ctx context.Context, run source.Run) (splits []source.Split, _ error) {
	for _, r := range s.resources {
		if !run.Selected(r.name) {
			continue
		}
		matched, err := s.match(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("resource %s: %w", r.name, err)
		}
		chosen := r.choose(matched, s.known(run, r))
		for len(chosen) > 0 {
			count, size := 1, chosen[0].Size
			for ; count < min(len(chosen), splitFiles) && size+chosen[count].Size <= splitBytes; count++ {
				size += chosen[count].Size
			}
			encoded, err := json.Marshal(spec{r.name, chosen[:count]})
			if err != nil {
				return nil, err
			}
			splits, chosen = append(splits, source.Split{Spec: encoded, Bytes: size, Repeatable: true}), chosen[count:]
		}
	}
	return splits, nil
}

func (s *Source) known(run source.Run, r *resource) versions {
	if !r.onlyNew() {
		return nil
	}
	return readVersions(run.State(r.name))
}

// choose leaves out the files that are known to be loaded.
func (r *resource) choose(matched []file, known versions) (chosen []file) {
	for _, f := range matched {
		name, stamp := f.nameHash(), f.stampHash()
		if r.skipped[name+stamp] || known[name].stamp == stamp && f.Version != "" {
			continue
		}
		f.Loaded = known[name].content
		chosen, r.inputs = append(chosen, f), append(r.inputs, name+stamp)
	}
	return chosen
}

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, _ source.Run, split source.Split, sink source.Sink) error {
	var job spec
	if err := json.Unmarshal(split.Spec, &job); err != nil {
		return err
	}
	r := s.resource(job.Resource)
	var entries []string
	for f, opened := range s.openAhead(ctx, job.Files) {
		content, err := s.readFile(ctx, r, f, opened, sink)
		if err != nil {
			return err
		}
		entries = append(entries, f.nameHash()+f.stampHash()+content)
	}
	if ctx.Err() != nil || !r.onlyNew() {
		return context.Cause(ctx)
	}
	return sink.SetState(r.name, []string{versionsKey}, source.Put{Items: entries, KeyLength: nameLength})
}

// Close implements source.Source.
func (s *Source) Close() error { return nil }
