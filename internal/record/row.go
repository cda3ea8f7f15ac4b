// Package record is the form in which every source hands over its rows.
//
// A record is decoded into a Row: a flat list of tokens that borrows its text
// from the input. Cursors, row steps and the normalizer work on that list, so
// each is written once for JSON, CSV, Arrow and databases.
package record

import (
	"fmt"
	"math"
	"unsafe"

	"silt/internal/fault"
)

// Kind is the type of a value, as its source gives it.
type Kind uint8

// The kinds. Those up to Array are JSON's.
const (
	Null      Kind = iota
	Bool           // Int is 0 or 1
	Int            // Int
	Number         // Text, spelled as a JSON number: a fraction, an exponent, or an integer past 64 bits
	String         // Text; a new column is a timestamp if this looks like one
	Object         // its members follow, up to End
	Array          // its items follow, up to End
	Text           // Text, from a source that knows it to be text
	Float          // Int holds the bits of a float64
	Decimal        // Text is 16 bytes, little-endian two's complement, with Scale digits after the point
	Timestamp      // Int is microseconds since 1970 in UTC
	Naive          // Int is microseconds since 1970 on a clock without a zone
	Date           // Int is days since 1970
	Time           // Int is microseconds since midnight
	Binary         // Text is the bytes
	JSON           // Text is a JSON document, stored whole
)

// Token is one value of a row. An Int, Bool, Date or Timestamp that was read
// from text may keep that spelling in Text: a text column then stores it.
type Token struct {
	Key   string // within an object
	Text  string
	Int   int64
	End   int32 // of an Object or Array: the index after its last descendant
	Kind  Kind
	Scale int8
}

// Float returns the value of a Float token.
func (t *Token) Float() float64 { return math.Float64frombits(uint64(t.Int)) }

// Row is one record. Tokens[0] is the record itself, normally an Object. Its
// strings are valid only until the next Reset: clone what must outlive that.
type Row struct {
	Tokens []Token
	Line   int64 // the record's line or number in its origin, from 1
	// MaxValues, unless it is 0, makes decoders refuse a record of more values.
	MaxValues int

	scratch []byte
	order   []int // members being sorted
}

// Reset empties the row and keeps its memory.
func (r *Row) Reset() { r.Tokens, r.scratch = r.Tokens[:0], r.scratch[:0] }

// ValuesWithin is the MaxValues for so many bytes of memory.
func ValuesWithin(memory int64) int {
	const valueBytes = 128 // its token, and a row in a child table
	return int(memory / valueBytes)
}

// overfull reports whether the row has more values than it may.
func (r *Row) overfull() bool { return len(r.Tokens) > r.MaxValues && r.MaxValues > 0 }

func (r *Row) tooManyValues() error {
	return fault.WithHint(fmt.Errorf("the record has more than %d values, which is the limit at this runtime.memory_limit", r.MaxValues),
		"Split it into several records, or raise runtime.memory_limit: the limit grows with it.")
}

// Add appends a scalar.
func (r *Row) Add(t Token) { r.Tokens = append(r.Tokens, t) }

// Push appends a token for the caller to complete.
func (r *Row) Push(key string, kind Kind) *Token {
	if len(r.Tokens) == cap(r.Tokens) {
		r.Tokens = append(r.Tokens, Token{})[:len(r.Tokens)]
	}
	r.Tokens = r.Tokens[:len(r.Tokens)+1]
	// Field by field: a whole Token would be built on the stack and copied.
	t := &r.Tokens[len(r.Tokens)-1]
	t.Key, t.Text, t.Int, t.End, t.Kind, t.Scale = key, "", 0, 0, kind, 0
	return t
}

// AddFloat appends a Float.
func (r *Row) AddFloat(key string, v float64) {
	r.Push(key, Float).Int = int64(math.Float64bits(v))
}

// Open starts an Object or an Array. Pass the result to Close after its members.
func (r *Row) Open(key string, kind Kind) int {
	r.Push(key, kind)
	return len(r.Tokens) - 1
}

// Close ends the container that Open started.
func (r *Row) Close(opened int) { r.Tokens[opened].End = int32(len(r.Tokens)) }

// Next returns the index that follows the value at i and all that it contains.
func (r *Row) Next(i int) int {
	if t := &r.Tokens[i]; t.Kind == Object || t.Kind == Array {
		return int(t.End)
	}
	return i + 1
}

// Member finds a key of the object at i, and returns -1 if it is absent. Of
// two equal keys the later wins, as in JSON parsers.
func (r *Row) Member(i int, key string) int {
	found := -1
	if r.Tokens[i].Kind == Object {
		for j, end := i+1, int(r.Tokens[i].End); j < end; j = r.Next(j) {
			if r.Tokens[j].Key == key {
				found = j
			}
		}
	}
	return found
}

// Scratch lends a buffer to append to. Give the result to Keep.
func (r *Row) Scratch() []byte { return r.scratch[len(r.scratch):] }

// Keep returns built, which began as Scratch, as text that lives until Reset.
func (r *Row) Keep(built []byte) string {
	if len(built) <= cap(r.scratch)-len(r.scratch) {
		r.scratch = append(r.scratch, built...) // in place when built is still the loan
		return Borrow(r.scratch[len(r.scratch)-len(built):])
	}
	r.scratch = make([]byte, 0, 2*(cap(r.scratch)+len(built)))
	return Borrow(built)
}

// Borrow views bytes as text without copying. They must not change while it is in use.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes views text as bytes without copying. They must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Copy appends the value at i of a row under a key. It borrows that row's text.
func (r *Row) Copy(from *Row, i int, key string) {
	start := len(r.Tokens)
	r.Tokens = append(r.Tokens, from.Tokens[i:from.Next(i)]...)
	r.Tokens[start].Key = key
	for j := start; j < len(r.Tokens); j++ {
		if t := &r.Tokens[j]; t.Kind == Object || t.Kind == Array {
			t.End += int32(start - i)
		}
	}
}

// Clone appends the whole of another row, with copies of its text.
func (r *Row) Clone(from *Row) {
	start, size := len(r.Tokens), 0
	r.Copy(from, 0, "")
	tokens := r.Tokens[start:]
	for i := range tokens {
		size += len(tokens[i].Key) + len(tokens[i].Text)
	}
	if size > cap(r.scratch)-len(r.scratch) {
		r.scratch = make([]byte, 0, 2*(cap(r.scratch)+size))
	}
	for i := range tokens {
		t, at := &tokens[i], len(r.scratch)
		r.scratch = append(append(r.scratch, t.Key...), t.Text...)
		both := Borrow(r.scratch[at:])
		t.Key, t.Text = both[:len(t.Key)], both[len(t.Key):]
	}
}
