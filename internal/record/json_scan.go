package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Parse decodes one JSON value into row, which borrows from data.
func Parse(row *Row, data []byte) error {
	row.Reset()
	return row.AddJSON("", Borrow(data))
}

// AddJSON appends the value that a JSON document holds, borrowing from it.
func (r *Row) AddJSON(key, document string) error {
	if !utf8.ValidString(document) {
		return ErrNotUTF8
	}
	s := scanner{text: document, row: r}
	if end := s.value(key, skipSpace(document, 0), 0); end >= 0 && skipSpace(document, end) < len(document) {
		s.fail(skipSpace(document, end), "the end of the value")
	}
	return s.err
}

// ErrNotUTF8 is the fault of text in another encoding.
var ErrNotUTF8 = errors.New("the text is not valid UTF-8")

// scanner turns JSON text into tokens. Its methods take the position at which
// something starts, and return the position after it, or -1 with err set.
type scanner struct {
	text  string
	row   *Row
	err   error
	errAt int
}

func (s *scanner) fail(at int, expected string) int {
	found := "the end of the input"
	if at < len(s.text) {
		r, _ := utf8.DecodeRuneInString(s.text[at:])
		found = strconv.QuoteRune(r)
	}
	s.err, s.errAt = fmt.Errorf("invalid JSON: expected %s, found %s", expected, found), at
	return -1
}

// peek returns 0 past the end, which no rule accepts.
func peek(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text string, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && 1<<text[i]&uint64(1<<' '|1<<'\n'|1<<'\r'|1<<'\t') != 0 {
		i++
	}
	return i
}

func (s *scanner) value(key string, i, depth int) int {
	switch peek(s.text, i) {
	case '"':
		text, end := s.quoted(i + 1)
		s.row.Push(key, String).Text = text
		return end
	case '{':
		return s.container(key, Object, '}', i, depth)
	case '[':
		return s.container(key, Array, ']', i, depth)
	case 't':
		s.row.Push(key, Bool).Int = 1
		return s.word(i, "true")
	case 'f':
		s.row.Push(key, Bool)
		return s.word(i, "false")
	case 'n':
		s.row.Push(key, Null)
		return s.word(i, "null")
	}
	return s.number(key, i)
}

func (s *scanner) word(i int, word string) int {
	if strings.HasPrefix(s.text[i:], word) {
		return i + len(word)
	}
	return s.fail(i, "a value")
}

func (s *scanner) container(key string, kind Kind, closer byte, i, depth int) int {
	if depth >= MaxDepth {
		s.err, s.errAt = fmt.Errorf("the record is nested more than %d levels deep, which is the limit", MaxDepth), i
		return -1
	}
	text, opened := s.text, s.row.Open(key, kind)
	i = skipSpace(text, i+1)
	for more := peek(text, i) != closer; more; {
		member := ""
		if kind == Object {
			if peek(text, i) != '"' {
				return s.fail(i, "a key in double quotes")
			}
			// Keys and most values are plain strings, which are read in place.
			if end := plainEnd(text, i+1); peek(text, end) == '"' {
				member, i = text[i+1:end], end+1
			} else if member, i = s.quoted(i + 1); i < 0 {
				return -1
			}
			if i = skipSpace(text, i); peek(text, i) != ':' {
				return s.fail(i, "':'")
			}
			i = skipSpace(text, i+1)
		}
		if i = s.value(member, i, depth+1); i < 0 {
			return -1
		}
		if s.row.overfull() {
			s.err, s.errAt = s.row.tooManyValues(), i
			return -1
		}
		i = skipSpace(text, i)
		if more = peek(text, i) == ','; more {
			i = skipSpace(text, i+1)
		} else if peek(text, i) != closer {
			return s.fail(i, "',' or '"+string(closer)+"'")
		}
	}
	s.row.Close(opened)
	return i + 1
}

func (s *scanner) number(key string, i int) int {
	if v, size := ScanInt(s.text[min(i, len(s.text)):]); size > 0 {
		t := s.row.Push(key, Int)
		t.Text, t.Int = s.text[i:i+size], v
		return i + size
	}
	n, size := scanNumber(s.text[min(i, len(s.text)):])
	if size == 0 {
		return s.fail(i, "a value")
	}
	t := s.row.Push(key, Number)
	t.Text = s.text[i : i+size]
	if n.Integer {
		if v, ok := n.Int64(); ok {
			t.Kind, t.Int = Int, v
		}
	}
	return i + size
}

// plainEnd finds the first quote, backslash or control character, eight bytes at a time.
func plainEnd(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for b := Bytes(text); i+8 <= len(b); i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		// Flipping bit 1 moves the quote just past the control characters.
		if found := (((w ^ 0x02*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != '"' && text[i] != '\\' && text[i] >= ' ' {
		i++
	}
	return i
}

// quoted reads a string from just after its opening quote.
func (s *scanner) quoted(i int) (string, int) {
	end := plainEnd(s.text, i)
	if peek(s.text, end) == '"' {
		return s.text[i:end], end + 1
	}
	built := s.row.Scratch()
	for {
		built = append(built, s.text[i:end]...)
		switch peek(s.text, end) {
		case '"':
			return s.row.Keep(built), end + 1
		case '\\':
			if built, i = s.escape(built, end+1); i < 0 {
				return "", -1
			}
			end = plainEnd(s.text, i)
		default:
			return "", s.fail(end, "a closing quote")
		}
	}
}

func (s *scanner) escape(built []byte, i int) ([]byte, int) {
	if at := strings.IndexByte(`"\/bfnrt`, peek(s.text, i)); at >= 0 {
		return append(built, "\"\\/\b\f\n\r\t"[at]), i + 1
	}
	r, ok := s.codeUnit(i)
	if !ok {
		return nil, s.fail(i, "an escape such as \\n or \\u00e9")
	}
	if i += 5; utf16.IsSurrogate(r) {
		low, _ := s.codeUnit(i + 1)
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError || s.text[i] != '\\' {
			return nil, s.fail(i, "the other half of a surrogate pair")
		}
		i += 6
	}
	return utf8.AppendRune(built, r), i
}

func (s *scanner) codeUnit(i int) (rune, bool) {
	if peek(s.text, i) != 'u' || i+5 > len(s.text) {
		return 0, false
	}
	unit, err := strconv.ParseUint(s.text[i+1:i+5], 16, 16)
	return rune(unit), err == nil
}
