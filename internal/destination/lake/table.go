package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/schema"
	"silt/internal/store"
)

// table is a table as it is stored.
type table struct {
	name      string
	log       *delta.Snapshot // nil for plain files
	fields    delta.Fields    // the columns that its files have, or are to have
	partition []string
	files     []*dataFile
	anew      bool // none of its rows will stay
}

// dataFile is a file of a table. A plain one has no Path, and Stats only once they are needed.
type dataFile struct {
	delta.File
	key    string
	loadID string // of all its rows, or "" if that is not known
}

func (l *Lake) deltaTable(name string) delta.Table {
	return delta.Table{Store: l.store, Dir: name + "/"}
}

// isDelta tells a stored table's format, which may not be the destination's own.
func (m *moment) isDelta(name string) (bool, error) {
	switch format, _ := m.Tables[m.Tables.Root(name)].Props["table_format"].(string); format {
	case deltaFormat:
		return true, nil
	case "", "native":
		return false, nil
	default:
		return false, fmt.Errorf("table %s has the format %s, which silt does not support", name, format)
	}
}

func (l *Lake) tableOfLog(name string, log *delta.Snapshot) (*table, error) {
	t := &table{name: name, log: log, fields: log.Fields, partition: log.Metadata.Partition}
	for _, f := range log.Files() {
		key, err := log.Key(f)
		if err != nil {
			return nil, err
		}
		t.files = append(t.files, &dataFile{f, key, l.layout.loadOf(path.Base(key))})
	}
	return t, nil
}

func (l *Lake) openDelta(ctx context.Context, name string, detail delta.Detail) (*table, error) {
	log, err := l.deltaTable(name).Read(ctx, delta.Latest, detail)
	if err != nil {
		return nil, err
	}
	return l.tableOfLog(name, log)
}

// openPlain lists a stored table's files, under every schema that may have written some.
func (l *Lake) openPlain(ctx context.Context, m *moment, name string) (*table, error) {
	t, prefixes := &table{name: name, fields: plainFields(m.Tables[name])}, map[string]bool{}
	for schemaName := range m.Schemas {
		prefixes[l.layout.fill(l.layout.prefix, fileName{schema: schemaName, table: name})] = true
	}
	// The default layout may have been in force before. A folder of that name
	// can also be a schema's, so only what lies directly in it counts.
	byDefault := name + "/"
	isDefault := prefixes[byDefault]
	prefixes[byDefault] = true
	seen := map[string]bool{}
	for _, prefix := range slices.Sorted(maps.Keys(prefixes)) {
		objects, err := l.store.List(ctx, store.Query{Prefix: prefix, Shallow: prefix == byDefault && !isDefault})
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if l.layout.owns(prefix, o.Key) && !seen[o.Key] {
				seen[o.Key] = true
				t.files = append(t.files, &dataFile{delta.File{Size: o.Size, Modified: o.Modified.UnixMilli()}, o.Key, l.layout.loadOf(o.Key[len(prefix):])})
			}
		}
	}
	slices.SortStableFunc(t.files, func(a, b *dataFile) int { return cmp.Compare(findLoadID(a.key), findLoadID(b.key)) })
	return t, nil
}

// open reads a stored table with its files.
func (l *Lake) open(ctx context.Context, m *moment, name string) (*table, error) {
	if isDelta, err := m.isDelta(name); err != nil {
		return nil, err
	} else if isDelta {
		return l.openDelta(ctx, name, delta.WithFiles)
	}
	return l.openPlain(ctx, m, name)
}

func plainFields(def *schema.Table) (fields delta.Fields) {
	for _, c := range def.Columns {
		fields = append(fields, delta.ParquetField(c))
	}
	return fields
}

// keepProtected forgets the fields of a Delta table that is made anew, but for
// those that differ from its stored definition, which are another program's work.
func (t *table) keepProtected(stored *schema.Table) {
	t.fields = slices.DeleteFunc(slices.Clone(t.fields), func(f delta.Field) bool {
		c, described := stored.Column(strings.ToLower(f.Name))
		asWritten := f.DuckType() == delta.FieldOf(c).DuckType() && (f.Nullable || c.NotNull) && len(f.Metadata) == 0
		return described && asWritten && !c.Protected()
	})
	if !stored.IsExternal() {
		t.partition = nil
	}
	t.anew = true
}

// fit gives a Delta table the fields that it needs to hold def, beside its own.
func (t *table) fit(def, stored *schema.Table) error {
	index := t.fields.Index()
	t.fields = slices.Clone(t.fields)
	isNew := len(t.fields) == 0 || t.anew
	if isNew && !stored.IsExternal() {
		t.partition = def.Hinted("partition")
	}
	for _, c := range def.Columns {
		wanted := delta.FieldOf(c)
		i, ok := index[strings.ToLower(c.Name)]
		if !ok {
			wanted.Nullable = wanted.Nullable || !isNew
			t.fields = append(t.fields, wanted)
			continue
		}
		f := &t.fields[i]
		if f.DuckType() != wanted.DuckType() && !f.Column().SameType(c) {
			return fault.WithHint(fmt.Errorf("column %s.%s is %s in the Delta table, and %s in this load", t.name, f.Name, f.TypeName(), c.TypeName()),
				"Give the column a data_type hint, or load into another table.")
		}
		// Another program's NOT NULL is not silt's to lift.
		if before, _ := stored.Column(c.Name); before.NotNull && !c.NotNull && !before.Protected() {
			f.Nullable = true
		}
	}
	if len(t.partition) > 0 && len(t.partition) == len(t.fields) {
		return fmt.Errorf("table %s cannot be partitioned by all of its columns", t.name)
	}
	return nil
}

// asColumns selects def's columns, with their types, from a relation of the table's fields.
func (t *table) asColumns(def *schema.Table) string {
	index := t.fields.Index()
	return duck.Project(def.Columns, func(name string) bool {
		_, ok := index[strings.ToLower(name)]
		return ok
	})
}

// asFields selects the table's fields from a relation of def's columns.
func (t *table) asFields(def *schema.Table) string {
	columns := map[string]schema.Column{}
	for _, c := range def.Columns {
		columns[strings.ToLower(c.Name)] = c
	}
	return duck.List(t.fields, func(f delta.Field) string {
		value := "NULL"
		if c, ok := columns[strings.ToLower(f.Name)]; ok {
			value = "CAST(" + duck.Ident(c.Name) + " AS " + duck.Type(c) + ")"
			if c.Type == schema.Time && f.TypeName() == "string" {
				value = "strftime(DATE '2000-01-01' + " + value + ", '%H:%M:%S.%f')"
			}
		}
		return "CAST(" + value + " AS " + f.DuckType() + ") AS " + duck.Ident(f.Name)
	})
}

func (t *table) field(name string) (delta.Field, bool) {
	i := slices.IndexFunc(t.fields, func(f delta.Field) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return delta.Field{}, false
	}
	return t.fields[i], true
}

func (t *table) fieldList() string {
	return duck.List(t.fields, func(f delta.Field) string { return duck.Ident(f.Name) })
}
