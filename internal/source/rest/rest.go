// Package rest reads HTTP APIs that are described in dlt's rest_api configuration.
package rest

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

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
			return nil, s.client.secrets.Error(fmt.Errorf("resource %s: %w", rc.Name, err))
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
		s.client.secrets.Add(password)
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
		list = append(list, source.Resource{Name: r.name, Hints: r.hints, Unselected: r.unselected, Stateful: s.underCursor(r)})
	}
	return list, nil
}

// underCursor reports whether a cursor decides which parents a resource is read for.
func (s *Source) underCursor(r *resource) bool {
	parent := s.find(r.parent)
	return parent != nil && (parent.cursor != nil || s.underCursor(parent))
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
