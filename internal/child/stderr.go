package child

import (
	"bytes"
	"log/slog"
	"strings"
)

const (
	tailLines   = 10
	longestLine = 64 << 10
)

// stderrLog logs a program's standard error by whole lines, so that no secret
// is cut in two before it is masked, and keeps the last few for an error.
type stderrLog struct {
	log     *slog.Logger
	pending []byte
	tail    []string
}

func (s *stderrLog) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if len(s.pending) <= longestLine {
			s.pending = append(s.pending, line...)
		}
		if line[len(line)-1] == '\n' {
			s.flush()
		}
	}
	return len(data), nil
}

func (s *stderrLog) flush() {
	line := strings.TrimRight(string(s.pending), "\r\n")
	if len(s.pending) > longestLine {
		line = "(a line too long to show)"
	}
	if s.pending = s.pending[:0]; line != "" {
		s.log.Info(line)
		s.tail = append(s.tail[max(0, len(s.tail)-tailLines+1):], line)
	}
}

func (s *stderrLog) finish() string {
	s.flush()
	return strings.Join(s.tail, "\n")
}
