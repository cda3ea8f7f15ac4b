// Package rest reads HTTP APIs that are described in dlt's rest_api configuration.
package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/source"
	"silt/manifest"
)

// Source is a REST API.
type Source struct {
	name      string
	config    *manifest.RESTSource
	defaults  manifest.Hints
	base      *url.URL
	client    *client
	paginator *paginator
	auths     map[*manifest.Auth]*authenticator
	resources []*resource
}

// Open checks and compiles a configuration. It makes no request.
func Open(e env.Env, config *manifest.Source) (*Source, error) {
	s := &Source{name: config.Name, config: config.REST, defaults: config.WithArgs.Hints, auths: map[*manifest.Auth]*authenticator{}}
	if err := s.compileClient(e); err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	for _, rc := range s.config.Resources {
		if s.find(rc.Name) != nil {
			return nil, fmt.Errorf("two resources are named %s", rc.Name)
		}
		r, err := s.compileResource(rc)
		if err != nil {
			return nil, s.client.secrets.maskError(fmt.Errorf("resource %s: %w", rc.Name, err))
		}
		s.resources = append(s.resources, r)
	}
	return s, s.link()
}

func (s *Source) compileClient(e env.Env) (err error) {
	if s.client, err = newClient(e, s.config.Client); err != nil {
		return err
	}
	if s.base, err = parseURL(s.config.Client.BaseURL); err != nil {
		return fmt.Errorf("base_url: %w", err)
	}
	if password, ok := s.base.User.Password(); ok {
		s.client.secrets.add(password)
		s.client.basic(s.base.User.Username(), password)
	}
	for name, value := range s.base.Query() {
		s.client.secrets.addNamed(name, value[0])
	}
	for name, value := range s.config.Client.Headers {
		s.client.secrets.addNamed(name, value)
	}
	s.paginator, err = compilePaginator(s.config.Client.Paginator)
	return err
}

// authenticator compiles each configuration once, so that resources share a token.
func (s *Source) authenticator(config *manifest.Auth) (a *authenticator, err error) {
	if a = s.auths[config]; a == nil && config != nil {
		a, err = s.client.newAuthenticator(*config, s.config.Credentials, s.name)
		s.auths[config] = a
	}
	return a, err
}

func (s *Source) find(name string) *resource {
	if i := slices.IndexFunc(s.resources, func(r *resource) bool { return r.name == name }); i >= 0 {
		return s.resources[i]
	}
	return nil
}

// link hangs each dependent resource under its parent.
func (s *Source) link() error {
	for _, r := range s.resources {
		chain := []string{r.name}
		for at := r; at.parent != ""; at = s.find(at.parent) {
			if s.find(at.parent) == nil {
				return fault.WithHint(fmt.Errorf("resource %s: there is no resource named %s", at.name, at.parent), "Add it to resources, with selected: false if it is not to be loaded.")
			}
			if slices.Contains(chain, at.parent) {
				return fmt.Errorf("resources depend on each other in a circle: %s, %s", strings.Join(chain, ", "), at.parent)
			}
			chain = append(chain, at.parent)
		}
		if parent := s.find(r.parent); parent != nil {
			parent.children = append(parent.children, r)
		}
	}
	return nil
}

// Resources implements source.Source.
func (s *Source) Resources(context.Context) (list []source.Resource, _ error) {
	for _, r := range s.resources {
		list = append(list, source.Resource{Name: r.name, Hints: r.hints, Unselected: r.unselected})
	}
	return list, nil
}

// part is a split: a root resource, and of its rows' dependents those whose
// parent hashes to Index of Count. The first part loads the root's own rows.
type part struct {
	Root         string
	Index, Count uint32
}

func (r *resource) needed(run source.Run) bool {
	return run.Selected(r.name) || slices.ContainsFunc(r.children, func(c *resource) bool { return c.needed(run) })
}

// complete reports whether the run loads all that is normally loaded of a resource and its dependents.
func (r *resource) complete(run source.Run) bool {
	return (r.unselected || run.Selected(r.name)) && !slices.ContainsFunc(r.children, func(c *resource) bool { return !c.complete(run) })
}

// Splits implements source.Source.
func (s *Source) Splits(_ context.Context, run source.Run) (splits []source.Split, _ error) {
	// Processes cannot share a rate limit, and each would see its own version of the root's listing.
	divisible := run.Distributed() && run.Limit() == 0 && s.config.Client.RateLimit == "" && s.config.Client.MaxConcurrency == 0
	for _, r := range s.resources {
		if r.parent != "" || !r.needed(run) {
			continue
		}
		p := part{Root: r.name, Count: 1}
		if divisible && r.cursor == nil && slices.ContainsFunc(r.children, func(c *resource) bool { return c.needed(run) }) {
			p.Count = uint32(cmp.Or(run.Parts(), 1))
		}
		for ; p.Index < p.Count; p.Index++ {
			spec, err := json.Marshal(p)
			if err != nil {
				return nil, err
			}
			splits = append(splits, source.Split{Spec: spec})
		}
	}
	return splits, nil
}

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, run source.Run, split source.Split, sink source.Sink) error {
	var p part
	if err := json.Unmarshal(split.Spec, &p); err != nil {
		return err
	}
	if s.find(p.Root) == nil {
		return fmt.Errorf("there is no resource named %s", p.Root)
	}
	var turn sync.Mutex
	root := newStage(s.find(p.Root), run, func(chunk source.Chunk) error {
		turn.Lock()
		defer turn.Unlock()
		return sink.Emit(chunk)
	})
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
	return s.client.secrets.maskError(group.Wait())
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

// Describe implements source.Describer.
func (s *Source) Describe(resource string) []string {
	if r := s.find(resource); r != nil {
		return r.details
	}
	return nil
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.client.transport.CloseIdleConnections()
	return nil
}
