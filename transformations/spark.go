package transformations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/spark"
	"silt/transformations/internal/plan"
)

// cluster is the engine that runs SQL steps on Spark, as views over the inputs' own files.
type cluster struct {
	t       *Transformation
	session *cache.Session
	byName  map[string]*step
	ordered []*step
	queries map[*step]*lineage.Query // of the steps that DuckDB's parser can read
	results map[string]*cache.Result
	views   map[string]string // the name of each view, by what it shows

	server *spark.Session // nil until it is needed

	mu       sync.Mutex
	cleanups []func(context.Context) error
}

func (t *Transformation) openSpark(ctx context.Context, s *cache.Session) (engine, error) {
	c := &cluster{t: t, session: s, queries: map[*step]*lineage.Query{}, results: map[string]*cache.Result{}, views: map[string]string{}}
	var err error
	if c.byName, err = t.readSteps(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		if err := c.readStep(ctx, c.byName[name]); err != nil {
			return nil, err
		}
	}
	if c.ordered, err = order(c.byName); err != nil {
		return nil, err
	}
	s.Count = c.count
	return c, nil
}

func (c *cluster) readStep(ctx context.Context, st *step) error {
	if st.kind != sqlKind {
		return fault.WithHint(fmt.Errorf("%s: Spark cannot run step %s: it runs SQL steps only", st.file, st.name), "Write it in SQL, or use `engine: arrow`.")
	}
	// DuckDB's parser reads most of Spark's dialect once the quotes are its own. Offsets stay as they are.
	words, neutral := lineage.Words(st.text, true), []byte(st.text)
	var spelled []string
	for _, w := range words {
		switch spelled = append(spelled, st.text[w.Start:w.End]); {
		case w.Quoted:
			neutral[w.Start], neutral[w.End-1] = '"', '"'
		case w.Is("array") && strings.HasPrefix(st.text[w.End:], "("): // a function there, a keyword here
			copy(neutral[w.Start:], "named")
		case w.Is("'"):
			copy(neutral[w.Start:w.End], "'"+strings.Repeat(" ", max(w.End-w.Start-2, 0))+"'")
		}
	}
	if len(words) == 0 || !words[0].Is("select", "with", "from", "(", "values", "table") {
		return st.errorAt(0, errors.New("this is not one SELECT"))
	}
	st.fingerprint = cache.Fingerprints(cache.Fingerprint(st.text), cache.Fingerprint(spelled))
	if q, err := lineage.Parse(ctx, c.session.DB, string(neutral)); err == nil {
		c.queries[st], st.uses = q, q.Uses
		return nil
	}
	for i, w := range words {
		if ref, ok := inputAt(words, i); ok {
			st.uses = append(st.uses, lineage.Use{Ref: ref, Offset: w.Start})
		} else if ref := (lineage.Ref{Name: w.Text}); i > 0 && words[i-1].Is("from", "join", ",", "table") && w.Text != st.name &&
			(c.byName[w.Text] != nil || slices.Contains(cache.Bookkeeping(), ref)) {
			st.uses = append(st.uses, lineage.Use{Ref: ref, Offset: w.Start})
		}
	}
	return nil
}

// inputAt reads new.x or input.x at a word.
func inputAt(words []lineage.Word, i int) (lineage.Ref, bool) {
	if i+2 >= len(words) || !words[i+1].Is(".") || i > 0 && words[i-1].Is(".") {
		return lineage.Ref{}, false
	}
	return lineage.Ref{Schema: words[i].Text, Name: words[i+2].Text}, words[i].Text == lineage.New || words[i].Text == lineage.Input
}

// withViews replaces new.x and input.x, since a view of a Spark session cannot be in a schema.
func withViews(text string, views map[lineage.Ref]string) string {
	words, copied := lineage.Words(text, true), 0
	var out strings.Builder
	for i, w := range words {
		ref, ok := inputAt(words, i)
		if !ok || views[ref] == "" {
			continue
		}
		name, rest := text[words[i+2].Start:words[i+2].End], words[i+3:]
		out.WriteString(text[copied:w.Start])
		switch copied = words[i+2].End; {
		case len(rest) > 0 && rest[0].Is("."): // a column of it
			out.WriteString(name)
		case len(rest) == 0 || rest[0].Is(")", ",", ";", "where", "join", "inner", "left", "right", "full", "cross", "natural", "anti", "semi", "on", "using",
			"group", "order", "sort", "cluster", "distribute", "having", "window", "limit", "offset", "union", "except", "minus", "intersect", "lateral", "select", "|"):
			out.WriteString(views[ref] + " AS " + name)
		default:
			out.WriteString(views[ref])
		}
	}
	return out.String() + text[copied:]
}

func (c *cluster) steps() []StepInfo { return describe(c.ordered) }

func (c *cluster) fingerprints() map[string]string { return fingerprintsOf(c.ordered) }

func (c *cluster) blame(context.Context, string) error { return nil }

func (c *cluster) isStep(ref lineage.Ref) bool { return ref.Schema == "" && c.byName[ref.Name] != nil }

