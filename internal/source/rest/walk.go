package rest

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"

	"silt/internal/fault"
	"silt/internal/record"
)

// walk is one listing's way through its pages.
type walk struct {
	*paginator
	at       int64 // the current offset or page
	seed     maphash.Seed
	seen     map[uint64]bool // links and cursors
	previous uint64          // the fingerprint of the last page
}

// begin starts a walk whose first request is r.
func (p *paginator) begin(r *request) *walk {
	w := &walk{paginator: p, seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
	switch p.Type {
	case "offset":
		w.at = p.Offset
		p.position.set(r, w.at)
		p.size.set(r, p.Limit)
	case "page_number":
		w.at = *cmp.Or(p.Page, &p.BasePage)
		p.position.set(r, w.at)
	}
	return w
}

// advance turns r into the request for the page after pg, if there is one.
func (w *walk) advance(r *request, pg *page) (more bool, err error) {
	if w.Type == "single_page" || w.stopAtEmpty && len(pg.rows) == 0 {
		return false, nil
	}
	if w.counts() && len(pg.rows) > 0 {
		fingerprint := pg.fingerprint(w.seed)
		if fingerprint == w.previous {
			return false, fault.WithHint(errors.New("the page repeats the one before it"),
				"Check the paginator's parameter names, and base_page: 1 if the API counts from 1.")
		}
		w.previous = fingerprint
	}
	if w.hasMore != nil {
		if more, err = w.saysMore(pg); !more {
			return false, err
		}
	}
	if w.counts() {
		return w.step(r, pg)
	}
	next := w.continuation(pg)
	if next == nil {
		if w.hasMore != nil {
			return false, fmt.Errorf("%s says that there is more, but the response has no cursor or link for the paginator", w.hasMore.text)
		}
		return false, nil
	}
	key := maphash.String(w.seed, spell(next))
	if w.seen[key] {
		return false, fault.WithHint(errors.New("the server repeats a cursor or link, so paging would never end"),
			"Check the paginator's keys. If that is how this API ends, set has_more_path or stop_after_empty_page.")
	}
	w.seen[key] = true
	if w.Type == "cursor" || w.Type == "header_cursor" {
		w.position.set(r, next)
		return true, nil
	}
	if r.url, err = pg.url.Parse(strings.ReplaceAll(spell(next), " ", "%20")); err != nil {
		r.url = pg.url
		return false, errors.New("the next link is not a valid URL")
	}
	return true, nil
}

func (p *paginator) saysMore(pg *page) (bool, error) {
	if i := p.hasMore.first(pg.document); i >= 0 {
		if more, ok := flag(&pg.document.Tokens[i]); ok {
			return more, nil
		}
	}
	return false, fmt.Errorf("the paginator finds no true or false at has_more_path %s", p.hasMore.text)
}

// continuation returns the link or cursor that a page carries, or nil.
func (p *paginator) continuation(pg *page) any {
	text := ""
	switch p.Type {
	case "header_link":
		text = findLink(pg.header, cmp.Or(p.LinksNextKey, "next"))
	case "header_cursor":
		text = pg.header.Get(cmp.Or(p.CursorKey, "next"))
	case "json_link":
		text = pg.text(p.next)
	case "cursor":
		i := p.next.first(pg.document)
		if i < 0 {
			return nil
		}
		t := &pg.document.Tokens[i]
		if t.Kind == record.Int && t.Int != 0 || t.Kind == record.Number || pg.document.Next(i) > i+1 {
			return pg.document.Value(i)
		}
		if t.Kind == record.String {
			text = t.Text
		}
	}
	if text == "" {
		return nil
	}
	return text
}

func (w *walk) step(r *request, pg *page) (bool, error) {
	base, stride := w.BasePage, int64(1)
	if w.Type == "offset" { // by what came, since a server may send less than the limit
		base, stride = 0, cmp.Or(int64(len(pg.rows)), w.Limit)
	}
	if w.at += stride; w.maximum() != nil && w.at >= *w.maximum() {
		return false, nil
	}
	if w.total != nil && w.hasMore == nil {
		total, ok := w.totalOf(pg)
		if !ok {
			return false, fault.WithHint(fmt.Errorf("the paginator finds no number at total_path %s", w.total.text),
				"Correct total_path, or set it to null to read until a page is empty.")
		}
		if w.at >= total+base {
			return false, nil
		}
	}
	w.position.set(r, w.at)
	return true, nil
}

func (p *paginator) totalOf(pg *page) (int64, bool) {
	if i := p.total.first(pg.document); i >= 0 {
		return count(&pg.document.Tokens[i])
	}
	return 0, false
}
