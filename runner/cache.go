package runner

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"

	"silt/cache"
	"silt/internal/fault"
	"silt/manifest"
	"silt/transformations"
)

// What a cache tells about itself.
type (
	// CacheInfo describes a cache.
	CacheInfo = cache.Info
	// CacheTable is a table that a cache holds.
	CacheTable = cache.Held
)

func (p *Project) openCache(name string) (*cache.Cache, error) {
	config, err := p.cache(name)
	if err != nil {
		return nil, err
	}
	e := p.env
	e.Variables = p.variables()
	return &cache.Cache{Env: e, Config: config, Declared: p.manifest.Names(manifest.TransformationEntity), OpenDataset: p.openDataset}, nil
}

// variables returns the profile's name, and the project's own variables that are single values.
func (p *Project) variables() map[string]any {
	variables := map[string]any{"current_profile": cmp.Or(p.manifest.Profile, "default")}
	for name, value := range p.manifest.Settings.Variables {
		switch value.(type) {
		case nil, []any, map[string]any:
		default:
			variables[name] = value
		}
	}
	return variables
}

// usersOf lists the transformations that run in a cache.
func (p *Project) usersOf(c *cache.Cache) (names []string) {
	for _, t := range p.manifest.Transformations {
		if t.Cache == c.Config.Name {
			names = append(names, t.Name)
		}
	}
	return names
}

// CacheInfo lists what a cache holds.
func (p *Project) CacheInfo(ctx context.Context, name string) (*CacheInfo, error) {
	c, err := p.openCache(name)
	if err != nil {
		return nil, err
	}
	info, err := c.Info(ctx)
	return info, p.redact(err)
}

// DropCache deletes a cache's files. No dataset changes, and the next run carries on without them.
func (p *Project) DropCache(ctx context.Context, name string) error {
	c, err := p.openCache(name)
	if err != nil {
		return err
	}
	return p.redact(c.Drop(ctx))
}

// PopulateCache copies every input table into a cache, and what its transformation reads.
func (p *Project) PopulateCache(ctx context.Context, name string) (*TransformReport, error) {
	c, err := p.openCache(name)
	if err != nil {
		return nil, err
	}
	if users := p.usersOf(c); len(users) == 1 {
		return transforming(p, users[0], func(t *transformations.Transformation) (*TransformReport, error) {
			if t.Config.Engine == "spark" {
				return transformations.PopulateCache(ctx, c)
			}
			return t.Populate(ctx, TransformOptions{}, true)
		})
	}
	defer p.env.Begin()()
	report, err := transformations.PopulateCache(ctx, c)
	return report, p.redact(err)
}

// FlushCache writes the results of a cache's transformation to the outputs. If
// it has none, it writes the tables in the cache that the outputs name.
func (p *Project) FlushCache(ctx context.Context, name string) (*TransformReport, error) {
	c, err := p.openCache(name)
	if err != nil {
		return nil, err
	}
	switch users := p.usersOf(c); {
	case len(c.Config.Outputs) == 0:
		return nil, fault.WithHint(fmt.Errorf("cache %s has no outputs", c.Config.Name), "List datasets and tables under its `outputs`.")
	case len(users) == 1:
		return p.FlushTransformation(ctx, users[0])
	case len(users) > 1:
		return nil, fault.WithHint(fmt.Errorf("cache %s serves %s", c.Config.Name, strings.Join(users, " and ")), "Run `silt transformation NAME flush`.")
	}
	defer p.env.Begin()()
	report, err := transformations.FlushCache(ctx, c)
	p.masked(report.Warnings)
	return report, p.redact(err)
}

// CacheShell runs SQL in a cache, whose file it holds until Close.
type CacheShell struct {
	// History is a file in which a prompt may keep its statements.
	History string

	project *Project
	shell   *transformations.Shell
	end     func() // gives back its share of the memory
}

// OpenCache opens a cache for SQL. It need not be populated: new.* and input.* are read on demand.
func (p *Project) OpenCache(ctx context.Context, name string) (*CacheShell, error) {
	c, err := p.openCache(name)
	if err != nil {
		return nil, err
	}
	var t *transformations.Transformation
	if users := p.usersOf(c); len(users) > 0 {
		if t, err = p.openTransformation(users[0]); err != nil {
			return nil, err
		}
	}
	end := p.env.Begin()
	shell, err := transformations.OpenShell(ctx, c, t)
	if err != nil {
		end()
		return nil, p.redact(err)
	}
	return &CacheShell{filepath.Join(filepath.Dir(c.Path()), "history"), p, shell, end}, nil
}

// Query runs a statement. Close its rows before the next.
func (s *CacheShell) Query(ctx context.Context, statement string) (*sql.Rows, error) {
	rows, err := s.shell.Query(ctx, statement)
	return rows, s.project.redact(err)
}

// Close lets go of the cache.
func (s *CacheShell) Close() error {
	defer s.end()
	return s.project.redact(s.shell.Close())
}
