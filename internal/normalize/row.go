package normalize

import (
	"errors"
	"fmt"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
)

// link is where a child row hangs.
type link struct {
	parentID, rootID string
	index            int
	mark             int64
}

// list is an array that waits until its row has an id.
type list struct {
	table *table
	at    int
}

// errDiscard drops the current row and its children.
var errDiscard = errors.New("discarded")

// addRow stores the value at i as a row of t. budget is the nesting it may still unpack.
func (w *Worker) addRow(t *table, i, budget int, at link) error {
	if t.batch != w.batch {
		if w.open(t); len(w.opened) > MaxTables {
			return tooManyTables()
		}
	}
	steps, lists, ids := len(w.steps), len(w.lists), len(w.ids)
	condenseAt := steps + manySteps
	err := w.fill(t, i, budget, &at)
	for n := lists; err == nil && n < len(w.lists); n++ {
		l := w.lists[n]
		at.index = 0
		for item, end := l.at+1, int(w.row.Tokens[l.at].End); item < end && err == nil; item = w.row.Next(item) {
			err = w.addRow(l.table, item, budget-1, at)
			if at.index++; len(w.steps) > condenseAt {
				w.condense(steps)
				condenseAt = 2*len(w.steps) + manySteps
			}
		}
	}
	w.lists, w.ids = w.lists[:lists], w.ids[:ids]
	if err == errDiscard { //nolint:errorlint // it is never wrapped
		w.undo(steps)
		return nil
	}
	return err
}

// fill stores a row's own values, and turns its link into that of its children.
func (w *Worker) fill(t *table, i, budget int, at *link) (err error) {
	if !t.isStored && t.rules.contract.Tables != "" {
		if err := w.enforce(t, t.rules.contract.Tables, "tables", "new table "+t.name, true); err != nil {
			return err
		}
	}
	w.serial++
	t.serial, w.givenID = w.serial, -1
	switch kind := w.row.Tokens[i].Kind; {
	case kind == record.Object:
		err = w.members(t, &t.keys, i, budget)
	case kind == record.Array && t.parent != "":
		err = w.value(t, w.member(t, &t.keys, "list"), i, budget-1)
	default:
		err = w.value(t, w.member(t, &t.keys, "value"), i, budget)
	}
	if err != nil {
		return err
	}
	for _, c := range t.required {
		if c.filled != t.serial {
			return w.missing(c)
		}
	}
	w.identify(t, i, at)
	if w.undoable {
		w.steps = append(w.steps, step{table: t, row: t.rows})
	}
	t.rows++
	return nil
}

// members flattens the object at i into the current row.
func (w *Worker) members(t *table, of *key, i, budget int) error {
	tokens, expected := w.row.Tokens, &of.first
	for end := int(tokens[i].End); i+1 < end; {
		i++
		token, k := &tokens[i], *expected
		if k == nil || k.text != token.Key {
			k = w.member(t, of, token.Key)
			*expected = k
		}
		expected = &k.next
		// Most values are scalars for a column that this batch has used.
		if c := k.column; k.batch == w.batch && c.claimed != t.serial && c.convert != nil && !w.undoable && token.Kind != record.Object && token.Kind != record.Array {
			if token.Kind == record.Null || c.convert(w, c, i) {
				c.claimed, c.claimant, c.source = t.serial, k, i
				if token.Kind != record.Null {
					c.filled = t.serial
				}
				continue
			}
		}
		if err := w.value(t, k, i, budget); err != nil {
			return err
		}
		i = w.row.Next(i) - 1
	}
	return nil
}

func (w *Worker) value(t *table, k *key, i, budget int) error {
	token := &w.row.Tokens[i]
	unpack := budget > 0 && !k.whole
	switch {
	case token.Kind == record.Object && unpack:
		return w.members(t, k, i, budget-1)
	case token.Kind == record.Array && unpack:
		if int(token.End) > i+1 {
			w.lists = append(w.lists, list{w.childTable(t, k), i})
		}
		return nil
	case k.isID && w.givenID < 0:
		w.givenID = i
		return nil
	}
	c := w.claim(t, k)
	if c.source = i; token.Kind == record.Null {
		return nil
	}
	return w.store(c, i, false)
}

// store puts a value in a column, or else in a variant of it.
func (w *Worker) store(c *column, i int, variant bool) error {
	t := c.table
	if c.convert == nil {
		if allowed, err := w.allow(c, variant); !allowed {
			return err
		}
		guess := w.typeOf(i, variant)
		guess.Variant = variant
		if hint, ok := t.hinted.Column(c.name); ok && guess.Type == schema.Timestamp {
			guess.Naive = guess.Naive || hint.Naive
		}
		if w.use(c, guess); len(t.used) > MaxColumns {
			return tooManyColumns(t.name)
		}
		if w.undoable {
			w.steps = append(w.steps, step{column: c, bytes: firstUse})
		}
	}
	if w.undoable {
		w.remember(c)
	}
	if c.convert(w, c, i) {
		c.filled = t.serial
		return nil
	}
	if variant && c.values.Count() == 0 && !c.confirmed {
		return invalid{fmt.Errorf("column %s: no type holds the value %s", c.name, w.quote(i))}
	}
	return w.store(w.variant(c, w.typeOf(i, true).Type), i, true)
}

// allow applies the contract to a column that may be new to the dataset.
func (w *Worker) allow(c *column, variant bool) (bool, error) {
	t := c.table
	mode, entity := t.rules.contract.Columns, "columns"
	if variant {
		mode, entity = t.rules.contract.DataType, "data_type"
	}
	if mode == "" || mode == "evolve" || !t.isStored && !variant || w.model.stored[t.name].Has(c.name) {
		return true, nil
	}
	return false, w.enforce(t, mode, entity, "new column "+c.name, false)
}

func (w *Worker) enforce(t *table, mode, entity, change string, wholeRow bool) error {
	switch reason := change + " (schema_contract " + entity + ": " + mode + ")"; {
	case mode == "evolve":
		return nil
	case mode == "freeze":
		return invalid{fault.WithHint(fmt.Errorf("table %s: the contract forbids a %s", t.name, reason), "Fix the input, or loosen schema_contract.")}
	case mode == "discard_row" || wholeRow:
		w.out.discard(t.name, reason).Rows++
		return errDiscard
	default:
		w.out.discard(t.name, reason).Values++
		return nil
	}
}

// invalid is the fault of one record, as opposed to that of the whole load.
type invalid struct{ error }

func (e invalid) Unwrap() error { return e.error }

func (w *Worker) missing(c *column) error {
	problem := "has no value"
	if c.claimed == c.table.serial && w.row.Tokens[c.source].Kind != record.Null {
		problem = fmt.Sprintf("is %s and cannot hold %s", c.def.TypeName(), w.quote(c.source))
	}
	err := fmt.Errorf("column %s.%s %s, but it is a key or not nullable", c.table.name, c.name, problem)
	return invalid{fault.WithHint(err, "Fix the row or the hints, or set on_bad_row: quarantine.")}
}

func (w *Worker) quote(i int) string { return fmt.Sprintf("%.60q", w.spell(i)) }