// inputs also refuses the tables that Spark cannot read.
func (c *cluster) inputs(ctx context.Context) (refs []lineage.Ref, err error) {
	for _, st := range c.ordered {
		for _, use := range st.uses {
			if c.isStep(use.Ref) || slices.Contains(cache.Bookkeeping(), use.Ref) {
				continue
			}
			t, err := c.session.Table(ctx, use.Ref)
			if err == nil {
				err = readable(t)
			}
			if err != nil {
				return nil, st.errorAt(use.Offset, err)
			}
			refs = append(refs, use.Ref)
		}
	}
	return refs, nil
}

func (c *cluster) connect(ctx context.Context) (err error) {
	if c.server == nil {
		c.server, err = spark.Connect(ctx, c.t.Config.Remote.Reveal())
	}
	return err
}

// build defines every step. Spark computes one when its rows are asked for.
func (c *cluster) build(ctx context.Context, wanted []string) (map[string]*cache.Result, error) {
	if _, err := c.inputs(ctx); err != nil {
		return nil, err
	}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	readers := map[string]int{}
	for _, name := range wanted {
		readers[name]++
	}
	for _, st := range slices.Backward(c.ordered) {
		for _, use := range st.uses {
			if c.isStep(use.Ref) && readers[st.name] > 0 {
				readers[use.Name]++
			}
		}
	}
	for _, st := range c.ordered {
		if err := c.define(ctx, st, readers[st.name] > 1); err != nil {
			return nil, err
		}
		if slices.Contains(wanted, st.name) {
			if err := c.results[st.name].Remote.(*sparkResult).describe(ctx); err != nil {
				return nil, err
			}
		}
	}
	return c.results, nil
}

func (c *cluster) define(ctx context.Context, st *step, shared bool) (err error) {
	tables, views := map[lineage.Ref]lineage.Flow{}, map[lineage.Ref]string{}
	for _, use := range st.uses {
		if c.isStep(use.Ref) {
			tables[use.Ref] = c.results[use.Name].Flow
			continue
		}
		if tables[use.Ref], err = c.session.Flow(ctx, use.Ref); err == nil {
			views[use.Ref], err = c.provide(ctx, use.Ref)
		}
		if err != nil {
			return st.errorAt(use.Offset, err)
		}
	}
	err = c.server.Run(ctx, "CREATE TEMPORARY VIEW "+spark.Ident(st.name)+" AS\n"+withViews(st.text, views))
	if err == nil && shared {
		err = c.server.Run(ctx, "CACHE LAZY TABLE "+spark.Ident(st.name))
		c.later(func(ctx context.Context) error { return c.server.Run(ctx, "UNCACHE TABLE "+spark.Ident(st.name)) })
	}
	if err != nil {
		return st.sparkError(err)
	}
	result := &cache.Result{}
	if q := c.queries[st]; q != nil {
		result.Ordered = q.Ordered
		result.Flow = q.FlowWith(st.file, tables, func(function string, _ int) bool {
			return function == "count_star" || c.server.Aggregates(ctx, function)
		})
	} else {
		result.Flow = result.Flow.With(slices.Collect(maps.Values(tables))...).Risk("silt cannot tell whether " + st.file + " works row by row")
	}
	result.Flow = result.Flow.Through(st.name, st.fingerprint)
	result.Remote = &sparkResult{cluster: c, step: st, result: result}
	c.results[st.name] = result
	return nil
}

// sparkError moves the line that Spark names from the statement to the file.
func (st *step) sparkError(err error) error {
	place := regexp.MustCompile(`;? \(?line (\d+),? pos (\d+)\)?`)
	match, lines := place.FindStringSubmatch(err.Error()), strings.SplitAfter(st.text, "\n")
	if match == nil {
		return st.errorAt(-1, err)
	}
	line, _ := strconv.Atoi(match[1])
	column, _ := strconv.Atoi(match[2])
	line = min(max(line-2, 0), len(lines)-1)
	offset := len(strings.Join(lines[:line], "")) + min(column, max(len(lines[line])-1, 0))
	return st.errorAt(offset, errors.New(place.ReplaceAllString(err.Error(), "")))
}

// need serves a check, which runs in silt.
func (c *cluster) need(ctx context.Context, ref lineage.Ref) error {
	if !c.isStep(ref) {
		return c.session.Provide(ctx, ref)
	}
	result := c.results[ref.Name].Remote.(*sparkResult)
	if err := result.describe(ctx); err != nil {
		return err
	}
	return result.Fetch(ctx, c.session.Config.Outputs[0])
}

func (c *cluster) later(cleanup func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

// close stops whatever still runs, and then removes what was staged.
func (c *cluster) close() {
	if c.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	err := c.server.Interrupt(ctx)
	for _, cleanup := range c.cleanups {
		err = errors.Join(err, cleanup(ctx))
	}
	if err := errors.Join(err, c.server.Close(ctx)); err != nil {
		c.session.Env.Log.Warn("the Spark session was not cleaned up", "error", err)
	}
}

func (*cluster) sql() map[string]plan.Step { return nil }
