package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/parquet"
	"silt/internal/schema"
)

const (
	// A row's place is its file's number in the table, then its number in the file.
	placeColumn = "_silt_place"
	rowBits     = 40
	// rewriteBatch is how many bytes of files are rewritten as one. Small batches
	// keep the ranges of keys apart, so that later merges can skip files.
	rewriteBatch = 64 << 20
)

// target is a family of tables for package merge. It notes the places of the
// rows that are to change, and at the end rewrites the files that hold them.
type target struct {
	*staging
	tables map[string]*mergeTable
}

type mergeTable struct {
	*table
	edit
	def       *schema.Table
	converted map[int]string // Parquet copies of text files, which give their rows no number
	touched   map[int]bool   // numbers of files
	deleted   []string       // temporary tables of places
	updates   []update
}

// update is a temporary table of places with a new value for a column.
type update struct{ places, column string }

func (s *staging) merge(ctx context.Context, family *load.Family, tables []*table) ([]*edit, error) {
	g, local := &target{s, map[string]*mergeTable{}}, &load.Family{Write: family.Write, Fresh: family.Fresh}
	edits := make([]*edit, len(tables))
	for i, t := range family.Tables {
		if t.Def == nil { // it is being dropped
			edits[i] = new(edit)
			continue
		}
		files, err := s.localize(ctx, t.Files)
		if err != nil {
			return nil, err
		}
		local.Tables = append(local.Tables, &load.Table{Def: t.Def, Files: files, Stored: t.Stored})
		g.tables[t.Def.Name] = &mergeTable{table: tables[i], def: t.Def, converted: map[int]string{}, touched: map[int]bool{}}
		edits[i] = &g.tables[t.Def.Name].edit
	}
	if err := merge.Apply(ctx, g, local); err != nil {
		return nil, err
	}
	for _, t := range g.tables {
		if err := g.rewrite(ctx, t); err != nil {
			return nil, err
		}
	}
	return edits, nil
}

func (g *target) Exec(ctx context.Context, statement string) error {
	_, err := g.run(ctx, false, statement)
	return err
}

func (g *target) Count(ctx context.Context, query string) (count int64, err error) {
	err = g.query(ctx, query, func() {}, &count)
	return count, err
}

func (g *target) Incoming(_ context.Context, t *load.Table) (string, error) {
	return destination.Incoming(t), nil
}

func (g *target) Stored(ctx context.Context, t *load.Table, near *merge.Match) (string, error) {
	stored := g.tables[t.Def.Name]
	numbers, err := g.candidates(ctx, stored.table, t.Def, near)
	if err != nil {
		return "", err
	}
	rows, err := g.placed(ctx, stored, numbers)
	return "(SELECT " + stored.asColumns(t.Def) + ", " + placeColumn + " FROM " + rows + ")", err
}

func (t *table) numbered(numbers []int) []*dataFile {
	files := make([]*dataFile, len(numbers))
	for i, n := range numbers {
		files[i] = t.files[n]
	}
	return files
}

// placed is a relation of the fields and places of the rows in some of a table's files.
func (g *target) placed(ctx context.Context, t *mergeTable, numbers []int) (string, error) {
	files := t.numbered(numbers)
	paths, err := g.fetch(ctx, t.table, files)
	for i := 0; err == nil && i < len(files); i++ {
		if t.formatOf(files[i]) != parquetFormat {
			paths[i], err = g.asParquet(ctx, t, numbers[i], paths[i])
		}
	}
	number := delta.FileColumn
	if len(numbers) > 0 && numbers[len(numbers)-1] != len(numbers)-1 {
		number = "[" + duck.List(numbers, func(n int) string { return fmt.Sprint(n) }) + "]::BIGINT[]"
		number = "(" + number + ")[" + delta.FileColumn + " + 1]"
	}
	return fmt.Sprintf("(SELECT *, (%s << %d) + %s AS %s FROM (%s))", number, rowBits, delta.RowColumn, placeColumn, t.parquetScan(files, paths)), err
}

func (g *target) asParquet(ctx context.Context, t *mergeTable, number int, path string) (string, error) {
	if converted, ok := t.converted[number]; ok {
		return converted, nil
	}
	d, err := dialectOf(path, t.formatOf(t.files[number]))
	if err != nil {
		return "", err
	}
	if t.converted[number], err = g.newPath(); err != nil {
		return "", err
	}
	return t.converted[number], g.Exec(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)",
		d.scan(t.def, t.fields, []string{path}), duck.Literal(t.converted[number]), g.parquetOptions(t.table)))
}

func (g *target) Delete(ctx context.Context, t *load.Table, m merge.Match) error {
	places, err := g.locate(ctx, t, m, placeColumn, "SEMI")
	g.tables[t.Def.Name].deleted = append(g.tables[t.Def.Name].deleted, places)
	return err
}

