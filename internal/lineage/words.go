package lineage

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Word is a name or a sign in SQL that DuckDB cannot give a tree for.
type Word struct {
	Text       string // in lower case, without its quotes
	Quoted     bool
	Start, End int
}

// Words cuts SQL into names and signs, and leaves out comments and text. In
// Spark's dialect `x` is a name, "x" is text and a backslash escapes.
func Words(sql string, spark bool) (words []Word) {
	nameQuote := '"'
	if spark {
		nameQuote = '`'
	}
	inName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	for at := 0; at < len(sql); {
		rest := sql[at:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r):
		case strings.HasPrefix(rest, "--"):
			size = through(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			size = 2 + through(rest[2:], "*/")
		case r == nameQuote:
			size = quoted(rest, false)
			name := strings.ReplaceAll(strings.TrimSuffix(rest[1:size], rest[:1]), rest[:1]+rest[:1], rest[:1])
			words = append(words, Word{strings.ToLower(name), true, at, at + size})
		case r == '\'' || r == '"':
			size = quoted(rest, spark)
			words = append(words, Word{"'", false, at, at + size})
		case inName(r):
			size = len(rest) - len(strings.TrimLeftFunc(rest, inName))
			fallthrough
		default:
			words = append(words, Word{strings.ToLower(rest[:size]), false, at, at + size})
		}
		at += size
	}
	return words
}

// through measures text up to the end of a mark, or all of it.
func through(text, mark string) int {
	if i := strings.Index(text, mark); i >= 0 {
		return i + len(mark)
	}
	return len(text)
}

// quoted measures the quotation at the start of text.
func quoted(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case escapes && text[i] == '\\', text[i] == text[0] && i+1 < len(text) && text[i+1] == text[0]:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return len(text)
}

// Is reports whether the word is one of these keywords or signs.
func (w Word) Is(keywords ...string) bool { return !w.Quoted && slices.Contains(keywords, w.Text) }

// Mentions lists what looks like a table that a statement other than a SELECT reads.
func Mentions(statement string) (refs []Ref) {
	words := Words(statement, false)
	for i, w := range words {
		switch qualifies := i+2 < len(words) && words[i+1].Is("."); {
		case qualifies && (w.Text == New || w.Text == Input):
			refs = append(refs, Ref{w.Text, words[i+2].Text})
		case !qualifies && i > 0 && words[i-1].Is("from", "join", "copy", "pivot", "unpivot") && !w.Is("(", "'"):
			refs = append(refs, Ref{Name: w.Text})
		}
	}
	return refs
}
