// Package datasets opens a dataset on its destination, to read it through
// DuckDB or to commit a load package to it.
package datasets

import (
	"context"
	"fmt"

	"silt/internal/destination"
	"silt/internal/env"
	"silt/internal/load"
	"silt/manifest"
)

// Dataset is a named set of tables on one destination.
type Dataset struct {
	name string
	destination.Destination
}

// Open returns a dataset, whether or not it exists yet. It creates nothing.
func Open(ctx context.Context, e env.Env, config *manifest.Destination, name string) (*Dataset, error) {
	stored, err := openKind(ctx, e, config, name)
	if err != nil {
		return nil, fmt.Errorf("destination %s: %w", config.Name, err)
	}
	return &Dataset{name, stored}, nil
}

// Name is the dataset's name in the manifest.
func (d *Dataset) Name() string { return d.name }

// Head returns what a run of a pipeline starts from.
func (d *Dataset) Head(ctx context.Context, pipeline string) (*destination.Head, error) {
	head, err := d.Destination.Head(ctx, pipeline)
	return head, d.wrap(err)
}

// Commit makes all of a package visible, or none of it.
func (d *Dataset) Commit(ctx context.Context, pkg *load.Package) error {
	return d.wrap(d.Destination.Commit(ctx, pkg))
}

func (d *Dataset) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("dataset %s: %w", d.name, err)
}