func (g *target) Update(ctx context.Context, t *load.Table, m merge.Match, column string) error {
	places, err := g.locate(ctx, t, m, placeColumn+", "+duck.Ident("k", column)+" AS value", "INNER")
	g.tables[t.Def.Name].updates = append(g.tables[t.Def.Name].updates, update{places, column})
	return err
}

// locate keeps the places of the rows that meet a match in a temporary table.
func (g *target) locate(ctx context.Context, t *load.Table, m merge.Match, columns, join string) (string, error) {
	stored, err := g.Stored(ctx, t, &m)
	if err != nil {
		return "", err
	}
	places := g.newName()
	query := fmt.Sprintf("SELECT %s FROM %s AS %s %s JOIN %s AS k ON %s", columns, stored, merge.Row, join, m.Keys, m.On("k"))
	if err := g.Exec(ctx, "CREATE TEMPORARY TABLE "+places+" AS "+query); err != nil {
		return "", err
	}
	var number int
	touch := func() { g.tables[t.Def.Name].touched[number] = true }
	return places, g.query(ctx, fmt.Sprintf("SELECT DISTINCT %s >> %d FROM %s", placeColumn, rowBits, places), touch, &number)
}

func (g *target) Insert(ctx context.Context, incoming *load.Table, query string) (err error) {
	t := g.tables[incoming.Def.Name]
	var outputs []output
	if query == "" {
		outputs, err = g.convert(ctx, t.table, incoming)
	} else { // the rows are this load's, whatever went into their values
		outputs, err = g.write(ctx, t.table, t.def, "SELECT "+t.asFields(t.def)+" FROM ("+query+")", false)
	}
	t.outputs = append(t.outputs, outputs...)
	return err
}

// rewrite replaces the touched files with ones that have the changes.
func (g *target) rewrite(ctx context.Context, t *mergeTable) error {
	numbers := slices.Sorted(maps.Keys(t.touched))
	inserted := t.outputs
	t.outputs = nil
	for len(numbers) > 0 {
		count, size := 0, int64(0)
		for count < len(numbers) && (count == 0 || size+t.files[numbers[count]].Size <= rewriteBatch) {
			t.gone, size, count = append(t.gone, t.files[numbers[count]]), size+t.files[numbers[count]].Size, count+1
		}
		outputs, err := g.rewriteFiles(ctx, t, numbers[:count])
		if err != nil {
			return err
		}
		t.outputs, numbers = append(t.outputs, outputs...), numbers[count:]
	}
	t.outputs = append(t.outputs, inserted...)
	return nil
}

// rewriteFiles writes what becomes of the rows of some files, given their numbers in order.
func (g *target) rewriteFiles(ctx context.Context, t *mergeTable, numbers []int) ([]output, error) {
	first, last := numbers[0], numbers[len(numbers)-1]
	if files := t.numbered(numbers); len(t.updates) == 0 && g.copiesByColumn(t.table, files) {
		var place int64
		deleted := map[int64]bool{}
		for _, places := range t.deleted {
			if err := g.query(ctx, within(places, first, last), func() { deleted[place] = true }, &place); err != nil {
				return nil, err
			}
		}
		keep := func(file int, row int64) bool { return !deleted[int64(numbers[file])<<rowBits+row] }
		if outputs, err := g.copyRows(ctx, t.table, t.def, files, keep); !errors.Is(err, parquet.ErrNotCopyable) {
			return outputs, err
		}
	}
	rows, err := g.placed(ctx, t, numbers)
	if err != nil {
		return nil, err
	}
	return g.write(ctx, t.table, t.def, t.changed(rows, first, last), true)
}

// within is a SELECT of the places in the files from first to last.
func within(places string, first, last int) string {
	return fmt.Sprintf("FROM %s WHERE %s >= %d AND %[2]s < %[4]d", places, placeColumn, int64(first)<<rowBits, int64(last+1)<<rowBits)
}

// changed is a SELECT of what becomes of the rows of the files from first to last.
func (t *mergeTable) changed(rows string, first, last int) string {
	from, values := rows+" AS s", map[string]string{}
	join := func(kind, places string) {
		from += fmt.Sprintf(" %s JOIN (%s) AS %s ON %[3]s.%[4]s = s.%[4]s", kind, within(places, first, last), places, placeColumn)
	}
	for _, f := range t.fields {
		values[f.Name] = duck.Ident("s", f.Name)
	}
	for _, places := range t.deleted {
		join("ANTI", places)
	}
	for _, u := range t.updates {
		join("LEFT", u.places)
		f, _ := t.field(u.column)
		values[f.Name] = fmt.Sprintf("CASE WHEN %[1]s.%[2]s IS NULL THEN %[3]s ELSE CAST(%[1]s.value AS %[4]s) END", u.places, placeColumn, values[f.Name], f.DuckType())
	}
	return "SELECT " + duck.List(t.fields, func(f delta.Field) string { return values[f.Name] + " AS " + duck.Ident(f.Name) }) + " FROM " + from
}
