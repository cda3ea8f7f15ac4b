package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"silt/internal/fault"
)

// request is what a listing asks for next. A paginator changes it from page to page.
type request struct {
	method string
	url    *url.URL
	header http.Header
	json   map[string]any
	body   string // if json is nil
	home   string // the origin that receives credentials and configured headers
}

// String leaves out the query, which may hold a key that nobody called a secret.
func (r *request) String() string {
	return r.method + " " + r.url.Scheme + "://" + r.url.Host + r.url.EscapedPath()
}

func (r *request) payload() (string, error) {
	if r.json == nil {
		return r.body, nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r.json)
	return strings.TrimSpace(text.String()), err
}

// setParam replaces one parameter and leaves the others as they are spelled, since a link may be signed.
func setParam(u *url.URL, name, value string) {
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		return pair == "" || key == name
	})
	u.RawQuery = strings.Join(append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value)), "&")
}

func originOf(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// atHome reports whether u is the origin home, or the same host upgraded to HTTPS.
func atHome(u *url.URL, home string) bool {
	origin := originOf(u)
	return origin == home || strings.HasSuffix(home, ":80") && origin == "https"+strings.TrimSuffix(home[len("http"):], ":80")+":443"
}

func isAbsolute(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// parseURL reports a fault without quoting the URL, which may hold a secret.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || !isAbsolute(text) || u.Hostname() == "" {
		return nil, errors.New("not a valid http:// or https:// URL")
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

// endpoint builds the first request of each listing.
type endpoint struct {
	method  string
	base    *url.URL
	home    string
	path    template
	params  any // results of compileTree
	headers any
	json    any
	data    any
	shared  map[string]string // the client's headers
}

func (e *endpoint) request(v values) (*request, error) {
	r := &request{method: e.method, header: http.Header{}, home: e.home}
	var err error
	if r.url, err = e.address(v); err != nil {
		return nil, fmt.Errorf("path: %w", err)
	}
	params, err := expandTree(e.params, v, false)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	if query := encodeForm(params); query != "" {
		r.url.RawQuery = strings.TrimPrefix(r.url.RawQuery+"&"+query, "&")
	}
	if err := e.addBody(r, v); err != nil {
		return nil, err
	}
	headers, err := expandTree(e.headers, v, false)
	if err != nil {
		return nil, fmt.Errorf("headers: %w", err)
	}
	for name, value := range e.shared {
		r.header.Set(name, value)
	}
	for name, value := range headers.(map[string]any) {
		r.header.Set(name, spell(value))
	}
	r.header.Del("Accept-Encoding") // the transport asks for what it can unpack
	return r, nil
}

func (e *endpoint) addBody(r *request, v values) error {
	if e.json != nil {
		body, err := expandTree(e.json, v, true)
		if err != nil {
			return fmt.Errorf("json: %w", err)
		}
		r.json = body.(map[string]any)
	}
	switch data := e.data.(type) {
	case template:
		text, err := data.expand(v)
		if r.body = text; err != nil {
			return fmt.Errorf("data: %w", err)
		}
	case map[string]any:
		form, err := expandTree(data, v, false)
		if r.body = encodeForm(form); err != nil {
			return fmt.Errorf("data: %w", err)
		}
		r.header.Set("Content-Type", formType)
	}
	return nil
}

const formType = "application/x-www-form-urlencoded"

func encodeForm(fields any) string {
	form := url.Values{}
	for name, value := range fields.(map[string]any) {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			if item != nil {
				form.Add(name, spell(item))
			}
		}
	}
	return form.Encode()
}

// address fills in the path so that no value can lead to another place than it names.
func (e *endpoint) address(v values) (*url.URL, error) {
	path := ""
	for i, p := range e.path {
		text, err := p.expand(v)
		switch {
		case errors.Is(err, errNoValue):
			return nil, fault.WithHint(err, "Filter out the parents that lack it with processing_steps, or give the cursor an initial_value.")
		case err != nil:
			return nil, err
		case p.name == "" || i == 0 && isAbsolute(text):
		case strings.Contains(path, "?"):
			text = url.QueryEscape(text)
		default:
			if text, err = escapePath(text); err != nil {
				return nil, fmt.Errorf("{%s} %w", p.name, err)
			}
		}
		path += text
	}
	if isAbsolute(path) {
		return parseURL(path)
	}
	base := *e.base
	base.RawQuery, base.Fragment = "", ""
	if path = strings.TrimLeft(path, "/"); path != "" {
		path = strings.TrimRight(base.String(), "/") + "/" + path
	}
	u, err := parseURL(cmp.Or(path, base.String()))
	if err == nil {
		u.RawQuery = strings.Trim(e.base.RawQuery+"&"+u.RawQuery, "&")
	}
	return u, err
}

func escapePath(value string) (string, error) {
	if value == "" {
		return "", errors.New("is empty")
	}
	segments := strings.Split(value, "/")
	for i, segment := range segments {
		if segment == ".." || segment == "." {
			return "", fmt.Errorf("is %q, which would name another path", value)
		}
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/"), nil
}
