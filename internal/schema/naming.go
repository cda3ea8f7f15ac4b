package schema

import (
	"crypto/sha3"
	"encoding/base64"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Separator joins the pieces of a flattened column's or a child table's name.
const Separator = "__"

// Naming turns source keys into identifiers, as dlt's snake_case does.
type Naming struct {
	MaxLength int  // in bytes; longer names are shortened around a hash. 0 is no limit
	ASCII     bool // drop letters outside ASCII, as dlt does
}

// Name converts a key or a table name, piece by piece.
func (n Naming) Name(key string) string { return n.Join(n.Pieces(key)) }

// Pieces converts a key and leaves the joined name whole, for use in Join.
func (n Naming) Pieces(key string) string {
	var pieces []string
	for piece := range strings.SplitSeq(key, Separator) {
		if strings.TrimSpace(piece) != "" {
			pieces = append(pieces, n.Identifier(piece))
		}
	}
	if len(pieces) == 0 {
		return "_empty"
	}
	return strings.Join(pieces, Separator)
}

// Join makes one name of converted pieces.
func (n Naming) Join(pieces ...string) string {
	name := strings.Join(pieces, Separator)
	return n.shorten(name, name)
}

// Identifier converts text without splitting it, as for a dataset's name.
func (n Naming) Identifier(original string) string {
	original = strings.TrimSpace(original)
	runes := n.reduce(original)
	var out strings.Builder
	if len(runes) > 0 && unicode.IsDigit(runes[0]) {
		out.WriteByte('_')
	}
	end := len(runes)
	for end > 0 && runes[end-1] == '_' {
		end--
	}
	for i, r := range runes[:end] {
		if r == '_' && i > 0 && runes[i-1] == '_' {
			continue
		}
		if startsWord(runes, i) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	out.WriteString(strings.Repeat("x", len(runes)-end))
	return n.shorten(out.String(), original)
}

// reduce maps symbols to letters, and each run of other characters to one underscore.
func (n Naming) reduce(text string) []rune {
	if !n.ASCII {
		text = norm.NFC.String(text)
	}
	runes := make([]rune, 0, len(text))
	inRun := false
	for _, r := range text {
		if i := strings.IndexRune("+*-@|", r); i >= 0 {
			r = rune("xx_al"[i])
		}
		letter := unicode.IsLetter(r) && (r < utf8.RuneSelf || !n.ASCII)
		accent := !n.ASCII && !inRun && len(runes) > 0 && unicode.IsMark(r)
		kept := letter || accent || r == '_' || unicode.IsDigit(r)
		if kept {
			runes = append(runes, r)
		} else if !inRun {
			runes = append(runes, '_')
		}
		inRun = !kept
	}
	return runes
}

// startsWord reports whether a capital follows a small letter or a digit, or
// is itself followed by a small letter.
func startsWord(runes []rune, i int) bool {
	if i == 0 || !unicode.IsUpper(runes[i]) || runes[i-1] == '_' {
		return false
	}
	before := runes[i-1]
	return unicode.IsLower(before) || '0' <= before && before <= '9' || i+1 < len(runes) && unicode.IsLower(runes[i+1])
}

func (n Naming) shorten(name, original string) string {
	if n.MaxLength == 0 || len(name) <= n.MaxLength {
		return name
	}
	tag := strings.ToLower(strings.NewReplacer("/", "a", "+", "b").Replace(Digest([]byte(original), 4)))
	room := n.MaxLength - len(tag)
	head, tail := name[:room-room/2], name[len(name)-room/2:]
	return strings.ToValidUTF8(head, "") + tag + strings.ToValidUTF8(tail, "")
}

// Digest is dlt's short hash: size bytes of SHAKE-128, in base64 without padding.
func Digest(data []byte, size int) string {
	return base64.RawStdEncoding.EncodeToString(sha3.SumSHAKE128(data, size))
}
