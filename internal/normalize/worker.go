package normalize

import (
	"crypto/sha3"
	"errors"
	"maps"
	"strings"

	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/manifest"
)

// RejectedTable holds the records that on_bad_row: quarantine kept out.
const RejectedTable = "_dlt_rejected"

// maxKeys bounds a worker's tries when keys keep changing but never make a column.
const maxKeys = 1 << 18

// Worker normalizes one batch at a time.
type Worker struct {
	model  *Model
	epoch  int64
	tables map[tableID]*table
	keys   int
	dirty  bool // it has renamed something, which the model may yet refuse

	batch, serial int
	rules         *Rules
	root          *table
	origin        string
	out           *Output
	opened        []*table
	fields        []*column // for each of the batch's fields, its column if it is a plain one with a type
	undoable      bool

	row        *record.Row
	givenID    int // the token of the current row's own _dlt_id, or -1
	lists      []list
	steps      []step
	ids        []byte // of the current row and those above it
	scratch    []byte
	keyColumns []*column
	counter    IDs
	shake      *sha3.SHAKE
	digest     [10]byte
}

// NewWorker returns a worker for use by one goroutine.
func (m *Model) NewWorker() *Worker {
	return &Worker{model: m, tables: map[tableID]*table{}, shake: sha3.NewSHAKE128()}
}

// Begin starts on a batch. Pass it the batch's records with Add and Reject, then call End.
func (w *Worker) Begin(rules *Rules, batch record.Batch, ids IDs) error {
	if epoch := w.model.Epoch(); epoch != w.epoch || w.dirty || w.keys > maxKeys {
		clear(w.tables)
		w.epoch, w.keys, w.dirty = epoch, 0, false
	}
	w.batch++
	w.counter = ids
	c := rules.contract
	w.rules, w.origin, w.out, w.opened = rules, batch.Origin(), newOutput(w.epoch), w.opened[:0]
	w.undoable = rules.quarantine || c.Columns == "discard_row" || c.DataType == "discard_row"
	fields := batch.Fields()
	w.root, w.fields = w.table(rules, rules.Table, "", rules.path), make([]*column, len(fields))
	return w.declare(w.root, fields)
}

// declare makes the columns that a source knows in advance.
func (w *Worker) declare(t *table, fields []schema.Column) error {
	if len(fields) == 0 || !t.isStored && t.rules.contract.Tables != "" && t.rules.contract.Tables != "evolve" {
		return nil
	}
	w.open(t)
	w.serial++
	t.serial = w.serial
	for i, field := range fields {
		k := w.member(t, &t.keys, field.Name)
		if k.isID {
			continue
		}
		c := w.claim(t, k)
		mode := t.rules.contract.Columns
		allowed := mode == "" || mode == "evolve" || !t.isStored || w.model.stored[t.name].Has(c.name)
		if field.Type != "" && c.convert == nil && allowed {
			hint, _ := t.hinted.Column(c.name)
			field.Naive = field.Naive || hint.Naive && field.Type == schema.Timestamp
			w.use(c, field)
		}
		if t.declared = t.declared || field.Type != ""; field.Type != "" && c.convert != nil {
			w.fields[i] = c
		}
	}
	if len(t.used) > MaxColumns {
		return tooManyColumns(t.name)
	}
	w.own(t.loadID)
	w.own(t.id)
	return nil
}

// Add stores a record, unless a contract discards it or it is quarantined.
func (w *Worker) Add(row *record.Row) error {
	w.row, w.steps = row, w.steps[:0]
	err := w.addRow(w.root, 0, w.rules.nesting, link{})
	if err == nil {
		return nil
	}
	bad := &record.BadRow{Origin: w.origin, Line: row.Line, Err: err}
	if _, ok := errors.AsType[invalid](err); !ok || !w.rules.quarantine {
		return bad
	}
	w.undo(0)
	bad.Raw = string(row.AppendJSON(nil, 0))
	return w.Reject(bad)
}

// Reject quarantines a record, or returns it as the error if the rules say to fail.
func (w *Worker) Reject(bad *record.BadRow) error {
	if !w.rules.quarantine && fault.Hint(bad) == "" {
		return fault.WithHint(bad, "Fix the record, or set on_bad_row: quarantine to load the others.")
	} else if !w.rules.quarantine {
		return bad
	}
	w.out.discard(w.rules.Table, "quarantined in "+RejectedTable).Rows++
	readable := func(text string) string {
		return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	}
	w.row = &record.Row{}
	defer func() { w.steps = w.steps[:0] }()
	opened := w.row.Open("", record.Object)
	w.row.Add(record.Token{Key: "resource", Kind: record.Text, Text: w.rules.Resource})
	w.row.Add(record.Token{Key: "origin", Kind: record.Text, Text: readable(bad.Origin)})
	w.row.Add(record.Token{Key: "line", Kind: record.Int, Int: bad.Line})
	w.row.Add(record.Token{Key: "reason", Kind: record.Text, Text: readable(bad.Err.Error())})
	w.row.Add(record.Token{Key: "record", Kind: record.Text, Text: readable(bad.Raw)})
	if readable(bad.Raw) != bad.Raw {
		w.row.Add(record.Token{Key: "record_bytes", Kind: record.Binary, Text: bad.Raw})
	}
	w.row.Close(opened)
	return w.addRow(w.table(Rejected, RejectedTable, "", Rejected.path), 0, 1, link{})
}

// Rejected are the rules of RejectedTable.
var Rejected = &Rules{
	Resource: RejectedTable, Table: RejectedTable, Write: load.Write{Disposition: load.Append},
	path: path{RejectedTable, RejectedTable}, contract: manifest.Contract{}, props: map[string]any{"resource": RejectedTable},
}

// End returns the batch's rows.
func (w *Worker) End() *Output {
	out := w.out
	for _, t := range w.opened {
		if t.rows == 0 && !t.declared {
			continue
		}
		guess, rows := schema.NewTable(t.name, t.parent), Rows{Table: t.name, Count: t.rows}
		maps.Copy(guess.Renames, t.newRenames)
		for _, c := range t.used {
			if rows.Columns = append(rows.Columns, c.values); c == t.mark {
				out.Marked = true
			} else if !c.confirmed {
				guess.Set(c.def)
			}
		}
		out.Guesses, out.Tables = append(out.Guesses, guess), append(out.Tables, rows)
	}
	return out
}
