package scaffold_test

import (
	"testing"

	"silt/internal/scaffold"
)

func TestInsertLeavesTheRestAlone(t *testing.T) {
	for before, want := range map[string]string{
		"":                         "sources:\n  m:\n    type: x\n",
		"# Only a comment\n":       "# Only a comment\n\nsources:\n  m:\n    type: x\n",
		"sources: {} # none\nb: 1": "sources: # none\n  m:\n    type: x\nb: 1\n",
		"sources:\r\nb: 1\r\n":     "sources:\r\n  m:\r\n    type: x\r\nb: 1\r\n",
		"sources: {a: 1} # one\n":  "sources: # one\n  a: 1\n  m:\n    type: x\n",
		"sources:\n    a:   1 # one\n    # off: 2\n\n# Next\nb: 1\n": "sources:\n    a:   1 # one\n    # off: 2\n    m:\n        type: x\n\n# Next\nb: 1\n",
	} {
		got, err := scaffold.Insert([]byte(before), "sources", "m", "type: x\n")
		if err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", before, got, err, want)
		}
	}
}
