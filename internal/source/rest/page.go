package rest

import (
	"hash/maphash"
	"strconv"
	"unsafe"

	"silt/internal/record"
	"silt/internal/schema"
)

// page is a response and the rows that were selected in it.
type page struct {
	*response
	rows []int // indexes into document
}

// text returns the scalar at a path, and "" for anything else.
func (p *page) text(path *jsonPath) string {
	if i := path.first(p.document); i >= 0 {
		return p.document.Tokens[i].Text
	}
	return ""
}

// count reads a whole number that is written as one or as text.
func count(t *record.Token) (int64, bool) {
	n, err := strconv.ParseFloat(t.Text, 64)
	return int64(n), err == nil && n == float64(int64(n))
}

// flag reads a boolean that is written as one or as text.
func flag(t *record.Token) (value, ok bool) {
	if t.Kind == record.Bool {
		return t.Int != 0, true
	}
	value, err := strconv.ParseBool(t.Text)
	return value, err == nil
}

// fingerprint is equal for pages with the same rows.
func (p *page) fingerprint(seed maphash.Seed) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, i := range p.rows {
		for _, t := range p.document.Tokens[i:p.document.Next(i)] {
			h.WriteString(t.Key)
			h.WriteString(t.Text)
			h.WriteByte(byte(t.Kind)<<1 | byte(t.Int&1))
		}
	}
	return h.Sum64()
}

// weight is about the memory that the page holds.
func (p *page) weight() int {
	return cap(p.body) + cap(p.document.Tokens)*int(unsafe.Sizeof(record.Token{}))
}

// pageBatch hands over rows that were tokenized along with their page.
type pageBatch struct {
	origin    string
	document  *record.Row
	rows      []int
	firstRow  int64
	inherited []record.Token // the members that include_from_parent adds
}

// batchRows cuts a very long page, so that every core gets a part.
const batchRows = 4096

func (b *pageBatch) Fields() []schema.Column { return nil }
func (b *pageBatch) Origin() string          { return b.origin }
func (b *pageBatch) Release()                {}

func (b *pageBatch) Decode(row *record.Row, v record.Visitor) error {
	for n, i := range b.rows {
		row.Reset()
		row.Line = b.firstRow + int64(n)
		own := b.document.Tokens[i:b.document.Next(i)]
		if own[0].Kind == record.Object {
			row.Tokens = appendTokens(row.Tokens, own, i)
		} else { // named as in its table, so that placeholders and steps can reach it
			row.Open("", record.Object)
			row.Tokens = appendTokens(row.Tokens, own, i)
			row.Tokens[1].Key = "value"
		}
		row.Tokens = appendTokens(row.Tokens, b.inherited, 0)
		row.Close(0)
		if err := v.Row(row); err != nil {
			return err
		}
	}
	return nil
}

// appendTokens copies tokens that stood at the index from.
func appendTokens(dst, tokens []record.Token, from int) []record.Token {
	start := len(dst)
	dst = append(dst, tokens...)
	for i := start; i < len(dst); i++ {
		if dst[i].End != 0 {
			dst[i].End += int32(start - from)
		}
	}
	if start == 0 {
		dst[0].Key = ""
	}
	return dst
}
