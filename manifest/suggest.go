package manifest

import (
	"fmt"
	"strings"
)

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
