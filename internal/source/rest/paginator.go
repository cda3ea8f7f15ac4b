package rest

import (
	"cmp"
	"errors"
	"fmt"

	"silt/manifest"
)

// paginator is a compiled configuration. What changes from page to page is in a walk.
type paginator struct {
	manifest.Paginator
	next, total, hasMore *jsonPath // next is the path of a link or of a cursor
	position, size       slot      // where the cursor, offset or page goes, and the limit
	stopAtEmpty          bool
}

// slot is a query parameter, or else a place in the JSON body.
type slot struct {
	param string
	keys  []string
}

func (s slot) set(r *request, value any) {
	if s.keys == nil {
		setParam(r.url, s.param, spell(value))
		return
	}
	if r.json == nil {
		r.json = map[string]any{}
	}
	object := r.json
	for _, key := range s.keys[:len(s.keys)-1] {
		if _, ok := object[key].(map[string]any); !ok {
			object[key] = map[string]any{}
		}
		object = object[key].(map[string]any)
	}
	object[s.keys[len(s.keys)-1]] = value
}

// compilePaginator returns nil if the paginator is to be detected.
func compilePaginator(config *manifest.Paginator) (*paginator, error) {
	if config == nil || config.Type == "auto" {
		return nil, nil
	}
	p := &paginator{Paginator: *config}
	var problems []error
	path := func(text string) *jsonPath {
		compiled, err := compilePath(text)
		problems = append(problems, err)
		return compiled
	}
	slotOf := func(name, param, bodyPath string) slot {
		s := slot{param: cmp.Or(param, name)}
		if compiled := path(bodyPath); compiled != nil {
			var plain bool
			if s.keys, plain = compiled.keys(); !plain || param != "" {
				problems = append(problems, fmt.Errorf("%s_body_path must be plain keys, and cannot go with %s_param", name, name))
			}
		}
		return s
	}
	switch p.Type {
	case "json_link", "json_response":
		p.Type, p.next = "json_link", path(cmp.Or(p.NextURLPath, "next"))
	case "header_cursor":
		p.position = slotOf("cursor", p.CursorParam, p.CursorBodyPath)
	case "cursor":
		p.next, p.position = path(cmp.Or(p.CursorPath, "cursors.next")), slotOf("cursor", p.CursorParam, p.CursorBodyPath)
	case "offset":
		p.position, p.size = slotOf("offset", p.OffsetParam, p.OffsetBodyPath), slotOf("limit", p.LimitParam, p.LimitBodyPath)
		if p.Limit <= 0 {
			problems = append(problems, errors.New("offset needs a positive limit"))
		}
	case "page_number":
		p.position = slotOf("page", p.PageParam, p.PageBodyPath)
	}
	if p.stopAtEmpty = p.counts(); p.counts() {
		p.total = path(p.TotalPath)
	}
	if p.StopAfterEmptyPage != nil {
		p.stopAtEmpty = *p.StopAfterEmptyPage
	}
	p.hasMore = path(p.HasMorePath)
	if p.counts() && !p.stopAtEmpty && p.total == nil && p.hasMore == nil && p.maximum() == nil {
		problems = append(problems, errors.New("nothing ends the listing: set total_path, has_more_path, a maximum or stop_after_empty_page"))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("paginator: %w", err)
	}
	return p, nil
}

// counts reports whether the client works out the next page itself.
func (p *paginator) counts() bool { return p.Type == "offset" || p.Type == "page_number" }

func (p *paginator) maximum() *int64 {
	if p.Type == "offset" {
		return p.MaximumOffset
	}
	return p.MaximumPage
}

func (p *paginator) String() string {
	if path := cmp.Or(p.next, p.total); path != nil {
		return p.Type + " (" + path.text + ")"
	}
	return p.Type
}
