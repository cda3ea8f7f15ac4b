package rest

import (
	"fmt"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"silt/internal/record"
	"silt/internal/rowstep"
)

// jsonPath selects tokens of a parsed body, so that a page is never turned into maps.
type jsonPath struct {
	text     string
	segments []*spec.Segment
}

// compilePath returns nil for "".
func compilePath(text string) (*jsonPath, error) {
	if text == "" {
		return nil, nil
	}
	parsed, err := jsonpath.Parse(standardPath(text))
	if err != nil {
		return nil, fmt.Errorf("%q is not a JSONPath", text)
	}
	return &jsonPath{text, parsed.Query().Segments()}, nil
}

// pathOfKeys is the path through these keys; none is the whole body.
func pathOfKeys(keys ...string) *jsonPath {
	p := &jsonPath{text: strings.Join(keys, ".")}
	for _, key := range keys {
		p.segments = append(p.segments, spec.Child(spec.Name(key)))
	}
	if len(keys) == 0 {
		p.text = "$"
	}
	return p
}

// standardPath respells dlt's paths, which need no $ and allow more in a bare name, for RFC 9535.
func standardPath(text string) string {
	out := []byte{'$'}
	if text == "$" || strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		text = text[1:]
	}
	for text != "" {
		size := 1
		switch c := text[0]; {
		case strings.HasPrefix(text, ".."):
			out, size = append(out, ".."...), 2
		case c == '.' && len(text) > 1:
		case c == '.':
			out = append(out, c)
		case c == '[':
			size = closing(text)
			out = append(out, text[:size]...)
		case c == '\'' || c == '"' || c == '*':
			size = closing(text)
			out = append(append(append(out, '['), text[:size]...), ']')
		default:
			size = strings.IndexAny(text+".", ".[")
			out = append(record.AppendQuoted(append(out, '['), text[:size]), ']')
		}
		text = text[size:]
	}
	return string(out)
}

// closing gives the length of the bracket or quote at the start of text.
func closing(text string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '[':
			depth++
		case c == ']':
			depth--
		}
		if quote == 0 && depth == 0 {
			return i + 1
		}
	}
	return len(text)
}

// find returns the indexes of the matches. absent tells a key that is not there
// from an empty list, or a filter that nothing passes.
func (p *jsonPath) find(body *record.Row) (matches []int, absent bool) {
	matches = []int{0}
	for _, segment := range p.segments {
		var next []int
		for _, at := range matches {
			end := at + 1
			if segment.IsDescendant() {
				end = body.Next(at)
			}
			for i := at; i < end; i++ {
				for _, selector := range segment.Selectors() {
					next = pick(next, body, i, selector)
				}
			}
		}
		if len(next) == 0 {
			_, byName := segment.Selectors()[0].(spec.Name)
			return nil, byName && !segment.IsDescendant()
		}
		matches = next
	}
	return matches, false
}

// first returns the first match, or -1. A nil path matches nothing.
func (p *jsonPath) first(body *record.Row) int {
	if p != nil {
		if matches, _ := p.find(body); len(matches) > 0 {
			return matches[0]
		}
	}
	return -1
}

func pick(found []int, body *record.Row, at int, selector spec.Selector) []int {
	if name, ok := selector.(spec.Name); ok {
		if i := body.Member(at, string(name)); i >= 0 {
			found = append(found, i)
		}
		return found
	}
	items := children(body, at)
	switch s := selector.(type) {
	case spec.WildcardSelector:
		return append(found, items...)
	case *spec.FilterSelector:
		var root any
		if strings.Contains(s.String(), "$") {
			root = rowstep.Value(body, 0)
		}
		for _, i := range items {
			if s.Eval(rowstep.Value(body, i), root) {
				found = append(found, i)
			}
		}
	default: // an index or a slice
		if body.Tokens[at].Kind == record.Array {
			boxed := make([]any, len(items))
			for n, i := range items {
				boxed[n] = i
			}
			for _, i := range s.Select(boxed, nil) {
				found = append(found, i.(int))
			}
		}
	}
	return found
}

func children(body *record.Row, at int) (items []int) {
	for i, end := at+1, body.Next(at); i < end; i = body.Next(i) {
		items = append(items, i)
	}
	return items
}

// keys returns the path as plain keys, if it is nothing else.
func (p *jsonPath) keys() (keys []string, ok bool) {
	for _, segment := range p.segments {
		name, ok := segment.Selectors()[0].(spec.Name)
		if !ok || segment.IsDescendant() || len(segment.Selectors()) > 1 {
			return nil, false
		}
		keys = append(keys, string(name))
	}
	return keys, len(keys) > 0
}
