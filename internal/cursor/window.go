// Package cursor decides which rows of a resource are new, and keeps what the
// next run needs to decide the same, in dlt's form.
package cursor

import (
	"fmt"
	"maps"

	"silt/internal/load"
	"silt/internal/record"
	"silt/manifest"
)

// rowHashesKey lists, under merge, the content of the rows at the boundary:
// each entry is a row's key hash followed by its own.
const rowHashesKey = "x-silt-row-hashes"

const hashLength = 20 // characters, for 15 bytes

// Cursor is a resource's `incremental` hint, ready for use.
type Cursor struct {
	spec         *manifest.Incremental
	path         *path
	key          []*path
	keyIsList    bool
	initial, end *value
	direction    int  // 1 for max, -1 for min
	remembers    bool // which rows lie at the last value
	byContent    bool // a changed row at that value loads again
	skips        bool // a remembered row does not
}

// New reads a resource's cursor. key is its primary key in the source's spelling.
func New(spec *manifest.Incremental, key []string, keyIsList bool, write load.Write) (c *Cursor, err error) {
	c = &Cursor{spec: spec, keyIsList: keyIsList, direction: 1}
	if spec.LastValueFunc == "min" {
		c.direction = -1
	}
	if c.path, err = parsePath(spec.CursorPath); err != nil {
		return nil, err
	}
	if spec.PrimaryKey != nil {
		key = spec.PrimaryKey
	}
	for _, name := range key {
		c.key = append(c.key, &path{written: name, steps: []step{{key: name}}})
	}
	if c.initial, err = restore(spec.InitialValue); err != nil {
		return nil, fmt.Errorf("initial_value: %w", err)
	}
	if c.end, err = restore(spec.EndValue); err != nil {
		return nil, fmt.Errorf("end_value: %w", err)
	}
	turnedOff := spec.PrimaryKey != nil && len(key) == 0 // dlt's way to say so
	c.remembers = c.KeepsState() && spec.Lag == 0 && spec.RangeStart != "open" && !turnedOff
	c.byContent = write.Disposition.Merges() && len(key) > 0
	// A merge key deletes its whole batch, so all of the batch must come again.
	c.skips = c.remembers && (!write.Disposition.Merges() || len(write.MergeKey) == 0)
	return c, nil
}

// KeepsState reports whether the cursor moves from run to run.
func (c *Cursor) KeepsState() bool { return c.end == nil }

// Window is the range that a cursor admits in one run. Its methods for
// sources, and Track, are safe for concurrent use.
type Window struct {
	*Cursor
	saved      map[string]any
	start      *value
	last       *value // as saved
	keys, rows map[string]bool
	reached    Reach
}

// Open starts from a cursor's entry in the state, which is nil on its first run.
func (c *Cursor) Open(saved map[string]any) (w *Window, err error) {
	w = &Window{Cursor: c, start: c.initial}
	if !c.KeepsState() || saved["last_value"] == nil {
		return w, nil
	}
	if w.last, err = restore(saved["last_value"]); err != nil {
		return nil, fmt.Errorf("saved cursor: %w", err)
	}
	w.saved, w.start, w.keys, w.rows = saved, w.last, setOf(saved["unique_hashes"]), setOf(saved[rowHashesKey])
	if c.spec.Lag == 0 {
		return w, nil
	}
	if w.start, err = w.last.shifted(-float64(c.direction) * c.spec.Lag); err != nil {
		return nil, err
	}
	if c.initial != nil {
		if order, err := w.start.compare(c.initial); err == nil && order*c.direction < 0 {
			w.start = c.initial
		}
	}
	return w, nil
}

func setOf(list any) map[string]bool {
	items, _ := list.([]any)
	set := make(map[string]bool, len(items))
	for _, item := range items {
		if text, ok := item.(string); ok {
			set[text] = true
		}
	}
	return set
}

// Bounds implements source.Range.
func (w *Window) Bounds() (start, end any) { return w.start.bound(), w.end.bound() }

// Initial implements source.Range.
func (w *Window) Initial() any { return w.initial.bound() }

// Admits implements source.Range.
func (w *Window) Admits(row *record.Row) bool {
	tracker := Tracker{Window: w, unrecorded: true}
	verdict, err := tracker.Judge(row)
	return err == nil && verdict == Admitted
}

// Passed implements source.Range.
func (w *Window) Passed(row *record.Row) bool {
	i := w.path.find(row)
	if w.spec.RowOrder == "" || i < 0 || row.Tokens[i].Kind == record.Null {
		return false
	}
	v := valueOf(row, i)
	if (w.spec.RowOrder == "asc") == (w.direction > 0) {
		past, err := w.pastEnd(&v)
		return err == nil && past
	}
	order, err := w.against(&v, w.start)
	return err == nil && order < 0
}

// against orders a value in the cursor's direction. Every value follows nil.
func (w *Window) against(v, bound *value) (int, error) {
	if bound == nil {
		return 1, nil
	}
	order, err := v.compare(bound)
	return order * w.direction, err
}

func (w *Window) pastEnd(v *value) (bool, error) {
	if w.end == nil {
		return false, nil
	}
	order, err := w.against(v, w.end)
	return order > 0 || order == 0 && w.spec.RangeEnd != "closed", err
}

// Reach is the furthest cursor value among some rows, and the rows that have it.
type Reach struct {
	Value  any      // in the state's form; nil if there were no rows
	Hashes []string // of each row's key, under merge followed by that of its content
	value  *value
}

// Reached is how far this run has come.
func (w *Window) Reached() Reach { return w.reached }

// Extend takes in how far some of the run's rows came.
func (w *Window) Extend(r Reach) (err error) {
	if r.value == nil {
		if r.value, err = restore(r.Value); r.value == nil {
			return err
		}
	}
	order, err := w.against(r.value, w.reached.value)
	if order > 0 {
		w.reached = r
	} else if order == 0 {
		w.reached.Hashes = append(w.reached.Hashes, r.Hashes...)
	}
	return err
}

// Entry returns the cursor's entry for the new state, or nil if it has none.
func (w *Window) Entry() map[string]any {
	if w.reached.value == nil || !w.KeepsState() {
		return w.saved
	}
	order, _ := w.against(w.reached.value, w.last)
	if order < 0 {
		return w.saved
	}
	keys, rows := map[string]bool{}, map[string]bool{}
	for _, hash := range w.reached.Hashes {
		if keys[hash[:hashLength]] = true; len(hash) > hashLength {
			rows[hash] = true
		}
	}
	entry := map[string]any{"initial_value": w.initial.stored(), "start_value": w.start.stored(), "last_value": w.reached.Value}
	if order == 0 {
		for hash := range w.rows { // a key that came again is known by what came this time
			if len(hash) > hashLength && !keys[hash[:hashLength]] {
				rows[hash] = true
			}
		}
		maps.Copy(keys, w.keys)
		entry = maps.Clone(w.saved)
	}
	if entry["unique_hashes"] = load.List(maps.Keys(keys)); len(rows) > 0 {
		entry[rowHashesKey] = load.List(maps.Keys(rows))
	}
	return entry
}

// Plain returns a value of the state without dlt's mark of its type.
func Plain(stored any) any {
	if v, err := restore(stored); err == nil && v != nil && !v.isNumber() {
		return v.String()
	} else if v != nil {
		return v.bound()
	}
	return stored
}
