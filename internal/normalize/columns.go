package normalize

import (
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/internal/load"
	"silt/internal/record"
	"silt/internal/schema"
)

// AddColumns stores flat, typed records a column at a time, which keeps the
// processor's cache warm. If any value needs more than its column, such as a
// variant, it reports false: Begin again, and Add the records one by one.
func (w *Worker) AddColumns(batches []arrow.RecordBatch) (rows int, ok bool) {
	t, how := w.root, w.rules.Write.Disposition
	if len(w.fields) == 0 || how == load.Upsert || how == load.SCD2 || slices.Contains(w.fields, nil) ||
		slices.ContainsFunc(t.required, func(c *column) bool { return !slices.Contains(w.fields, c) }) {
		return 0, false
	}
	w.undoable, w.givenID, w.row = false, -1, new(record.Row)
	for _, batch := range batches {
		for i, values := range batch.Columns() {
			c := w.fields[i]
			if values.NullN() > 0 && slices.Contains(t.required, c) || !w.copyValues(c, values) && !w.convertValues(c, values) {
				return 0, false
			}
		}
		for range batch.NumRows() {
			w.identify(t, 0, &link{})
			t.rows, w.ids = t.rows+1, w.ids[:0]
		}
	}
	return t.rows, true
}

// copyValues takes the commonest arrays whose values need no converting.
func (w *Worker) copyValues(c *column, values arrow.Array) bool {
	first := c.table.rows
	if texts, ok := values.(*array.String); ok && c.def.Type == schema.Text && !w.model.props.StrictText && utf8.Valid(texts.ValueBytes()) {
		for i := range texts.Len() {
			if texts.IsValid(i) {
				c.values.AddText(first+i, texts.Value(i))
			}
		}
		return true
	}
	id := values.DataType().ID()
	if id == arrow.INT64 && c.def.Type == schema.Bigint && c.def.Bits() == 64 || id == arrow.FLOAT64 && c.def.Type == schema.Double {
		for i, bits := range arrow.GetValues[int64](values.Data(), 1) {
			if values.NullN() == 0 || values.IsValid(i) {
				c.values.AddInt(first+i, bits)
			}
		}
		return true
	}
	return false
}

func (w *Worker) convertValues(c *column, values arrow.Array) bool {
	t, read, required := c.table, record.Elements(values), slices.Contains(c.table.required, c)
	first := t.rows
	defer func() { t.rows = first }()
	for i := range values.Len() {
		w.row.Reset()
		read(w.row, "", i)
		t.rows = first + i
		if w.row.Tokens[0].Kind == record.Null {
			if required {
				return false
			}
		} else if !c.convert(w, c, 0) {
			return false
		}
	}
	return true
}
