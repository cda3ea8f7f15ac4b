// Package desttest is the behaviour that every destination shares, as tests,
// and the means to make load packages for a destination's own.
package desttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
)

// Harness loads into one dataset and reads it back.
type Harness struct {
	T       testing.TB
	Config  *manifest.Destination
	Dataset string
	Env     env.Env
	Tracked bool // a transformation reads every table
	db      *duck.DB
	lastID  string
}

// New returns a harness for a dataset that does not exist yet.
func New(t testing.TB, config *manifest.Destination, dataset string) *Harness {
	t.Helper()
	root := t.TempDir()
	h := &Harness{T: t, Config: config, Dataset: dataset, Env: env.New(root, filepath.Join(root, ".silt"))}
	var err error
	h.db, err = duck.Open(h.Env)
	h.Must(err)
	t.Cleanup(func() { _ = h.db.Close() })
	return h
}

// DB is the engine that the harness reads through.
func (h *Harness) DB() *duck.DB { return h.db }

// Must ends the test on an error.
func (h *Harness) Must(err error) {
	h.T.Helper()
	if err != nil {
		h.T.Fatal(err)
	}
}

// Open returns a new handle on the dataset, as another process would have.
func (h *Harness) Open() *datasets.Dataset {
	h.T.Helper()
	d, err := datasets.Open(h.T.Context(), h.Env, h.Config, h.Dataset)
	h.Must(err)
	d.Tracked = func(string) bool { return h.Tracked }
	h.T.Cleanup(func() { _ = d.Close() })
	return d
}

// Head returns what a run of a pipeline would start from.
func (h *Harness) Head(pipeline string) *destination.Head {
	h.T.Helper()
	d := h.Open()
	head, err := d.Head(h.T.Context(), pipeline)
	h.Must(err)
	h.Must(d.Close())
	return head
}

// Package makes a load of pipeline "p" for one family. tables alternates names
// and SELECTs, the root first. A root gets _dlt_load_id; a table whose name has
// "__" is a child of what comes before that.
func (h *Harness) Package(write load.Write, tables ...string) *load.Package {
	h.T.Helper()
	h.lastID = load.NewID(h.lastID)
	pkg := &load.Package{ID: h.lastID, Pipeline: "p", Schema: "src", Families: []*load.Family{{Write: write}}}
	for i := 0; i < len(tables); i += 2 {
		name, query, parent := tables[i], tables[i+1], ""
		if at := strings.LastIndex(name, "__"); at >= 0 {
			parent = name[:at]
		} else {
			query = "SELECT *, " + duck.Literal(pkg.ID) + " AS " + schema.LoadID + " FROM (" + query + ")"
		}
		t := h.table(pkg.ID, schema.NewTable(name, parent), query)
		if parent == "" {
			write.Describe(t.Def)
		}
		pkg.Families[0].Tables = append(pkg.Families[0].Tables, t)
	}
	return pkg
}

func (h *Harness) table(loadID string, def *schema.Table, query string) *load.Table {
	h.T.Helper()
	ctx := h.T.Context()
	described, err := h.db.Describe(ctx, query)
	h.Must(err)
	for _, c := range described {
		def.Set(duck.Column(c.Name, c.Type))
	}
	columns := strings.ReplaceAll(duck.Project(def.Columns, def.Has), " AS JSON)", " AS VARCHAR)")
	file := load.File{Path: filepath.Join(h.Env.Root, load.FileName(loadID, "parquet"))}
	result, err := h.db.ExecContext(ctx, "COPY (SELECT "+columns+" FROM ("+query+")) TO "+duck.Literal(file.Path))
	h.Must(err)
	info, err := os.Stat(file.Path)
	h.Must(err)
	if file.Rows, _ = result.RowsAffected(); file.Rows == 0 {
		return &load.Table{Def: def}
	}
	file.Bytes = info.Size()
	return &load.Table{Def: def, Files: []load.File{file}}
}

// WithState makes a package move its pipeline's cursor on from the newest state.
func (h *Harness) WithState(pkg *load.Package, cursor string) *load.Package {
	h.T.Helper()
	pkg.Base, pkg.State = h.Head(pkg.Pipeline).State.ID(), load.NewState(pkg.Pipeline, h.Dataset, "any")
	pkg.State.Set(cursor, "cursor")
	return pkg
}

