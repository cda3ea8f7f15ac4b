package redact_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"silt/internal/fault"
	"silt/internal/redact"
)

func TestShortSecretsAreMaskedAsWords(t *testing.T) {
	var s redact.Secrets
	s.Add("abc")
	if got, want := s.Text("u:abc@h abcde xabc abc"), "u:***@h abcde xabc ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorsAndLogsKeepAllButTheSecret(t *testing.T) {
	var s redact.Secrets
	const secret = `open "sesame"`
	s.Add(secret)
	err := s.Error(fault.WithHint(fmt.Errorf("login %q: %w", secret, io.EOF), "Is %s right?", secret))
	if !errors.Is(err, io.EOF) || err.Error() != `login "***": EOF` || fault.Hint(err) != "Is *** right?" {
		t.Errorf("got %v, with the hint %q", err, fault.Hint(err))
	}
	var out bytes.Buffer
	slog.New(s.Handler(slog.NewJSONHandler(&out, nil))).With("a", secret).Info(secret, "b", errors.New(secret), slog.Group("c", "d", secret), "n", 1)
	if strings.Contains(out.String(), "sesame") || !strings.Contains(out.String(), `"n":1`) {
		t.Errorf("the log has %s", &out)
	}
}
