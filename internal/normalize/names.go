package normalize

import (
	"cmp"
	"strconv"
	"strings"

	"silt/internal/load"
	"silt/internal/schema"
)

// key is a node in a table's trie of source keys. A key is named once, when it
// enters the trie; after that the order of the last row predicts it.
type key struct {
	text string
	// first is the member that came first in this object last time, and next
	// the key that followed this one.
	first, next *key
	column      *column
	batch       int // when column was last checked
	child       *table

	whole   bool // a container here is one JSON value
	isID    bool
	members map[string]*key
	twin    *key // the same key, met again in one row
	path    path
	place   string // where it is in the source, as Renames has it
}

func place(parent, text string) string { return parent + "/" + placeEscaper.Replace(text) }

var placeEscaper = strings.NewReplacer("~", "~0", "/", "~1", "\x00", "~2")

func (w *Worker) member(t *table, of *key, text string) *key {
	k := of.members[text]
	if k == nil {
		text = strings.Clone(text)
		k = &key{text: text, path: of.path.then(w.model.pathOf(text)), place: place(of.place, text)}
		name := w.model.columnName(t.name, k.path)
		hinted, _ := t.hinted.Column(name)
		stored, _ := w.model.stored[t.name].Column(name)
		k.whole = hinted.Type == schema.JSON || hinted.Type == "" && stored.Type == schema.JSON && !t.rules.Fresh
		k.isID = of.place == "" && name == schema.ID
		if of.members == nil {
			of.members = map[string]*key{}
		}
		of.members[text], w.keys = k, w.keys+1
	}
	return k
}

func (k *key) again() *key {
	if k.twin == nil {
		k.twin = &key{text: k.text, path: k.path, place: k.place + "~+", whole: k.whole}
	}
	return k.twin
}

// resolve finds a key's column for this batch.
func (w *Worker) resolve(t *table, k *key) {
	k.batch = w.batch
	if k.column == nil {
		name, renamed := t.renames[k.place]
		if !renamed {
			name = w.model.columnName(t.name, k.path)
		}
		k.column = t.column(name)
		if _, own := schema.Own(name); own || t.rules.fills(name) || !renamed && t.reserved[name] {
			w.rename(t, k)
		}
	}
	if w.refresh(k.column); k.column.def.Variant {
		w.rename(t, k)
	}
	k.column.keyed = true
}

// fills reports whether silt itself writes a column of the root, beside those of every table.
func (r *Rules) fills(name string) bool {
	h := r.Write.History
	return name == load.Mark || h != nil && (name == h.ValidFrom || name == h.ValidTo)
}

// rename moves a key to the first free name after the one that it wanted.
func (w *Worker) rename(t *table, k *key) {
	k.column = w.freeColumn(t, k.place, w.model.columnName(t.name, k.path))
	k.column.keyed = true
}

func (w *Worker) freeColumn(t *table, place, wanted string) *column {
	name := t.freeName(w, place, wanted, func(name string) bool {
		c := t.column(name)
		w.refresh(c)
		return c.def.Type != "" || c.keyed
	})
	return t.column(name)
}

func (t *table) freeName(w *Worker, place, wanted string, taken func(string) bool) string {
	for n := 2; ; n++ {
		if name := w.model.naming.Join(wanted + "_" + strconv.Itoa(n)); !t.reserved[name] && !taken(name) {
			t.renames[place], t.reserved[name], t.newRenames[place] = name, true, name
			w.dirty = true
			return name
		}
	}
}

// claim gives a key its column in the current row, moving it if another key has that.
func (w *Worker) claim(t *table, k *key) *column {
	if k.batch != w.batch {
		w.resolve(t, k)
	}
	c := k.column
	if c.claimed == t.serial {
		if c.claimant == k {
			return w.claim(t, k.again())
		}
		w.rename(t, k)
		c = k.column
	}
	c.claimed, c.claimant = t.serial, k
	return c
}

// variant finds the column for values of another type than c's.
func (w *Worker) variant(c *column, of schema.Type) *column {
	t, v := c.table, c.variants[of]
	if v == nil || v.batch != w.batch {
		wanted := w.model.naming.Join(c.name, "v_"+string(of))
		place := "variant:" + wanted
		name, renamed := t.renames[place]
		v = t.column(cmp.Or(name, wanted))
		if w.refresh(v); !renamed && !v.def.Variant && (v.def.Type != "" || v.keyed || t.reserved[wanted]) {
			v = w.freeColumn(t, place, wanted)
		}
		if c.variants == nil {
			c.variants = map[schema.Type]*column{}
		}
		c.variants[of] = v
	}
	return v
}

// childTable gives a list its table in the current row, as claim does for a value.
func (w *Worker) childTable(t *table, k *key) *table {
	place := "list:" + k.place
	if k.child == nil {
		p := t.path.then(k.path)
		name, renamed := t.renames[place]
		if renamed {
			p = path{name, name}
		} else {
			name = w.model.tableName(p)
		}
		if !renamed && (t.reserved[name] || w.ownedByAnother(name, t)) {
			return w.moveList(t, k)
		}
		k.child = w.table(t.rules, name, t.name, p)
	}
	child := k.child
	if child.batch != w.batch && w.ownedByAnother(child.name, t) {
		return w.moveList(t, k)
	}
	if child.claimed == t.serial {
		if child.claimant == k {
			return w.childTable(t, k.again())
		}
		return w.moveList(t, k)
	}
	child.claimed, child.claimant = t.serial, k
	return child
}

func (w *Worker) ownedByAnother(name string, parent *table) bool {
	owner, known := w.model.parent(name)
	if other := w.tables[tableID{parent.rules, name}]; !known && other != nil && other.batch == w.batch {
		owner, known = other.parent, true
	}
	return known && owner != parent.name
}

func (w *Worker) moveList(t *table, k *key) *table {
	t.freeName(w, "list:"+k.place, w.model.tableName(t.path.then(k.path)), func(name string) bool {
		_, known := w.model.parent(name)
		other := w.tables[tableID{t.rules, name}]
		return known || other != nil && other.batch == w.batch
	})
	k.child = nil
	return w.childTable(t, k)
}
