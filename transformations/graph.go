package transformations

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"silt/cache"
	"silt/internal/lineage"
	"silt/transformations/internal/plan"
)

// graph is the default engine. A step is made when something first needs it,
// so independent steps run at once and code may ask for tables as it goes.
type graph struct {
	t       *Transformation
	session *cache.Session
	byName  map[string]*step
	ordered []*step
	readers map[string]int

	mu    sync.Mutex
	made  map[string]*making
	reads map[string][]string // the steps that each has asked for
}

type making struct {
	done   chan struct{}
	result *cache.Result
	err    error
}

func (t *Transformation) openGraph(ctx context.Context, s *cache.Session) (engine, error) {
	g := &graph{t: t, session: s, made: map[string]*making{}, reads: map[string][]string{}, readers: map[string]int{}}
	var err error
	if g.byName, err = t.readSteps(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(g.byName)) {
		switch st := g.byName[name]; st.kind {
		case sqlKind:
			err = st.readSQL(ctx, s.DB)
		case arrowKind:
			err = st.readArrow()
		case pythonKind:
			st.readPython()
		}
		if err != nil {
			return nil, err
		}
	}
	if g.ordered, err = order(g.byName); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *graph) steps() []StepInfo { return describe(g.ordered) }

func (g *graph) fingerprints() map[string]string { return fingerprintsOf(g.ordered) }

func (g *graph) sql() map[string]plan.Step {
	steps := map[string]plan.Step{}
	for name, st := range g.byName {
		steps[name] = plan.Step{File: st.file}
		if st.kind == sqlKind {
			steps[name] = plan.Step{File: st.file, SQL: st.text}
		}
	}
	return steps
}

func (g *graph) close() {}

func (g *graph) step(ref lineage.Ref) *step {
	if ref.Schema != "" {
		return nil
	}
	return g.byName[ref.Name]
}

func (g *graph) inputs(ctx context.Context) (refs []lineage.Ref, err error) {
	for _, st := range g.ordered {
		for _, use := range st.uses {
			if g.step(use.Ref) != nil {
				continue
			}
			if _, err := g.session.Flow(ctx, use.Ref); err != nil {
				return nil, st.errorAt(use.Offset, err)
			}
			refs = append(refs, use.Ref)
		}
	}
	return refs, nil
}

func (g *graph) build(ctx context.Context, wanted []string) (map[string]*cache.Result, error) {
	if _, err := g.inputs(ctx); err != nil {
		return nil, err
	}
	if wanted == nil {
		wanted = slices.Collect(maps.Keys(g.byName))
	}
	for _, name := range wanted {
		g.countReader(g.byName[name])
	}
	// Defining a view reads no rows, so SQL that no output needs is still checked for mistakes.
	onlySQL := map[string]bool{}
	for _, st := range g.ordered {
		onlySQL[st.name] = st.kind == sqlKind && !slices.ContainsFunc(st.uses, func(use lineage.Use) bool { return g.step(use.Ref) != nil && !onlySQL[use.Name] })
		if onlySQL[st.name] {
			wanted = append(wanted, st.name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range wanted {
		group.Go(func() error { return g.need(ctx, lineage.Ref{Name: name}) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	results := map[string]*cache.Result{}
	for name, m := range g.made {
		results[name] = m.result
	}
	return results, nil
}

// countReader notes one more reader of a step, and the first time, that it reads others.
func (g *graph) countReader(st *step) {
	if g.readers[st.name]++; g.readers[st.name] > 1 {
		return
	}
	for _, use := range st.uses {
		if other := g.step(use.Ref); other != nil {
			g.countReader(other)
		}
	}
	for _, other := range g.ordered { // a guess, which decides only what is stored for a second reader
		if st.kind == pythonKind && other != st && strings.Contains(strings.ToLower(st.text), other.name) {
			g.countReader(other)
		}
	}
}

// define gives a step its query, and computes it now if several will read it.
func (g *graph) define(ctx context.Context, st *step, query string) error {
	return g.session.Define(ctx, st.ref(), query, st.kind == sqlKind && g.readers[st.name] > 1)
}

func (g *graph) need(ctx context.Context, ref lineage.Ref) error {
	_, err := g.read(ctx, nil, ref)
	return err
}

// read makes a table readable for a step, or for silt itself if that is nil.
func (g *graph) read(ctx context.Context, reader *step, ref lineage.Ref) (lineage.Flow, error) {
	st := g.step(ref)
	if st == nil {
		f, err := g.session.Flow(ctx, ref)
		if err != nil {
			return f, err
		}
		return f, g.session.Provide(ctx, ref)
	}
	m, first, err := g.claim(reader, st)
	if err != nil {
		return lineage.Flow{}, err
	}
	if first {
		m.result, m.err = g.make(ctx, st)
		close(m.done)
	}
	if <-m.done; m.err != nil {
		return lineage.Flow{}, failedStep{m.err}
	}
	if m.result.Nothing && reader != nil {
		return lineage.Flow{}, errNoColumns(st)
	}
	return m.result.Flow, nil
}

// failedStep is an error that already names its step.
type failedStep struct{ error }

func (f failedStep) Unwrap() error { return f.error }

// claim notes that reader waits for st, and says whether nobody has started on st yet.
func (g *graph) claim(reader, st *step) (m *making, first bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reader != nil {
		if path := g.path(st.name, reader.name, map[string]bool{}); path != nil {
			return nil, false, cycle(path)
		}
		g.reads[reader.name] = append(g.reads[reader.name], st.name)
	}
	if m = g.made[st.name]; m != nil {
		return m, false, nil
	}
	m = &making{done: make(chan struct{})}
	g.made[st.name] = m
	return m, true, nil
}

func (g *graph) path(from, to string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	seen[from] = true
	for _, next := range g.reads[from] {
		if seen[next] {
			continue
		}
		if rest := g.path(next, to, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

func (g *graph) make(ctx context.Context, st *step) (*cache.Result, error) {
	if g.session.Has(st.ref()) { // from an earlier command
		return &cache.Result{}, nil
	}
	tables, err := g.readAll(ctx, st, st.uses, st.errorAt)
	if err != nil {
		return nil, err
	}
	g.session.Env.Log.Debug("step", "name", st.name)
	result, err := st.make(ctx, g, tables)
	if err != nil {
		return nil, err
	}
	result.Flow = result.Flow.Through(st.name, st.fingerprint)
	return result, nil
}

// readAll reads tables at once. locate adds a place to an error that has none.
func (g *graph) readAll(ctx context.Context, reader *step, uses []lineage.Use, locate func(offset int, err error) error) (map[lineage.Ref]lineage.Flow, error) {
	flows := make([]lineage.Flow, len(uses))
	var group errgroup.Group // with no context of its own: others may wait for the steps that it starts
	for i, use := range uses {
		group.Go(func() (err error) {
			flows[i], err = g.read(ctx, reader, use.Ref)
			if failed, ok := err.(failedStep); ok { //nolint:errorlint // only a direct one is the step's own
				return failed
			} else if err != nil {
				return locate(use.Offset, err)
			}
			return nil
		})
	}
	err := group.Wait()
	tables := map[lineage.Ref]lineage.Flow{}
	for i, use := range uses {
		tables[use.Ref] = flows[i]
	}
	return tables, err
}
