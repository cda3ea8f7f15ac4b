package normalize

import (
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"silt/internal/load"
	"silt/internal/record"
	"silt/internal/schema"
)

// IDs gives random row ids: one random start, then those that follow it. They
// collide no more often than fresh draws, compress well, and come in the order
// in which an index wants them.
type IDs [14]byte

// idDigits are those of base64, in the order of their bytes.
const idDigits = "+/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// NewIDs draws a start.
func NewIDs() *IDs {
	var c IDs
	_, _ = rand.Read(c[:])
	for i := range c {
		c[i] = idDigits[c[i]%64]
	}
	return &c
}

// Take sets aside more ids than a batch can have rows.
func (c *IDs) Take() IDs {
	c.advance(len(c) - 7)
	return *c
}

// Next returns an id, which lasts until the next call.
func (c *IDs) Next() string {
	c.advance(len(c) - 1)
	return record.Borrow(c[:])
}

func (c *IDs) advance(digit int) {
	for ; digit >= 0 && c[digit] == 'z'; digit-- {
		c[digit] = idDigits[0]
	}
	if digit >= 0 {
		c[digit] = idDigits[strings.IndexByte(idDigits, c[digit])+1]
	}
}

// identify fills the columns that silt adds, and makes at the link of the row's children.
func (w *Worker) identify(t *table, i int, at *link) {
	start, write := len(w.ids), &t.rules.Write
	given := w.givenID >= 0 && w.row.Tokens[w.givenID].Kind != record.Null && w.spell(w.givenID) != ""
	random := false
	switch {
	case given:
		w.ids = append(w.ids, w.spell(w.givenID)...)
	case t.parent != "":
		w.scratch = append(append(append(append(w.scratch[:0], at.parentID...), '_'), t.name...), '_')
		w.hash(strconv.AppendInt(w.scratch, int64(at.index), 10))
	case write.Disposition == load.Upsert:
		w.hash(w.appendKey(w.scratch[:0], t))
	case write.Disposition == load.SCD2 && write.History.RowVersion == schema.ID:
		w.hash(w.row.AppendCanonical(w.scratch[:0], i, "_dlt"))
	default:
		w.ids, random = append(w.ids, w.counter.Next()...), true
	}
	id := record.Borrow(w.ids[start:])

	if t.parent == "" {
		w.own(t.loadID).AddText(t.rows, w.model.loadID)
		if at.rootID = id; !random && write.Disposition.Merges() {
			at.mark = int64(xxh3.HashString(w.counter.Next()) | 1)
		}
	} else {
		if t.rules.rootIDs {
			w.own(t.rootID).AddText(t.rows, at.rootID)
		}
		w.own(t.parentID).AddText(t.rows, at.parentID)
		w.own(t.listIdx).AddInt(t.rows, int64(at.index))
	}
	w.own(t.id).AddText(t.rows, id)
	if at.parentID = id; at.mark != 0 {
		w.own(t.mark).AddInt(t.rows, at.mark)
	}
}

// hash appends dlt's id for some text, without allocating.
func (w *Worker) hash(text []byte) {
	w.scratch = text
	w.shake.Reset()
	_, _ = w.shake.Write(text)
	_, _ = w.shake.Read(w.digest[:])
	w.ids = base64.RawStdEncoding.AppendEncode(w.ids, w.digest[:])
}

// appendKey spells the current row's primary key as dlt hashes it.
func (w *Worker) appendKey(dst []byte, t *table) []byte {
	w.keyColumns = w.keyColumns[:0]
	for _, name := range t.rules.Write.PrimaryKey {
		w.keyColumns = append(w.keyColumns, t.column(name))
	}
	slices.SortFunc(w.keyColumns, func(a, b *column) int { return strings.Compare(a.name, b.name) })
	separator := byte('{')
	for _, c := range w.keyColumns {
		dst = append(record.AppendQuoted(append(dst, separator), c.name), ':')
		dst, separator = w.row.AppendCanonical(dst, c.source, ""), ','
	}
	return append(dst, '}')
}
