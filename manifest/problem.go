package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a manifest or a settings file.
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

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
