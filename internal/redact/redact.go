// Package redact takes known secrets out of text, errors and logs.
package redact

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"silt/internal/fault"
)

// Mask stands in for a secret.
const Mask = "***"

// A secret shorter than this is masked only as a whole word, or no message would survive it.
const shortSecret = 8

// Secrets is a set of secrets that is safe for concurrent use. The zero value is empty.
type Secrets struct {
	mu    sync.RWMutex
	forms []string // longest first
}

// Add notes secrets, in each of the forms in which a message may quote them.
func (s *Secrets) Add(secrets ...string) {
	for _, secret := range secrets {
		s.add(secret)
	}
}

func (s *Secrets) add(secret string) {
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return
	}
	quoted := strconv.Quote(secret)
	quoted = quoted[1 : len(quoted)-1]
	inJSON, _ := json.Marshal(secret)
	forms := []string{
		secret, quoted, strings.ReplaceAll(quoted, "/", `\/`), string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(secret), url.PathEscape(secret),
		strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"), strings.TrimPrefix(url.UserPassword("", secret).String(), ":"),
	}
	if plain, err := url.PathUnescape(secret); err == nil {
		forms = append(forms, plain)
	}
	if scheme, token, _ := strings.Cut(secret, " "); slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		s.add(token)
	}
	if len(secret) >= shortSecret {
		forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(secret)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range forms {
		if i, found := slices.BinarySearchFunc(s.forms, form, longestFirst); !found {
			s.forms = slices.Insert(s.forms, i, form)
		}
	}
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

// Text masks every secret in text.
func (s *Secrets) Text(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, form := range s.forms {
		if len(form) >= shortSecret {
			text = strings.ReplaceAll(text, form, Mask)
		} else {
			text = maskWord(text, form)
		}
	}
	return text
}

func maskWord(text, word string) string {
	inWord := func(r rune, _ int) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	parts := strings.Split(text, word)
	var out strings.Builder
	for i, part := range parts[:len(parts)-1] {
		out.WriteString(part)
		if inWord(utf8.DecodeLastRuneInString(part)) || inWord(utf8.DecodeRuneInString(parts[i+1])) {
			out.WriteString(word)
		} else {
			out.WriteString(Mask)
		}
	}
	return out.String() + parts[len(parts)-1]
}

type masked struct {
	cause error
	text  string
}

func (m masked) Error() string { return m.text }
func (m masked) Unwrap() error { return m.cause }

// Error returns err with its text and hint masked. errors.Is and errors.As still see its causes.
func (s *Secrets) Error(err error) error {
	if err == nil {
		return nil
	}
	if hint := s.Text(fault.Hint(err)); hint != fault.Hint(err) {
		err = fault.WithHint(err, "%s", hint)
	}
	if text := s.Text(err.Error()); text != err.Error() {
		return masked{err, text}
	}
	return err
}

// Handler masks secrets in what next is given.
func (s *Secrets) Handler(next slog.Handler) slog.Handler { return handler{next, s} }

type handler struct {
	slog.Handler
	secrets *Secrets
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.secrets.Text(r.Message), r.PC)
	for attr := range r.Attrs {
		clean.AddAttrs(h.attr(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h handler) attr(a slog.Attr) slog.Attr {
	text := fmt.Sprint(a.Value.Resolve())
	if clean := h.secrets.Text(text); clean != text {
		return slog.String(a.Key, clean)
	}
	return a
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return handler{h.Handler.WithAttrs(clean), h.secrets}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.secrets}
}
