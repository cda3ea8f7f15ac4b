package cursor

import (
	"errors"
	"fmt"
	"strings"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
)

// Verdict is what a cursor makes of a row.
type Verdict int

// The verdicts.
const (
	Admitted Verdict = iota
	Skipped          // outside the window, or loaded before
	Excluded         // without a cursor value, which the hint says to drop
)

// Tracker judges the rows of one batch, and notes how far they reach.
type Tracker struct {
	*Window
	unrecorded bool

	furthest    value
	hasFurthest bool
	text        []byte
	// held has copies of the rows at the furthest value. Most are overtaken
	// before the batch ends, and a copy is far cheaper than a hash.
	held    record.Row
	scratch []byte
}

// Reset starts on a batch and keeps the tracker's memory.
func (t *Tracker) Reset(w *Window) {
	t.Window, t.hasFurthest = w, false
	t.held.Reset()
}

// Judge decides on a row. An error is the fault of that row alone.
func (t *Tracker) Judge(row *record.Row) (Verdict, error) {
	i := t.path.find(row)
	if i < 0 || row.Tokens[i].Kind == record.Null {
		switch t.spec.OnCursorValueMissing {
		case "include":
			return Admitted, nil
		case "exclude":
			return Excluded, nil
		}
		return Skipped, fault.WithHint(errors.New("the row has no value for the cursor "+t.spec.CursorPath),
			"Check cursor_path, or set on_cursor_value_missing to include or exclude.")
	}
	v := valueOf(row, i)
	verdict, err := t.judge(row, &v)
	if err != nil {
		return Skipped, fmt.Errorf("cursor %s: %w", t.spec.CursorPath, err)
	}
	return verdict, nil
}

func (t *Tracker) judge(row *record.Row, v *value) (Verdict, error) {
	if err := v.check(); err != nil {
		return Skipped, err
	}
	order, err := t.against(v, t.start)
	if err != nil || order < 0 || order == 0 && t.spec.RangeStart == "open" {
		return Skipped, err
	}
	if past, err := t.pastEnd(v); err != nil || past {
		return Skipped, err
	}
	if !t.unrecorded {
		if err := t.note(row, v); err != nil {
			return Skipped, err
		}
	}
	if order == 0 && t.skips && t.known(row) {
		return Skipped, nil
	}
	return Admitted, nil
}

func (t *Tracker) note(row *record.Row, v *value) (err error) {
	order := 1
	if t.hasFurthest {
		if order, err = t.against(v, &t.furthest); err != nil {
			return err
		}
	}
	if order > 0 {
		t.text = append(t.text[:0], v.Text...)
		t.furthest, t.hasFurthest = *v, true
		t.furthest.Key, t.furthest.Text = "", record.Borrow(t.text)
		t.held.Reset()
	}
	if order >= 0 && t.remembers {
		t.held.Clone(row)
	}
	return nil
}

func (t *Tracker) known(row *record.Row) bool {
	if t.byContent {
		return t.rows[t.hash(row)]
	}
	// dlt hashes one key column as a value or as a list, as the hint was written.
	return t.keys[t.keyHash(row, false)] || len(t.key) == 1 && t.keys[t.keyHash(row, true)]
}

func (t *Tracker) hash(row *record.Row) string {
	if t.byContent {
		return t.keyHash(row, t.keyIsList) + t.rowHash(row)
	}
	return t.keyHash(row, t.keyIsList)
}

func (t *Tracker) rowHash(row *record.Row) string {
	t.scratch = row.AppendCanonical(t.scratch[:0], 0, "")
	return schema.Digest(t.scratch, 15)
}

func (t *Tracker) keyHash(row *record.Row, asList bool) string {
	text, separator := t.scratch[:0], byte('[')
	for _, p := range t.key {
		i := p.find(row)
		if i < 0 {
			return t.rowHash(row)
		}
		text, separator = row.AppendCanonical(append(text, separator), i, ""), ','
	}
	t.scratch = text
	switch {
	case len(t.key) == 0:
		return t.rowHash(row)
	case len(t.key) == 1 && !asList:
		return schema.Digest(text[1:], 15)
	}
	return schema.Digest(append(text, ']'), 15)
}

// Reach says how far the batch came.
func (t *Tracker) Reach() Reach {
	if !t.hasFurthest {
		return Reach{}
	}
	furthest := t.furthest
	furthest.Text = strings.Clone(furthest.Text)
	r := Reach{Value: furthest.stored(), value: &furthest}
	var row record.Row
	for i := 0; i < len(t.held.Tokens); i = t.held.Next(i) {
		row.Reset()
		row.Copy(&t.held, i, "")
		r.Hashes = append(r.Hashes, t.hash(&row))
	}
	return r
}
