package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"sync"

	"silt/internal/rowstep"
	"silt/manifest"
)

// How many parents are read at a time.
const (
	defaultConcurrency  = 8
	parallelConcurrency = 32
	maxConcurrency      = 256
)

// resource is a compiled entry of `resources`.
type resource struct {
	name         string
	hints        manifest.Hints
	unselected   bool
	parallelized bool
	concurrency  int
	client       *client
	inline       *page // set in place of an endpoint

	endpoint     endpoint
	policy       policy
	selector     *jsonPath
	paginator    *paginator
	singleEntity bool
	inherited    *paginator // the client's, for a singleEntity that turns out to have pages

	cursor  *manifest.Incremental
	convert *rowstep.Converter
	steps   *rowstep.Program

	parent   string
	fields   map[string]*jsonPath // of the parent, by placeholder
	includes []string
	children []*resource

	noted   sync.Once
	details []string
}

func checkConcurrency(n int) error {
	if n < 0 || n > maxConcurrency {
		return fmt.Errorf("max_concurrency must be from 1 to %d", maxConcurrency)
	}
	return nil
}

// withDefaults lays a resource's keys over resource_defaults.
func withDefaults(own, defaults manifest.RESTSettings) manifest.RESTSettings {
	merged := manifest.Overlay(own, defaults)
	merged.Hints = own.Over(defaults.Hints)
	merged.Endpoint = manifest.Overlay(own.Endpoint, defaults.Endpoint)
	e := &merged.Endpoint
	if e.Auth = own.Endpoint.Auth; e.Auth != nil && e.Auth.Type == "inherit" {
		e.Auth = defaults.Endpoint.Auth
	}
	e.Params = append(slices.DeleteFunc(slices.Clone(defaults.Endpoint.Params), func(p *manifest.Param) bool {
		return slices.ContainsFunc(own.Endpoint.Params, func(o *manifest.Param) bool { return o.Name == p.Name })
	}), own.Endpoint.Params...)
	if own.Endpoint.JSON != nil && defaults.Endpoint.JSON != nil {
		e.JSON = maps.Clone(defaults.Endpoint.JSON)
		maps.Copy(e.JSON, own.Endpoint.JSON)
	}
	return merged
}

func (s *Source) compileResource(config *manifest.RESTResource) (r *resource, err error) {
	settings := withDefaults(config.RESTSettings, s.config.ResourceDefaults)
	r = &resource{
		name: config.Name, hints: settings.Hints, client: s.client, includes: settings.IncludeFromParent,
		unselected: settings.Selected != nil && !*settings.Selected, concurrency: defaultConcurrency, fields: map[string]*jsonPath{},
	}
	if r.parallelized = settings.Parallelized != nil && *settings.Parallelized; r.parallelized {
		r.concurrency = parallelConcurrency
	}
	r.concurrency = cmp.Or(settings.MaxConcurrency, s.config.Client.MaxConcurrency, r.concurrency)
	if err := checkConcurrency(r.concurrency); err != nil {
		return nil, err
	}
	if config.Data != nil {
		if config.Endpoint.Path != "" {
			return nil, errors.New("it has both data and an endpoint")
		}
		err = r.compileInline(config.Data)
	} else {
		err = s.compileEndpoint(r, settings.Endpoint)
	}
	if err != nil {
		return nil, err
	}
	if r.parent == "" && len(config.IncludeFromParent) > 0 {
		return nil, errors.New("include_from_parent needs a parent: use {resources.NAME.FIELD} in the endpoint")
	}
	all := r.hints.Over(s.defaults)
	if r.cursor = all.Incremental; r.cursor != nil {
		if r.convert, err = rowstep.CompileConverter(r.cursor.Convert); err != nil {
			return nil, err
		}
	}
	r.steps, err = rowstep.Compile(all.ProcessingSteps)
	return r, err
}

func (r *resource) compileInline(rows []any) error {
	body, err := json.Marshal(rows)
	if err != nil {
		return fmt.Errorf("data: %w", err)
	}
	r.inline = &page{response: &response{body: body}}
	if _, err = r.inline.parse(); err == nil {
		r.inline.rows, err = selectRows(pathOfKeys(), r.inline.document)
	}
	return err
}

func (s *Source) compileEndpoint(r *resource, config manifest.Endpoint) (err error) {
	r.endpoint = endpoint{method: cmp.Or(config.Method, http.MethodGet), base: s.base, home: originOf(s.base), shared: s.config.Client.Headers}
	if err := r.compileTemplates(config, s.defaults.Incremental); err != nil {
		return err
	}
	if r.selector, err = compilePath(config.DataSelector); err != nil {
		return fmt.Errorf("data_selector: %w", err)
	}
	if r.paginator, err = compilePaginator(config.Paginator); err != nil {
		return err
	}
	switch {
	case r.paginator == nil && r.singleEntity:
		r.inherited = s.paginator
	case r.paginator == nil:
		r.paginator = s.paginator
	case r.singleEntity && r.selector == nil && r.paginator.Type == "single_page":
		r.selector = pathOfKeys()
	}
	if p := cmp.Or(r.paginator, r.inherited); p != nil && config.Data != nil && (p.position.keys != nil || p.size.keys != nil) {
		return errors.New("a paginator's body path needs a json body, not data")
	}
	if r.policy.actions, err = s.client.compileActions(config.ResponseActions); err != nil {
		return err
	}
	if r.policy.jar, err = cookiejar.New(nil); err != nil {
		return err
	}
	auth := config.Auth
	if auth != nil && auth.Type == "inherit" {
		auth = s.config.Client.Auth
	}
	r.policy.auth, err = s.authenticator(auth)
	return err
}

// note keeps how the first listing was read.
func (r *resource) note(selector *jsonPath, p *paginator) {
	r.noted.Do(func() {
		how := func(configured bool) string {
			if configured {
				return ""
			}
			return ", detected"
		}
		r.details = []string{
			"paginator: " + p.String() + how(p == r.paginator || p == r.inherited),
			"data_selector: " + selector.text + how(selector == r.selector),
		}
		if r.paginator == nil && !r.singleEntity && p.Type == "single_page" {
			r.client.log.Warn("no paginator was detected, so one page is read; paginator: single_page confirms that", "resource", r.name)
		}
	})
}

// endsInPlaceholder reports whether the last segment of a path has a placeholder that names an entity.
func endsInPlaceholder(path template) bool {
	found := false
	for i, p := range path {
		text, _, hasQuery := strings.Cut(p.text, "?")
		if i == len(path)-1 || hasQuery {
			text = strings.TrimRight(text, "/")
		}
		found = found && !strings.Contains(text, "/") || p.name != "" && !strings.HasPrefix(p.name, cursorPrefix)
		if hasQuery {
			break
		}
	}
	return found
}