// Begun makes a package one whose run begins now.
func (h *Harness) Begun(pkg *load.Package) *load.Package {
	h.T.Helper()
	pkg.Start = h.Head("").Start()
	return pkg
}

// Commit commits a package through a new handle.
func (h *Harness) Commit(pkg *load.Package) *load.Package {
	h.T.Helper()
	d := h.Open()
	h.Must(d.Commit(h.T.Context(), pkg))
	h.Must(d.Close())
	return pkg
}

// Load commits what Package makes.
func (h *Harness) Load(write load.Write, tables ...string) *load.Package {
	h.T.Helper()
	return h.Commit(h.Package(write, tables...))
}

// View opens the dataset for reading.
func (h *Harness) View() *datasets.View {
	h.T.Helper()
	view, err := h.Open().View(h.T.Context(), h.db, "p")
	h.Must(err)
	h.T.Cleanup(func() { _ = view.Close() })
	return view
}

// Text spells some columns of a query: values joined by ":" and sorted rows by spaces.
func (h *Harness) Text(columns, query string) (text string) {
	h.T.Helper()
	h.Must(h.db.QueryRowContext(h.T.Context(), `SELECT coalesce(string_agg(line, ' ' ORDER BY line), '') FROM (
		SELECT concat_ws(':', *COLUMNS(*)) AS line FROM (SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM (SELECT `+columns+` FROM (`+query+`))))`).Scan(&text))
	return text
}

// Rows spells a table as Text does: the rows of some loads, or of all.
func (h *Harness) Rows(table, columns string, loads ...string) string {
	h.T.Helper()
	view := h.View()
	defer func() { _ = view.Close() }()
	query, err := view.Select(h.T.Context(), table, loads)
	h.Must(err)
	return h.Text(columns, query)
}

// Expect compares Rows.
func (h *Harness) Expect(table, columns, want string, loads ...string) {
	h.T.Helper()
	if got := h.Rows(table, columns, loads...); got != want {
		h.T.Errorf("%s(%s):\n got %s\nwant %s", table, columns, got, want)
	}
}

// Orders returns the arguments of Package for a root with a child. Each order is
// "id:value" and has one item for each character of its value.
func Orders(orders ...string) []string {
	rows := "SELECT split_part(o, ':', 1)::BIGINT AS id, split_part(o, ':', 2) AS v, o AS _dlt_id FROM unnest([" +
		duck.List(orders, duck.Literal) + "]::VARCHAR[]) AS t(o)"
	return []string{"orders", rows, "orders__items", `SELECT v[i + 1] AS item, _dlt_id AS _dlt_root_id, _dlt_id AS _dlt_parent_id,
		i AS _dlt_list_idx, _dlt_id || i AS _dlt_id FROM (SELECT *, unnest(range(length(v))) AS i FROM (` + rows + `))`}
}

// ExpectOrders compares the tables of Orders with the orders that they should hold, sorted.
func (h *Harness) ExpectOrders(orders ...string) {
	h.T.Helper()
	h.Expect("orders", "id, v", strings.Join(orders, " "))
	h.Expect("orders__items", "_dlt_parent_id, item", h.Text("_dlt_parent_id, item", Orders(orders...)[3]))
}

// The writes that tests use most.
var (
	Append  = load.Write{Disposition: load.Append}
	Replace = load.Write{Disposition: load.Replace}
	Merge   = load.Write{Disposition: load.DeleteInsert, PrimaryKey: []string{"id"}}
)

// EveryType is a table with a column of each type, and the values that formats get wrong.
const EveryType = `SELECT * FROM (VALUES
	(1, 'a,"b"' || chr(10) || 'ñ\', (-128)::TINYINT, 9223372036854775807, 0.1::DOUBLE, true, TIMESTAMPTZ '2024-02-29 23:59:59.999999+00',
		TIMESTAMP '1969-12-31 23:59:59.000001', DATE '0001-01-01', TIME '08:30:15', 12345678901234567890123456789.123456789::DECIMAL(38,9),
		-1.5::DECIMAL(5,2), '\x00\xFF\x22,'::BLOB, '[1,null]'::JSON),
	(2, '', 0, -9223372036854775808, 'nan', false, '1900-01-01 00:00:00+00', '2262-01-01', '9999-12-31', '23:59:59.999999', 0, 0, '', '"text"'),
	(3, 'NULL', 1, 0, '-inf', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
	) AS t(id, "select", small, big, ratio, flag, moment, wall, day, clock, wide, price, bytes, doc)`
