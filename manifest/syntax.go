package manifest

import (
	"bytes"
	"errors"
	"io"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readDocuments returns the first two documents of a file, each empty if it is not there.
func readDocuments(text []byte) (first, second yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err = decoder.Decode(&first); err == nil {
		err = decoder.Decode(&second)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, second, err
}

func syntaxProblem(file string, text []byte, err error) Problem {
	// The library names the line where the enclosing block starts, or none. The
	// mistake is on the first line up to which the file gives the same error.
	lines := bytes.SplitAfter(text, []byte("\n"))
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, _, partial := readDocuments(bytes.Join(lines[:i+1], nil))
		return partial != nil && partial.Error() == err.Error()
	})
	line := string(lines[at])
	indented := strings.TrimLeft(line, " ")

	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "line ") {
		_, message, _ = strings.Cut(message, ": ")
	} else if strings.HasPrefix(message, "unknown anchor") { // its name may be a password that starts with *
		message = "an alias names no anchor"
	}
	problem := Problem{Pos: Pos{file, at + 1, len(line) - len(indented) + 1}, Message: "not valid YAML: " + message}
	switch {
	case strings.HasPrefix(indented, "\t") || strings.Contains(message, "tab character"):
		problem.Hint = "Indent with spaces, not tabs."
	case strings.Contains(message, "escape") || strings.Contains(message, "hexdecimal"):
		problem.Hint = "Put text with backslashes in single quotes."
	case strings.Contains(line, ": *") || strings.Contains(line, "{env."):
		problem.Hint = `Quote text that starts with * or holds {…}, as in "*.csv".`
	case strings.Contains(message, "expected key") || strings.Contains(message, "not allowed in this context"):
		problem.Hint = "Check this line's indentation, and that each key ends in a colon and a space."
	}
	return problem
}
