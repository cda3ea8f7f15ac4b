package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Class says how a problem affects a project.
type Class uint8

const (
	// Invalid is a mistake that stops every command.
	Invalid Class = iota
	// Malformed is an Invalid key or value that is wrong under any profile.
	Malformed
	// Absent is a missing setting. It stops only what uses its source or destination.
	Absent
)

// Problem is one mistake in a manifest or its settings.
type Problem struct {
	Pos     Pos    `json:"position"`
	Path    string `json:"path,omitempty"` // such as sources.shop.resources[2]
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Class   Class  `json:"-"`
}

func (p Problem) String() string {
	parts := slices.DeleteFunc([]string{p.Pos.String(), p.Path, p.Message}, func(s string) bool { return s == "" })
	if p.Hint == "" {
		return strings.Join(parts, ": ")
	}
	return strings.Join(parts, ": ") + "\n  " + p.Hint
}

// Within reports whether the problem is at or under a path.
func (p Problem) Within(path string) bool {
	return p.Path == path || strings.HasPrefix(p.Path, path+".")
}

// Problems is every mistake that was found, as one error.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the problems by position, each once.
func (ps Problems) Sorted() Problems {
	sorted := slices.Clone(ps)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Path, b.Path))
	})
	return slices.Compact(sorted)
}

// Where returns the problems for which keep is true.
func (ps Problems) Where(keep func(Problem) bool) Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return !keep(p) })
}

// Err returns the sorted problems, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps.Sorted()
}

// Suggest returns ` (did you mean "x"?)` for the choice that word is a likely slip for, or "".
func Suggest(word string, choices []string) string {
	if best := nearest(word, choices); best != "" {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

func nearest(word string, choices []string) string {
	const longest = 100 // comparing is quadratic
	word = strings.ToLower(word)
	best, bestDistance := "", min(3, max(1, len(word)/3), len(word)-1)+1
	for _, choice := range choices {
		if len(word) > longest || len(choice) > longest {
			continue
		}
		lower := strings.ToLower(choice)
		d := distance(word, lower)
		if len(word) >= 4 && (strings.HasPrefix(lower, word+"_") || strings.HasSuffix(lower, "_"+word)) {
			d = min(d, 1)
		}
		if d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			current[j] = min(change, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}
