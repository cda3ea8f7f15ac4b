package cache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

const (
	randomID = "left(to_base64(uuid()::BLOB), 14)"
	// A thread holds a row group in memory, so wide tables get short ones.
	rowGroupValues = 2 << 20
	rowGroupRows   = 122880
	// It also holds a dictionary for each text column, of a megabyte unless it is told otherwise.
	dictionaryBytes = 32 << 20
)

// columns lists those of the definition that its files have.
func (sh *shape) columns() []schema.Column {
	h := sh.write.History
	return slices.DeleteFunc(slices.Clone(sh.def.Columns), func(c schema.Column) bool {
		return h != nil && (c.Name == h.ValidFrom || c.Name == h.ValidTo)
	})
}

// query spells the result's rows with the definition's names and types.
func (sh *shape) query(loadID string, severalLoads bool) string {
	query := "SELECT " + duck.List(sh.columns(), func(c schema.Column) string { return sh.value(c, loadID) + " AS " + duck.Ident(c.Name) })
	if from, ok := sh.from[schema.LoadID]; ok && severalLoads && sh.write.Disposition.Merges() && !sh.result.Ordered {
		// Of two rows with one key the later wins, and a step need not keep the order of loads.
		return query + " FROM (SELECT *, row_number() OVER () AS _silt_row FROM " + sh.step().SQL() + ") AS step ORDER BY step." + duck.Ident(from.Name) + ", _silt_row"
	}
	return query + " FROM " + sh.step().SQL() + " AS step"
}

func (sh *shape) value(c schema.Column, loadID string) string {
	from, passed := sh.from[c.Name]
	source := duck.Ident("step", from.Name)
	switch h := sh.write.History; {
	case c.Name == schema.LoadID:
		return duck.Literal(loadID)
	case c.Name == schema.ID && h != nil && h.RowVersion == schema.ID:
		return sh.rowHash()
	case c.Name == schema.ID && passed: // child tables refer to it
		return "coalesce(" + source + "::VARCHAR, " + randomID + ")"
	case c.Name == schema.ID:
		return randomID
	}
	value := "CAST(" + source + " AS " + duck.Type(c) + ")"
	if sh.converts(c) {
		problem := fmt.Sprintf("column %s is stored as %s, which cannot hold the %s ", c.Name, c.TypeName(), from.Type)
		value = fmt.Sprintf("CASE WHEN TRY_CAST(TRY_CAST(%[1]s AS %[2]s) AS %[3]s) IS DISTINCT FROM %[1]s THEN error(%[4]s || %[1]s::VARCHAR || %[5]s) ELSE %[6]s END",
			source, duck.Type(c), from.Type, duck.Literal(problem), duck.Literal("; state its data_type under the output's columns, or run with --full-refresh"), value)
	}
	if sh.required(c) {
		value = "coalesce(" + value + ", error(" + duck.Literal("column "+c.Name+" needs a value in every row; give it one in the step, as with coalesce()") + "))"
	}
	return value
}

// converts reports whether the stored column has another type than the result's, by no choice of the user.
func (sh *shape) converts(c schema.Column) bool {
	from := sh.from[c.Name]
	for _, hint := range sh.config.Columns {
		if hint.DataType != "" && (hint.Name == from.Name || hint.Name == c.Name) {
			return false
		}
	}
	return !duck.Column(c.Name, from.Type).SameType(c)
}

func (sh *shape) required(c schema.Column) bool {
	return c.NotNull || sh.write.Disposition.Merges() && slices.Contains(sh.write.PrimaryKey, c.Name)
}

// rowHash is the same for equal rows, whatever the order of their columns and whichever are NULL.
func (sh *shape) rowHash() string {
	var parts []string
	for _, c := range sh.columns() {
		if !strings.HasPrefix(c.Name, "_dlt_") {
			text := "CAST(" + duck.Ident("step", sh.from[c.Name].Name) + " AS " + duck.Type(c) + ")::VARCHAR"
			parts = append(parts, duck.Literal(c.Name+":")+" || strlen("+text+") || ':' || "+text)
		}
	}
	slices.Sort(parts)
	return "left(to_base64(unhex(md5(concat('', " + strings.Join(parts, ", ") + ")))), 14)"
}

