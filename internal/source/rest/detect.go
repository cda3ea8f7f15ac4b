package rest

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/manifest"
)

// Names as plain gives them.
var (
	listNames      = []string{"data", "items", "results", "entries", "records", "rows", "entities", "payload", "content", "objects", "values"}
	pageCountNames = []string{"totalpages", "pages"}
	pageNames      = []string{"page", "currentpage"}
	hasMoreNames   = []string{"hasmore", "hasnext", "hasnextpage", "next", "more", "moreresults"}
	totalNames     = []string{"total", "totalcount", "totalresults", "totalitems", "totalrecords", "totalelements", "totalentries"}
	envelopeNames  = slices.Concat(listNames, pageCountNames, pageNames, hasMoreNames, totalNames, []string{
		"meta", "links", "paging", "pagination", "count", "cursor", "cursors", "offset", "limit", "previous", "prev", "perpage", "ok", "success",
	})
)

// plain makes one name of has_more, hasMore and has-more.
func plain(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// fields visits the members of the body and of the objects in it, in document
// order, with the keys that lead to each. It does not look inside lists.
func fields(body *record.Row, depth int) iter.Seq2[[]string, int] {
	return func(yield func([]string, int) bool) {
		var visit func(keys []string, at int) bool
		visit = func(keys []string, at int) bool {
			if body.Tokens[at].Kind != record.Object || len(keys) == depth {
				return true
			}
			for i := at + 1; i < body.Next(at); i = body.Next(i) {
				path := append(slices.Clip(keys), body.Tokens[i].Key)
				if !yield(path, i) || !visit(path, i) {
					return false
				}
			}
			return true
		}
		visit(nil, 0)
	}
}

func findField(body *record.Row, names []string, suits func(*record.Token) bool) ([]string, *record.Token) {
	for keys, i := range fields(body, record.MaxDepth) {
		if t := &body.Tokens[i]; slices.Contains(names, plain(t.Key)) && suits(t) {
			return keys, t
		}
	}
	return nil, nil
}

// isEnvelope reports whether an object holds only what surrounds a list of rows.
func isEnvelope(body *record.Row) bool {
	for keys := range fields(body, 1) {
		if name := plain(keys[0]); !slices.Contains(envelopeNames, name) && !strings.HasPrefix(name, "next") {
			return false
		}
	}
	return true
}

// reportsError finds the error that some APIs send with status 200.
func reportsError(body *record.Row) bool {
	for _, key := range []string{"error", "errors"} {
		if i := body.Member(0, key); i >= 0 && body.Member(0, "id") < 0 {
			if t := &body.Tokens[i]; t.Kind == record.String && t.Text != "" || t.Int != 0 || body.Next(i) > i+1 {
				return true
			}
		}
	}
	return false
}

var errReported = errors.New("the response reports an error")

func detectSelector(body *record.Row) (*jsonPath, error) {
	var lists, nulls []*jsonPath
	for keys, i := range fields(body, 3) {
		t := &body.Tokens[i]
		known, empty := slices.Contains(listNames, t.Key), body.Next(i) == i+1
		switch {
		case t.Kind == record.Null && known:
			nulls = append(nulls, pathOfKeys(keys...))
		case t.Kind != record.Array || !empty && !slices.ContainsFunc(children(body, i), func(item int) bool { return body.Tokens[item].End > 0 }):
		case known:
			return pathOfKeys(keys...), nil
		case !empty || body.Member(0, "id") < 0: // an entity's empty list is no page
			lists = append(lists, pathOfKeys(keys...))
		}
	}
	switch {
	case reportsError(body):
		return nil, errReported
	case len(lists) > 1:
		return nil, fault.WithHint(fmt.Errorf("the response has several lists, such as %s and %s", lists[0].text, lists[1].text),
			"Set data_selector to the one that holds the rows, or to $ for the whole object.")
	case len(lists) == 1:
		return lists[0], nil
	case len(nulls) > 0 && isEnvelope(body):
		return nulls[0], nil
	}
	return pathOfKeys(), nil
}

// selectRows applies a selector: one match that is a list gives its items.
func selectRows(selector *jsonPath, body *record.Row) ([]int, error) {
	rows, absent := selector.find(body)
	if len(rows) == 1 && body.Tokens[rows[0]].Kind == record.Array {
		rows = children(body, rows[0])
	}
	rows = slices.DeleteFunc(rows, func(i int) bool { return body.Tokens[i].Kind == record.Null })
	switch {
	case absent:
		return nil, fault.WithHint(fmt.Errorf("the response has no %s", selector.text),
			"Check data_selector. If the API leaves the key out when there are no rows, add an ignore to response_actions.")
	case len(rows) == 0 && reportsError(body):
		return nil, errReported
	}
	return rows, nil
}

// detectPaginator decides from a listing's first page. listed says that the
// rows came from a list, so that the rest of the body is about paging.
func detectPaginator(pg *page, listed bool) (*paginator, error) {
	p := &paginator{Type: "header_link"}
	if p.continuation(pg) != nil {
		return p, nil
	}
	p.next = findNext(pg.document)
	if text := pg.text(p.next); strings.HasPrefix(text, "http") || strings.HasPrefix(text, "/") {
		p.Type = "json_link"
		return p, nil
	}
	isCount := func(t *record.Token) bool { _, ok := count(t); return ok }
	if keys, total := findField(pg.document, pageCountNames, isCount); total != nil && listed {
		_, current := findField(pg.document, pageNames, isCount)
		if pages, _ := count(total); current == nil && pages > 1 {
			return nil, fault.WithHint(fmt.Errorf("the response counts %d pages but does not say which one it is, so no paginator can be detected", pages),
				"Set paginator: {type: page_number, base_page: 1, total_path: %s}, or base_page: 0.", strings.Join(keys, "."))
		} else if current != nil {
			first, _ := count(current)
			p.Paginator = manifest.Paginator{Type: "page_number", Page: &first, BasePage: min(first, 1)}
			p.next, p.total, p.position, p.stopAtEmpty = nil, pathOfKeys(keys...), slot{param: "page"}, true
			return p, nil
		}
	}
	if p.Type, p.position = "cursor", (slot{param: "cursor"}); p.next != nil && p.continuation(pg) != nil {
		return p, nil
	}
	if sign := signOfMore(pg, listed); sign != "" {
		return nil, fault.WithHint(fmt.Errorf("the response has more pages (%s), but no paginator is set or could be detected", sign),
			"Set the endpoint's paginator to cursor, offset or page_number, or to single_page if one page is all that you want.")
	}
	return singlePage(), nil
}

func singlePage() *paginator { return &paginator{Type: "single_page"} }

// findNext finds the first key that starts with "next" and holds a link or a cursor.
func findNext(body *record.Row) *jsonPath {
	for keys, i := range fields(body, record.MaxDepth) {
		if body.Tokens[i].Text == "" {
			continue
		}
		last := strings.ToLower(keys[len(keys)-1])
		isTarget := strings.HasPrefix(last, "href") || strings.HasPrefix(last, "url")
		if strings.HasPrefix(last, "next") || strings.HasSuffix(last, ".nextlink") ||
			isTarget && len(keys) > 1 && strings.HasPrefix(strings.ToLower(keys[len(keys)-2]), "next") {
			return pathOfKeys(keys...)
		}
	}
	return nil
}

// signOfMore names what says that a page is not the last, if anything does.
func signOfMore(pg *page, listed bool) string {
	if total, _ := strconv.Atoi(pg.header.Get("X-Total-Count")); total > len(pg.rows) {
		return "X-Total-Count is " + strconv.Itoa(total)
	}
	if !listed {
		return ""
	}
	if keys, t := findField(pg.document, hasMoreNames, func(t *record.Token) bool { more, _ := flag(t); return more }); t != nil {
		return strings.Join(keys, ".") + " is true"
	}
	if keys, t := findField(pg.document, totalNames, func(t *record.Token) bool { n, _ := count(t); return n > int64(len(pg.rows)) }); t != nil {
		return strings.Join(keys, ".") + " is " + t.Text
	}
	return ""
}

// recognizes reports whether the response of a path that looks like one entity
// is in fact a page, of the kind that p expects. It holds for a last page too,
// so that all parents' rows get one shape.
func (p *paginator) recognizes(pg *page) bool {
	if p.continuation(pg) != nil {
		return true
	}
	selector, err := detectSelector(pg.document)
	if err != nil || len(selector.segments) == 0 || pg.document.Member(0, "id") >= 0 {
		return false
	}
	for _, path := range []*jsonPath{p.next, p.total, p.hasMore} {
		if path.first(pg.document) >= 0 {
			return true
		}
	}
	return isEnvelope(pg.document)
}
