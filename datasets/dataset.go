// Package datasets opens a dataset on its destination, to read it through
// DuckDB or to commit a load package to it.
package datasets

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/manifest"
)

// Dataset is a named set of tables on one destination.
type Dataset struct {
	name string
	env  env.Env
	destination.Destination
	// Tracked reports whether a transformation reads a root table. The rows that leave such a table are kept for a while.
	Tracked func(root string) bool
}

// Open returns a dataset, whether or not it exists yet. It creates nothing.
func Open(ctx context.Context, e env.Env, config *manifest.Destination, name string) (*Dataset, error) {
	stored, err := openKind(ctx, e, config, name)
	if err != nil {
		return nil, fmt.Errorf("destination %s: %w", config.Name, err)
	}
	return New(e, name, stored), nil
}

// New returns the dataset that a destination holds.
func New(e env.Env, name string, stored destination.Destination) *Dataset {
	return &Dataset{name: name, env: e, Destination: stored, Tracked: func(string) bool { return false }}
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
	for _, family := range pkg.Families {
		family.Tracked = d.Tracked(family.Root().Def.Name)
	}
	return d.wrap(d.Destination.Commit(ctx, pkg))
}

// Optimize joins small files and deletes what nothing needs any more. No row changes.
func (d *Dataset) Optimize(ctx context.Context, options destination.OptimizeOptions) ([]destination.Optimized, error) {
	tables, err := d.Destination.Optimize(ctx, options, d.Tracked)
	return tables, d.wrap(err)
}

// Text runs a query that gives one text, in which the first %s stands for a table.
func (d *Dataset) Text(ctx context.Context, table, query string) (text string, err error) {
	db, err := duck.Open(d.env)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	view, err := d.View(ctx, db, "")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, view.Close()) }()
	rows, err := view.Select(ctx, table, nil)
	if err == nil {
		err = db.QueryRowContext(ctx, strings.Replace(query, "%s", "("+rows+")", 1)).Scan(&text)
	}
	return text, err
}

func (d *Dataset) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("dataset %s: %w", d.name, err)
}
