package rest

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"

	"silt/internal/record"
)

// secrets masks known values in what a server says, since many echo a request in their errors.
type secrets struct {
	mu    sync.Mutex
	forms []string // longest first
}

func (s *secrets) add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		quoted := record.AppendQuoted(nil, value)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, form := range []string{value, url.QueryEscape(value), url.PathEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)} {
			if form != "" && !slices.Contains(s.forms, form) {
				s.forms = append(s.forms, form)
			}
		}
	}
	slices.SortFunc(s.forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// addNamed adds the value of a header or a parameter whose name suggests a secret.
func (s *secrets) addNamed(name string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			s.addNamed(key, member)
		}
	case string:
		name = strings.ToLower(name)
		words := []string{"auth", "key", "token", "secret", "pass", "cookie", "signature", "credential", "session", "appid"}
		if len(v) >= 4 && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) }) {
			_, afterScheme, _ := strings.Cut(v, " ")
			s.add(v, afterScheme)
		}
	}
}

func (s *secrets) mask(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range s.forms {
		text = strings.ReplaceAll(text, form, "***")
	}
	return text
}

// excerpt is the start of a body, on one line. It is masked before it is cut.
func (s *secrets) excerpt(body []byte) string {
	const shown = 300
	text := strings.Join(strings.Fields(s.mask(string(body[:min(len(body), 64<<10)]))), " ")
	if len(text) > shown {
		text = text[:shown] + "…"
	}
	return strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(text, ""))
}

// masked is an error whose text holds no secret.
type masked struct {
	error
	text string
}

func (m masked) Error() string { return m.text }
func (m masked) Unwrap() error { return m.error }

func (s *secrets) maskError(err error) error {
	if err == nil {
		return nil
	}
	return masked{err, s.mask(err.Error())}
}
