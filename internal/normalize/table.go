package normalize

import (
	"cmp"
	"maps"
	"slices"

	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

type tableID struct {
	rules *Rules
	name  string
}

// table is a worker's own state for one table of one resource.
type table struct {
	rows   int // in this batch, and so the index of the current one
	serial int // tells the current row from all others of the worker
	batch  int // in which it was last opened
	keys   key

	name, parent string
	path         path
	rules        *Rules
	hinted       *schema.Table
	isStored     bool
	columns      map[string]*column
	used         []*column // in this batch, in the order in which they got a type
	required     []*column

	id, loadID, parentID, rootID, listIdx, mark *column

	renames, newRenames map[string]string
	reserved            map[string]bool // the names that renames lead to
	claimed             int             // by a list in that row of the parent
	claimant            *key
	declared            bool // it exists even without rows
}

// column is a worker's own state for one column.
type column struct {
	claimed  int // by a key in that row
	claimant *key
	filled   int // in that row
	values   *parquet.Column
	convert  converter // nil until it has a type and a place in this batch
	table    *table
	def      schema.Column

	name      string
	batch     int  // in which def was last looked up
	confirmed bool // def is the model's, and so final
	keyed     bool // a key has led here in this batch
	source    int  // the token that the current row has for it
	variants  map[schema.Type]*column
}

func (w *Worker) table(rules *Rules, name, parent string, p path) *table {
	id := tableID{rules, name}
	if t := w.tables[id]; t != nil && t.parent == parent {
		return t
	}
	t := &table{
		name: name, parent: parent, path: p, rules: rules, hinted: rules.hinted[name], isStored: w.model.stored[name] != nil,
		columns: map[string]*column{}, renames: w.model.renames(name), newRenames: map[string]string{}, reserved: map[string]bool{},
	}
	for name := range maps.Values(t.renames) {
		t.reserved[name] = true
	}
	for _, c := range cmp.Or(t.hinted, &schema.Table{}).Columns {
		if c.NotNull && c.Name != schema.ID {
			t.required = append(t.required, t.column(c.Name))
		}
	}
	t.id, t.loadID, t.mark = t.column(schema.ID), t.column(schema.LoadID), t.column(load.Mark)
	t.parentID, t.rootID, t.listIdx = t.column(schema.ParentID), t.column(schema.RootID), t.column(schema.ListIdx)
	w.tables[id] = t
	return t
}

func (t *table) column(name string) *column {
	c := t.columns[name]
	if c == nil {
		c = &column{name: name, table: t}
		t.columns[name] = c
	}
	return c
}

// open readies a table for its first row in this batch.
func (w *Worker) open(t *table) {
	t.batch, t.rows, t.used, t.declared = w.batch, 0, t.used[:0], false
	w.opened = append(w.opened, t)
	for _, hint := range cmp.Or(t.hinted, &schema.Table{}).Columns {
		if c := t.column(hint.Name); hint.Type != "" {
			w.refresh(c)
			w.use(c, hint)
		}
	}
}

// refresh forgets what the worker guessed of a column in another batch, which
// may lie later in the input.
func (w *Worker) refresh(c *column) {
	if c.batch == w.batch {
		return
	}
	c.batch, c.convert, c.values, c.keyed = w.batch, nil, nil, false
	if !c.confirmed {
		c.def, c.confirmed = w.model.column(c.table.name, c.name)
	}
}

// use gives a column its place in this batch, and a type if it has none.
func (w *Worker) use(c *column, guess schema.Column) {
	if c.def.Type == "" {
		c.def = schema.Column{Name: c.name, Type: guess.Type, Precision: guess.Precision, Scale: guess.Scale, Naive: guess.Naive, Variant: guess.Variant}
		if own, ok := schema.Own(c.name); ok {
			c.def = own
		}
	}
	c.convert, c.values = w.model.converter(c.def), w.out.column(c.table.name, w.model.physical(c.def))
	c.table.used = append(c.table.used, c)
}

// own returns one of the columns that silt fills, ready for the current row's value.
func (w *Worker) own(c *column) *parquet.Column {
	if c.batch != w.batch || c.convert == nil {
		w.refresh(c)
		w.use(c, schema.Column{Type: schema.Bigint})
	}
	if w.undoable {
		w.remember(c)
	}
	return c.values
}

// step is a change that can be taken back: a value, a column's first use, or a row.
type step struct {
	column     *column
	table      *table
	row, bytes int
}

const firstUse = -1

func (w *Worker) remember(c *column) {
	w.steps = append(w.steps, step{column: c, row: c.table.rows, bytes: c.values.Bytes()})
}

// manySteps is where it pays to condense them.
const manySteps = 1 << 16

// condense keeps, of all steps but the first n, the earliest of each column and table. Undoing
// those has the same effect, and a long list then needs no memory for each of its items.
func (w *Worker) condense(n int) {
	seen := map[step]bool{}
	kept := slices.DeleteFunc(w.steps[n:], func(s step) bool {
		kind := step{column: s.column, table: s.table, bytes: min(s.bytes, 0)}
		repeated := seen[kind]
		seen[kind] = true
		return repeated
	})
	w.steps = w.steps[:n+len(kept)]
}

// undo takes back all steps but the first n.
func (w *Worker) undo(n int) {
	for i := len(w.steps) - 1; i >= n; i-- {
		switch s := w.steps[i]; {
		case s.table != nil:
			s.table.rows = s.row
		case s.bytes == firstUse:
			c := s.column
			c.table.used = slices.DeleteFunc(c.table.used, func(other *column) bool { return other == c })
			if c.convert = nil; !c.confirmed {
				c.def = schema.Column{}
			}
		case s.column.values.Bytes() > s.bytes:
			s.column.values.Undo(s.row, s.bytes)
		}
	}
	w.steps = w.steps[:n]
}
