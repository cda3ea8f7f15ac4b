package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"silt/internal/fault"
	"silt/internal/record"
)

// listing reads all the pages of one resource for one parent.
type listing struct {
	*resource
	values   values
	request  *request
	selector *jsonPath // nil until it is detected
	walk     *walk     // likewise
	pages    int
}

// list calls yield with each page until it returns false.
func (r *resource) list(ctx context.Context, v values, yield func(origin string, p *page) (bool, error)) error {
	if r.inline != nil {
		_, err := yield(r.name, r.inline)
		return err
	}
	l := &listing{resource: r, values: v, selector: r.selector}
	if err := l.start(r.paginator); err != nil {
		return err
	}
	for more := true; more; {
		origin := l.client.secrets.Text(l.request.String())
		pg, err := l.fetch(ctx)
		if pg == nil {
			return err
		}
		if l.pages++; l.pages > 1 {
			origin = fmt.Sprintf("%s (page %d)", origin, l.pages)
		}
		if more, err = l.walk.advance(l.request, pg); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		if wanted, err := yield(origin, pg); !wanted || err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) start(p *paginator) (err error) {
	if l.request, err = l.endpoint.request(l.values); err == nil && p != nil {
		l.walk = p.begin(l.request)
	}
	return err
}

// fetch returns the next page, or nil if the listing ends without one.
func (l *listing) fetch(ctx context.Context) (*page, error) {
	if u := l.request.url; !atHome(u, l.request.home) && !slices.Contains(l.client.allowed, originOf(u)) {
		return nil, fault.WithHint(fmt.Errorf("a link leads to %s://%s, which is not the endpoint's origin", u.Scheme, u.Host),
			"To follow it, without credentials, add it to client.allowed_origins.")
	}
	reply, err := l.client.fetch(ctx, l.request, &l.policy)
	switch {
	case errors.Is(err, errIgnored) && l.pages == 0:
		l.client.log.Warn(l.client.secrets.Text(err.Error()), "resource", l.name)
		return nil, nil
	case errors.Is(err, errIgnored):
		return nil, fault.WithHint(fmt.Errorf("page %d: %w, which would cut the listing short", l.pages+1, err),
			"An ignore applies to the first page only. Set a paginator that knows where the listing ends.")
	case err != nil:
		return nil, err
	case reply.status == http.StatusNoContent:
		return nil, nil
	}
	pg := &page{response: reply}
	if _, err := reply.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w; the body is: %s", l.request, err, l.client.secrets.excerpt(reply.body))
	}
	if l.pages == 0 && l.walk == nil && l.singleEntity {
		again, err := l.probeEntity(pg)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.request, err)
		}
		if again {
			return l.fetch(ctx)
		}
	}
	if err := l.read(pg); err != nil {
		return nil, fmt.Errorf("%s: %w", l.request, err)
	}
	return pg, nil
}

// read selects the rows, and on the first page detects what is not configured.
func (l *listing) read(pg *page) (err error) {
	if l.selector == nil {
		l.selector, err = detectSelector(pg.document)
	}
	if err == nil {
		pg.rows, err = selectRows(l.selector, pg.document)
	}
	if err != nil {
		return fmt.Errorf("%w; the body is: %s", err, l.client.secrets.excerpt(pg.body))
	}
	if l.walk == nil {
		p, err := detectPaginator(pg, len(l.selector.segments) > 0)
		if err != nil {
			return err
		}
		l.walk = p.begin(l.request)
	}
	if l.pages == 0 {
		l.note(l.selector, l.walk.paginator)
	}
	return nil
}

// probeEntity decides whether a path that ends in a placeholder names one
// entity or a listing. again says to start over, with paging parameters.
func (l *listing) probeEntity(pg *page) (again bool, err error) {
	p := l.inherited
	if p != nil && p.Type != "single_page" {
		isList := pg.document.Tokens[0].Kind == record.Array
		if p.counts() && (isList || p.recognizes(pg)) {
			return true, l.start(p)
		}
		if p.recognizes(pg) {
			l.walk = p.begin(l.request)
			return false, nil
		}
	}
	if findLink(pg.header, "next") != "" && (p == nil || p.Type != "single_page") {
		return false, fault.WithHint(errors.New("the path looks like a single entity, but the response links to a next page and no paginator follows it"),
			"Set the endpoint's paginator to header_link.")
	}
	if l.walk = singlePage().begin(l.request); l.selector == nil {
		l.selector = pathOfKeys()
	}
	return false, nil
}
