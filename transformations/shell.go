package transformations

import (
	"context"
	"database/sql"
	"slices"

	"silt/cache"
	"silt/datasets"
	"silt/internal/lineage"
)

// Shell runs a user's SQL in a cache. A table that the cache does not hold is
// read from the datasets, or computed by its step, when a statement names it.
type Shell struct {
	session   *cache.Session
	t         *Transformation
	engine    engine
	previewed bool
}

// OpenShell takes the cache's file until Close. t is its transformation, or nil.
func OpenShell(ctx context.Context, c *cache.Cache, t *Transformation) (*Shell, error) {
	name := ""
	if t != nil {
		name = t.Config.Name
	}
	s, err := c.Open(ctx, cache.InFile, name)
	if err != nil {
		return nil, err
	}
	return &Shell{session: s, t: t}, nil
}

// Query runs a statement. Close its rows before the next. JSON columns come back as text.
func (sh *Shell) Query(ctx context.Context, statement string) (*sql.Rows, error) {
	if err := sh.prepare(ctx, statement); err != nil {
		return nil, err
	}
	reader := datasets.Reader{DB: sh.session.DB}
	return reader.DB.QueryContext(ctx, reader.Exact(ctx, statement))
}

// prepare makes the tables readable that a statement names.
func (sh *Shell) prepare(ctx context.Context, statement string) error {
	s := sh.session
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	refs, exact := lineage.Mentions(statement), false
	if q, err := lineage.Parse(ctx, s.DB, statement); err == nil {
		refs, exact = nil, true
		for _, use := range q.Uses {
			refs = append(refs, use.Ref)
		}
	}
	for _, ref := range refs {
		if s.Has(ref) || ref.Schema != "" && ref.Schema != lineage.New && ref.Schema != lineage.Input {
			continue
		}
		if err := sh.offer(ctx, ref, exact); err != nil {
			return err
		}
	}
	return nil
}

// offer defines a table if the cache knows one of that name. DuckDB reports those that nobody knows.
func (sh *Shell) offer(ctx context.Context, ref lineage.Ref, exact bool) (err error) {
	s := sh.session
	if !sh.previewed {
		if _, err := s.Preview(ctx); err != nil {
			return err
		}
		sh.previewed = true
	}
	if ref.Schema != "" || slices.Contains(cache.Bookkeeping(), ref) {
		if _, unknown := s.Flow(ctx, ref); unknown != nil && !exact {
			return nil
		}
		return s.Provide(ctx, ref)
	}
	if sh.engine == nil && sh.t != nil && sh.t.Config.Engine == "arrow" {
		sh.engine, err = sh.t.engine(ctx, s) // a broken step must not keep anyone from looking at the inputs
	}
	_, unknown := s.Table(ctx, lineage.Ref{Schema: lineage.Input, Name: ref.Name})
	switch {
	case sh.engine != nil && slices.ContainsFunc(sh.engine.steps(), func(step StepInfo) bool { return step.Name == ref.Name }):
		return sh.engine.need(ctx, ref)
	case unknown == nil:
		return s.Expose(ctx, ref)
	case exact:
		return err
	}
	return nil
}

// Close lets go of the cache.
func (sh *Shell) Close() error { return sh.session.Close() }