// copying spells a COPY into an empty folder, whose memory does not grow with the rows. Ordered rows go to one file.
func copying(query string, columns int, ordered bool, dir string) string {
	target, options := dir, ", PER_THREAD_OUTPUT, FILE_SIZE_BYTES '256MB'"
	switch {
	case ordered && columns > widestTable:
		// To keep order on several threads DuckDB buffers its input's row groups. Numbering the rows leaves one thread.
		query = "SELECT * EXCLUDE (_silt_serial) FROM (SELECT *, row_number() OVER () AS _silt_serial FROM (" + query + ")) WHERE _silt_serial > 0"
		options = ", PER_THREAD_OUTPUT"
	case ordered:
		target, options = filepath.Join(dir, "rows.parquet"), ""
	}
	return fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, RETURN_STATS, ROW_GROUP_SIZE %d, STRING_DICTIONARY_PAGE_SIZE_LIMIT %d%s)",
		query, duck.Literal(target), min(max(rowGroupValues/columns, 2048), rowGroupRows), min(dictionaryBytes/columns, 1<<20), options)
}

// copyOut writes a query's rows as Parquet files of a load, on every core unless their order matters.
func (s *Session) copyOut(ctx context.Context, query string, columns int, ordered bool, parent, loadID string) ([]load.File, error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	var files []load.File
	var written load.File
	var unused any
	err = duck.Each(ctx, s.DB, copying(query, columns, ordered, dir), []any{&written.Path, &written.Rows, &written.Bytes, &unused, &unused, &unused}, func() error {
		if written.Rows == 0 {
			return nil
		}
		f := written
		f.Path = filepath.Join(dir, load.FileName(loadID, "parquet"))
		files = append(files, f)
		return os.Rename(written.Path, f.Path)
	})
	return files, err
}

// incoming spells the rows of the shape's files.
func (sh *shape) incoming() string {
	if len(sh.files) == 0 {
		return "SELECT " + duck.Project(sh.columns(), func(string) bool { return false }) + " LIMIT 0"
	}
	return "FROM " + duck.Parquet(load.Paths(sh.files))
}

// settle spells what merging rows, in their order, into an empty table leaves there.
func (sh *shape) settle(rows string) string {
	w := sh.write
	if !w.Disposition.Merges() {
		return rows
	}
	numbered, key := "(SELECT *, row_number() OVER () AS _silt_row FROM ("+rows+"))", w.PrimaryKey
	if w.History != nil {
		key = []string{w.History.RowVersion}
	}
	order := "_silt_row DESC"
	if w.DedupSort != "" {
		order = duck.Ident(w.DedupSort) + map[bool]string{false: " ASC", true: " DESC"}[w.DedupDesc] + " NULLS LAST, " + order
	}
	if len(key) > 0 {
		rows = "SELECT " + duck.List(sh.columns(), func(c schema.Column) string {
			if function := w.Fold[c.Name]; function != "" {
				return fmt.Sprintf("CAST(%s(%s) OVER same_key AS %s) AS %[2]s", function, duck.Ident(c.Name), duck.Type(c))
			}
			return duck.Ident(c.Name)
		}) + " FROM " + numbered + " WINDOW same_key AS (PARTITION BY " + duck.Idents(key) + ") QUALIFY row_number() OVER (same_key ORDER BY " + order + ") = 1"
	}
	if c, ok := sh.def.Column(w.HardDelete); ok {
		rows = "FROM (" + rows + ") WHERE " + duck.Ident(c.Name) + map[bool]string{false: " IS NULL", true: " IS NOT TRUE"}[c.Type == schema.Bool]
	}
	if h := w.History; h != nil {
		rows = fmt.Sprintf("SELECT *, %s AS %s, %s AS %s FROM (%s)", duck.Instant(&h.Boundary), duck.Ident(h.ValidFrom), duck.Instant(h.Active), duck.Ident(h.ValidTo), rows)
	}
	return rows
}
