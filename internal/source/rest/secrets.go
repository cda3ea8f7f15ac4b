package rest

import (
	"slices"
	"strings"

	"silt/internal/redact"
)

// secrets masks known values in what a server says, since many echo a request in their errors.
type secrets struct{ redact.Secrets }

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
			s.Add(v, afterScheme)
		}
	}
}

// excerpt is the start of a body, on one line. It is masked before it is cut.
func (s *secrets) excerpt(body []byte) string {
	const shown = 300
	text := strings.Join(strings.Fields(s.Text(string(body[:min(len(body), 64<<10)]))), " ")
	if len(text) > shown {
		text = text[:shown] + "…"
	}
	return strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(text, ""))
}
