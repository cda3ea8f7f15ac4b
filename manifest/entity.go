package manifest

import (
	"fmt"
	"strings"
	"unicode"
)

// Entity is a kind of thing that a manifest declares by name.
type Entity string

// The kinds of entity.
const (
	SourceEntity         Entity = "source"
	DestinationEntity    Entity = "destination"
	DatasetEntity        Entity = "dataset"
	PipelineEntity       Entity = "pipeline"
	CacheEntity          Entity = "cache"
	TransformationEntity Entity = "transformation"
)

// Entities lists the kinds in the order in which data meets them.
func Entities() []Entity {
	return []Entity{SourceEntity, DestinationEntity, DatasetEntity, PipelineEntity, CacheEntity, TransformationEntity}
}

// Section is the manifest's key for entities of this kind.
func (e Entity) Section() string { return string(e) + "s" }

// Names lists the entities of a kind, in the manifest's order.
func (p *Project) Names(kind Entity) []string {
	switch kind {
	case SourceEntity:
		return namesOf(p.Sources, func(e *Source) string { return e.Name })
	case DestinationEntity:
		return namesOf(p.Destinations, func(e *Destination) string { return e.Name })
	case DatasetEntity:
		return namesOf(p.Datasets, func(e *Dataset) string { return e.Name })
	case PipelineEntity:
		return namesOf(p.Pipelines, func(e *Pipeline) string { return e.Name })
	case CacheEntity:
		return namesOf(p.Caches, func(e *Cache) string { return e.Name })
	case TransformationEntity:
		return namesOf(p.Transformations, func(e *Transformation) string { return e.Name })
	}
	return nil
}

func namesOf[T any](entities []*T, name func(*T) string) []string {
	names := make([]string, len(entities))
	for i, e := range entities {
		names[i] = name(e)
	}
	return names
}

// UnknownName says that no entity has a name, and what the user may have meant.
func UnknownName(kind Entity, name string, names []string) string {
	message := fmt.Sprintf("no %s is named %q", kind, name)
	if suggestion := Suggest(name, names); suggestion != "" || len(names) == 0 {
		return message + suggestion
	}
	return message + "; the project has " + strings.Join(names, ", ")
}

// CheckName refuses a name that could not be a folder's, or an argument of a command.
func CheckName(name string) error {
	const longest = 128
	if strings.Trim(name, ". ") == "" || len(name) > longest || name[0] == '-' || strings.ContainsAny(name, `/\`) ||
		strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits, _ and -, with no - in front", name, longest)
	}
	return nil
}
