package runner

import (
	"errors"
	"fmt"
	"slices"

	"silt/internal/fault"
	"silt/manifest"
)

// ErrUnknownName means that the project has no entity of the name that was asked for.
var ErrUnknownName = errors.New("unknown name")

type unknownName string

func (u unknownName) Error() string        { return string(u) }
func (u unknownName) Is(target error) bool { return target == ErrUnknownName }

// Name checks that the project has an entity, and returns its name. "." is the first of its kind.
func (p *Project) Name(kind manifest.Entity, name string) (string, error) {
	names := p.manifest.Names(kind)
	switch {
	case len(names) == 0:
		return "", fault.WithHint(unknownName(fmt.Sprintf("the project has no %s", kind)), "Declare one under `%s` in the manifest.", kind.Section())
	case name == ".":
		return names[0], nil
	case !slices.Contains(names, name):
		return "", unknownName(manifest.UnknownName(kind, name, names))
	}
	return name, nil
}

// find returns an entity that has all its settings.
func find[T any](p *Project, kind manifest.Entity, entities []*T, name string) (*T, error) {
	name, err := p.Name(kind, name)
	if err != nil {
		return nil, err
	}
	own := p.config.Problems.Where(func(problem manifest.Problem) bool { return problem.Within(kind.Section() + "." + name) })
	return entities[slices.Index(p.manifest.Names(kind), name)], own.Err()
}

func (p *Project) source(name string) (*manifest.Source, error) {
	return find(p, manifest.SourceEntity, p.manifest.Sources, name)
}

func (p *Project) destination(name string) (*manifest.Destination, error) {
	return find(p, manifest.DestinationEntity, p.manifest.Destinations, name)
}

func (p *Project) dataset(name string) (*manifest.Dataset, error) {
	return find(p, manifest.DatasetEntity, p.manifest.Datasets, name)
}

func (p *Project) pipeline(name string) (*manifest.Pipeline, error) {
	return find(p, manifest.PipelineEntity, p.manifest.Pipelines, name)
}

func (p *Project) cache(name string) (*manifest.Cache, error) {
	return find(p, manifest.CacheEntity, p.manifest.Caches, name)
}

func (p *Project) transformation(name string) (*manifest.Transformation, error) {
	return find(p, manifest.TransformationEntity, p.manifest.Transformations, name)
}

// locate returns a dataset and the destination that holds it; "" is its first.
// The destination has the settings of the first pipeline that loads there.
func (p *Project) locate(dataset, destination string) (*manifest.Dataset, *manifest.Destination, error) {
	d, err := p.dataset(dataset)
	if err != nil {
		return nil, nil, err
	}
	if destination == "" {
		destination = d.Destination[0]
	} else if !slices.Contains(d.Destination, destination) {
		return nil, nil, unknownName(fmt.Sprintf("dataset %s is not on destination %q%s", d.Name, destination, manifest.Suggest(destination, d.Destination)))
	}
	loads := func(pl *manifest.Pipeline) bool { return pl.DatasetName == d.Name && pl.Destination == destination }
	if i := slices.IndexFunc(p.manifest.Pipelines, loads); i >= 0 {
		p = p.forPipeline(p.manifest.Pipelines[i].Name)
	}
	at, err := p.destination(destination)
	return d, at, err
}
