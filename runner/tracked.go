package runner

import (
	"context"
	"strings"

	"silt/datasets"
	"silt/internal/schema"
	"silt/manifest"
)

// openForWriting opens a dataset so that it keeps the rows which leave the tables that transformations read.
func (p *Project) openForWriting(ctx context.Context, at *manifest.Destination, name string) (*datasets.Dataset, error) {
	stored, err := datasets.Open(ctx, p.env, at, name)
	if err != nil {
		return nil, err
	}
	naming := schema.Naming{MaxLength: stored.Properties().MaxIdentifier}
	inputs := p.inputsFrom(at, name)
	stored.Tracked = func(root string) bool {
		for _, input := range inputs {
			if reads(input, root, naming) {
				return true
			}
		}
		return false
	}
	return stored, nil
}

// inputsFrom lists the inputs of transformations that read a dataset on a destination.
func (p *Project) inputsFrom(at *manifest.Destination, dataset string) (inputs []*manifest.CacheInput) {
	for _, t := range p.manifest.Transformations {
		c, err := p.cache(t.Cache)
		if err != nil {
			continue // the transformation cannot run either
		}
		for _, input := range c.Inputs {
			if input.Dataset == dataset && (input.Destination == "" || input.Destination == at.Name) {
				inputs = append(inputs, input)
			}
		}
	}
	return inputs
}

// reads reports whether an input offers a root table or one of its children.
func reads(input *manifest.CacheInput, root string, naming schema.Naming) bool {
	if len(input.Tables) == 0 {
		// These are silt's own, such as the lists of a state.
		return !strings.HasPrefix(root, "_dlt_") && root != "processed_load_ids"
	}
	for _, t := range input.Tables {
		if name := naming.Name(t.Name); t.Name == root || name == root || strings.HasPrefix(name, root+"__") {
			return true
		}
	}
	return false
}
