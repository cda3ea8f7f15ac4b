package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"silt/internal/fault"
	"silt/internal/source"
)

// part is a split: root resources, and of their rows' dependents those whose
// parent hashes to Index of Count. The first part loads the roots' own rows.
type part struct {
	Roots        []string
	Index, Count uint32
}

func (r *resource) needed(run source.Run) bool {
	return run.Selected(r.name) || slices.ContainsFunc(r.children, func(c *resource) bool { return c.needed(run) })
}

// complete reports whether the run loads all that is normally loaded of a resource and its dependents.
func (r *resource) complete(run source.Run) bool {
	return (r.unselected || r.hints.WriteDisposition.Disposition == "skip" || run.Selected(r.name)) && !slices.ContainsFunc(r.children, func(c *resource) bool { return !c.complete(run) })
}

// Splits implements source.Source. Each root is a split, but for those that are read side by side.
func (s *Source) Splits(_ context.Context, run source.Run) (splits []source.Split, _ error) {
	// Processes cannot share a rate limit, and each would see its own version of a cursor's rows.
	divisible := run.Distributed() && run.Limit() == 0 && s.config.Client.RateLimit == "" && s.config.Client.MaxConcurrency == 0
	together, parts := part{Count: 1}, []part{}
	for _, r := range s.resources {
		if r.cursor != nil && r.cursor.EndValue == nil && run.Limit() == 0 && r.needed(run) && !r.complete(run) {
			// Its cursor decides for all of them which rows lead to requests.
			return nil, fault.WithHint(fmt.Errorf("resource %s has a cursor, so running only some of it and its dependents would lose or double rows", r.name),
				"Name them all in --resources, or try one out with --limit.")
		}
		switch {
		case r.parent != "" || !r.needed(run):
		case divisible && r.cursor == nil && slices.ContainsFunc(r.children, func(c *resource) bool { return c.needed(run) }):
			for i, count := uint32(0), uint32(max(run.Parts(), 1)); i < count; i++ {
				parts = append(parts, part{[]string{r.name}, i, count})
			}
		case r.parallelized && !run.Distributed() && !s.sharesTable(r):
			together.Roots = append(together.Roots, r.name)
		default:
			parts = append(parts, part{Roots: []string{r.name}, Count: 1})
		}
	}
	if len(together.Roots) > 0 {
		parts = append(parts, together)
	}
	for _, p := range parts {
		spec, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		splits = append(splits, source.Split{Spec: spec})
	}
	return splits, nil
}

// sharesTable reports whether the order of another resource's rows among those of r's tree would show.
func (s *Source) sharesTable(r *resource) bool {
	table := func(r *resource) string { return cmp.Or(r.hints.TableName, s.defaults.TableName, r.name) }
	return slices.ContainsFunc(s.resources, func(other *resource) bool { return other != r && table(other) == table(r) }) ||
		slices.ContainsFunc(r.children, s.sharesTable)
}

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, run source.Run, split source.Split, sink source.Sink) error {
	var p part
	if err := json.Unmarshal(split.Spec, &p); err != nil {
		return err
	}
	var turn sync.Mutex
	emit := func(chunk source.Chunk) error {
		turn.Lock()
		defer turn.Unlock()
		return sink.Emit(chunk)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(defaultConcurrency)
	for _, r := range s.resources {
		if slices.Contains(p.Roots, r.name) {
			group.Go(func() error { return p.read(ctx, newStage(r, run, emit)) })
		}
	}
	return s.client.secrets.Error(group.Wait())
}

func (p part) read(ctx context.Context, root *stage) error {
	if p.Index > 0 {
		root.emit = nil
	}
	for _, child := range root.children {
		child.accepts = func(scope string) bool { return crc32.ChecksumIEEE([]byte(scope))%p.Count == p.Index }
	}
	root.parents <- parentRow{values: values{}}
	close(root.parents)
	group, ctx := errgroup.WithContext(ctx)
	root.start(ctx, group)
	return group.Wait()
}

func newStage(r *resource, run source.Run, emit func(source.Chunk) error) *stage {
	s := &stage{resource: r, run: run, accepts: func(string) bool { return true }, parents: make(chan parentRow, aheadListings)}
	if run.Limit() > 0 {
		s.parents = make(chan parentRow, 1)
	}
	// The rows of an unselected parent are not loaded, but they move its cursor.
	if run.Selected(r.name) || r.cursor != nil && r.unselected && r.complete(run) {
		s.emit = emit
	}
	for _, child := range r.children {
		if child.needed(run) {
			s.children = append(s.children, newStage(child, run, emit))
		}
	}
	return s
}
