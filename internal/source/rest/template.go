package rest

import (
	"errors"
	"fmt"
	"strings"

	"silt/internal/fault"
)

// template is text with placeholders.
type template []piece

// piece is literal text, or a placeholder if name is set.
type piece struct {
	text   string
	name   string // such as resources.plots.id
	format string // a Python format specification
}

// values are what placeholders stand for in one listing, by name. nil is no value.
type values map[string]any

// errNoValue marks a placeholder without a value. Most places then leave their entry out.
var errNoValue = errors.New("has no value")

func parseTemplate(text string) (template, error) {
	var t template
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			t = append(t, piece{text: literal.String()})
			literal.Reset()
		}
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c != '{' && c != '}' {
			literal.WriteByte(c)
			continue
		}
		if i+1 < len(text) && text[i+1] == c {
			literal.WriteByte(c)
			i++
			continue
		}
		size := strings.IndexAny(text[i+1:], "{}")
		if c == '}' || size < 1 || text[i+1+size] == '{' {
			return nil, withBraceHint(fmt.Errorf("the %c at character %d belongs to no placeholder", c, i+1))
		}
		flush()
		p := splitFormat(text[i+1 : i+1+size])
		if p.name == "" {
			return nil, withBraceHint(fmt.Errorf("the placeholder at character %d has no name", i+1))
		}
		t, i = append(t, p), i+1+size
	}
	flush()
	return t, nil
}

func withBraceHint(err error) error {
	return fault.WithHint(err, "Write {{ and }} for literal braces.")
}

// splitFormat cuts at the first colon that is not inside the brackets of a JSONPath.
func splitFormat(inside string) piece {
	for i := 0; i < len(inside); i++ {
		switch inside[i] {
		case '[':
			i += closing(inside[i:]) - 1
		case ':':
			return piece{name: inside[:i], format: inside[i+1:]}
		}
	}
	return piece{name: inside}
}

// alone reports whether the template is one placeholder and nothing else.
func (t template) alone() bool { return len(t) == 1 && t[0].name != "" && t[0].format == "" }

func (t template) expand(v values) (string, error) {
	var out strings.Builder
	for _, p := range t {
		text, err := p.expand(v)
		if err != nil {
			return "", err
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

func (p piece) expand(v values) (string, error) {
	if p.name == "" {
		return p.text, nil
	}
	if v[p.name] == nil {
		return "", fmt.Errorf("{%s} %w", p.name, errNoValue)
	}
	text, err := formatValue(v[p.name], p.format)
	if err != nil {
		return "", fmt.Errorf("{%s:%s}: %w", p.name, p.format, err)
	}
	return text, nil
}

// compileTree replaces each text in a configured value with its template.
func compileTree(value any, compile func(string) (template, error)) (any, error) {
	return mapTree(value, func(leaf any) (any, error) {
		if text, ok := leaf.(string); ok {
			return compile(text)
		}
		return leaf, nil
	})
}

// expandTree fills in a result of compileTree. A placeholder that stands alone
// keeps its type, and without a value takes its entry away. With strict, no
// value inside other text is an error.
func expandTree(tree any, v values, strict bool) (any, error) {
	return mapTree(tree, func(leaf any) (any, error) {
		t, ok := leaf.(template)
		if !ok {
			return leaf, nil
		}
		if t.alone() && v[t[0].name] != nil {
			return v[t[0].name], nil
		}
		text, err := t.expand(v)
		if errors.Is(err, errNoValue) && (len(t) == 1 || !strict) {
			return omitted{}, nil
		}
		return text, err
	})
}

type omitted struct{}

// mapTree copies mappings and lists, with f applied to all else.
func mapTree(value any, f func(any) (any, error)) (any, error) {
	switch v := value.(type) {
	case map[string]any:
		result := make(map[string]any, len(v))
		for key, member := range v {
			mapped, err := mapTree(member, f)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			if _, skip := mapped.(omitted); !skip {
				result[key] = mapped
			}
		}
		return result, nil
	case []any:
		result := make([]any, 0, len(v))
		for _, item := range v {
			mapped, err := mapTree(item, f)
			if err != nil {
				return nil, err
			}
			if _, skip := mapped.(omitted); !skip {
				result = append(result, mapped)
			}
		}
		return result, nil
	}
	return f(value)
}
