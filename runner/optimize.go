package runner

import (
	"context"
	"errors"

	"silt/internal/destination"
)

// OptimizeOptions adjust an Optimize.
type OptimizeOptions = destination.OptimizeOptions

// Optimized is what Optimize did to a table.
type Optimized = destination.Optimized

// Optimize joins a dataset's small files and deletes the files and removed rows that nothing needs
// any more. No row changes. on is a destination, or "" for the dataset's first.
func (p *Project) Optimize(ctx context.Context, name, on string, o OptimizeOptions) (tables []Optimized, err error) {
	defer p.env.Begin()()
	stored, err := p.openDataset(ctx, name, on)
	if err != nil {
		return nil, p.redact(err)
	}
	tables, err = stored.Optimize(ctx, o)
	return append([]Optimized{}, tables...), p.redact(errors.Join(err, stored.Close()))
}
