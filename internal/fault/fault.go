// Package fault marks errors so that callers far above can act on them.
package fault

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// WithHint attaches the user's next step, which the CLI prints on a line of its own.
func WithHint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Hint returns the next step attached to err, if there is one.
func Hint(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.hint
}

type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// Passing marks an error that may go away by itself, such as a dropped connection.
func Passing(err error) error {
	if err == nil {
		return nil
	}
	return passing{err}
}

// IsPassing reports whether trying again may help.
func IsPassing(err error) bool {
	_, ok := errors.AsType[passing](err)
	return ok
}
