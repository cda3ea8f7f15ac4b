package transformations_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/cache"
	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
	"silt/profiles"
	"silt/transformations"
)

// The destinations that tests run on. DIR stands for a folder of the destination's own.
const (
	onDuckDB  = "{type: duckdb, credentials: DIR.duckdb}"
	onDelta   = "{type: delta, bucket_url: DIR}"
	onCSV     = "{type: filesystem, bucket_url: DIR, loader_file_format: csv}"
	onParquet = "{type: filesystem, bucket_url: DIR, loader_file_format: parquet}"
)

// project has dataset raw, datasets out and out2, and transformation t in cache c.
type project struct {
	fresh                   bool // loads make their tables anew
	tb                      testing.TB
	root                    string
	input, output           string // destinations
	tables, outputs, extras string // of the manifest
	settings                string // of t
	goSteps                 map[string]transformations.GoStep
	// commit, if set, stands between a flush and each output dataset.
	commit func(dataset string, commit func() error) error
	last   string
}

func newProject(tb testing.TB, outputs string, steps ...string) *project {
	p := &project{tb: tb, root: tb.TempDir(), input: onDuckDB, output: onDuckDB, outputs: "[{dataset: out, tables: " + outputs + "}]"}
	for i := 0; i < len(steps); i += 2 {
		p.step(steps[i], steps[i+1])
	}
	return p
}

func (p *project) must(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatalf("%v\n%s", err, fault.Hint(err))
	}
}

func (p *project) write(path, text string) {
	p.tb.Helper()
	path = filepath.Join(p.root, path)
	p.must(os.MkdirAll(filepath.Dir(path), 0o777))
	p.must(os.WriteFile(path, []byte(text), 0o666))
}

func (p *project) step(name, text string) { p.write("transformations/t/"+name, text) }

func (p *project) config() (*manifest.Project, env.Env) {
	p.tb.Helper()
	p.write("dlt_project.yml", fmt.Sprintf(`
destinations: {a: %s, b: %s}
datasets: {raw: {destination: a}, out: {destination: b}, out2: {destination: b}}
transformations: {t: {cache: c, %s}, u: {cache: d}}
caches:
  c: {inputs: [{dataset: raw, tables: %s}], outputs: %s}
  d: %s
`, strings.ReplaceAll(p.input, "DIR", "a"), strings.ReplaceAll(p.output, "DIR", "b"), p.settings, cmp.Or(p.tables, "{}"), p.outputs, cmp.Or(p.extras, "{}")))
	config, err := profiles.Load(filepath.Join(p.root, "dlt_project.yml"), "", nil)
	p.must(err)
	p.must(config.Problems.Err())
	return config.Project, env.New(p.root, filepath.Join(p.root, ".silt"))
}

func placeOf(m *manifest.Project, dataset string) *manifest.Destination {
	return m.Destinations[map[bool]int{false: 1}[dataset == "raw"]]
}

type intercepted struct {
	destination.Destination
	commit func(func() error) error
}

func (i intercepted) Commit(ctx context.Context, pkg *load.Package) error {
	return i.commit(func() error { return i.Destination.Commit(ctx, pkg) })
}

// open returns t (0) or u (1).
func (p *project) open(index int) *transformations.Transformation {
	p.tb.Helper()
	m, e := p.config()
	commit := p.commit
	c := &cache.Cache{Env: e, Config: m.Caches[index], OpenDataset: func(ctx context.Context, name, _ string) (*datasets.Dataset, error) {
		d, err := datasets.Open(ctx, e, placeOf(m, name), name)
		if err == nil {
			d.Tracked = func(string) bool { return true }
		}
		if err == nil && commit != nil {
			d.Destination = intercepted{d.Destination, func(do func() error) error { return commit(name, do) }}
		}
		return d, err
	}}
	locate := func(dataset, _ string) (*manifest.Destination, error) { return placeOf(m, dataset), nil }
	return &transformations.Transformation{Config: m.Transformations[index], Cache: c, Go: p.goSteps, Locate: locate}
}

func (p *project) try() (*transformations.Report, error) {
	return p.open(0).Run(p.tb.Context(), transformations.Options{})
}

func (p *project) run() *transformations.Report {
	p.tb.Helper()
	report, err := p.try()
	p.must(err)
	return report
}

func (p *project) refresh() {
	p.tb.Helper()
	_, err := p.open(0).Run(p.tb.Context(), transformations.Options{FullRefresh: true})
	p.must(err)
}

// fails runs, and wants an error that with its hint has each text.
func (p *project) fails(texts ...string) {
	p.tb.Helper()
	_, err := p.try()
	p.wantError(err, texts...)
}

func (p *project) wantError(err error, texts ...string) {
	p.tb.Helper()
	if err == nil {
		p.tb.Fatalf("no error; want %q", texts)
	}
	for _, text := range texts {
		if got := err.Error() + "\n" + fault.Hint(err); !strings.Contains(got, text) {
			p.tb.Fatalf("%q is not in:\n%s", text, got)
		}
	}
}

func (p *project) verified() {
	p.tb.Helper()
	v, err := p.open(0).Verify(p.tb.Context())
	if p.must(err); !v.Equal || len(v.Tables) == 0 {
		p.tb.Fatalf("verify: %+v", v)
	}
}

// load appends rows to raw: pairs of a table and a query. A name with __ is a child of the table before it.
func (p *project) load(tables ...string) string {
	p.tb.Helper()
	return p.loadAs(load.NewID(p.last), load.Write{Disposition: load.Append}, tables...)
}

func (p *project) loadAs(id string, write load.Write, tables ...string) string {
	p.tb.Helper()
	m, e := p.config()
	ctx, dir := p.tb.Context(), p.tb.TempDir()
	db, err := duck.Open(e)
	p.must(err)
	defer func() { p.must(db.Close()) }()
	d, err := datasets.Open(ctx, e, placeOf(m, "raw"), "raw")
	p.must(err)
	defer func() { p.must(d.Close()) }()
	d.Tracked = func(string) bool { return true }
	pkg := &load.Package{ID: id, Pipeline: "p", Schema: "source"}
	for i := 0; i < len(tables); i += 2 {
		parent, _, isChild := strings.Cut(tables[i], "__")
		def, query := schema.NewTable(tables[i], ""), "SELECT *, uuid()::VARCHAR AS _dlt_id FROM ("+tables[i+1]+")"
		if strings.Contains(tables[i+1], "_dlt_id") {
			query = tables[i+1]
		}
		if isChild {
			def.Parent = parent
		} else {
			query = "SELECT *, " + duck.Literal(id) + " AS _dlt_load_id FROM (" + query + ")"
			pkg.Families = append(pkg.Families, &load.Family{Write: write, Fresh: p.fresh})
		}
		columns, err := db.Describe(ctx, query)
		p.must(err)
		for _, c := range columns {
			def.Set(duck.Column(c.Name, c.Type))
		}
		if !isChild {
			write.Describe(def)
		}

		file := load.File{Path: filepath.Join(dir, load.FileName(id, "parquet"))}
		p.must(db.QueryRowContext(ctx, "COPY ("+query+") TO "+duck.Literal(file.Path)).Scan(&file.Rows))
		stat, err := os.Stat(file.Path)
		p.must(err)
		file.Bytes = stat.Size()
		family := pkg.Families[len(pkg.Families)-1]
		family.Tables = append(family.Tables, &load.Table{Def: def, Files: []load.File{file}})
	}
	p.must(d.Commit(ctx, pkg))
	p.last = max(p.last, id)
	return id
}

// query gives sorted rows as "1,a 2,b". Each dataset is a schema.
func (p *project) query(query string) string {
	p.tb.Helper()
	m, e := p.config()
	ctx := p.tb.Context()
	db, err := duck.Open(e)
	p.must(err)
	defer func() { p.must(db.Close()) }()
	for _, name := range []string{"raw", "out", "out2"} {
		if !strings.Contains(query, name+".") {
			continue
		}
		d, err := datasets.Open(ctx, e, placeOf(m, name), name)
		p.must(err)
		view, err := d.View(ctx, db, "")
		p.must(err)
		defer func() { p.must(errors.Join(view.Close(), d.Close())) }()
		p.must(view.Define(ctx, name))
	}
	var text string
	p.must(db.QueryRowContext(ctx, "SELECT coalesce(string_agg(r, ' ' ORDER BY r), '') FROM (SELECT concat_ws(',', *COLUMNS(*)) AS r FROM "+
		"(SELECT coalesce(COLUMNS(*)::VARCHAR, '-') FROM ("+query+")))").Scan(&text))
	return text
}

func (p *project) want(query, want string) {
	p.tb.Helper()
	if got := p.query(query); got != want {
		p.tb.Fatalf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

// tamper runs SQL in a DuckDB destination, a or b, behind silt's back.
func (p *project) tamper(destination, statement string) {
	p.tb.Helper()
	_, e := p.config()
	db, err := duck.OpenFile(p.tb.Context(), e, filepath.Join(p.root, destination+".duckdb"), duck.ReadWrite, 0)
	p.must(err)
	p.must(errors.Join(db.Run(p.tb.Context(), statement), db.Close()))
}

// orders spells rows of id, customer and amount.
func orders(values string) string {
	return "SELECT id::BIGINT AS id, customer, amount::BIGINT AS amount FROM (VALUES " + values + ") AS v(id, customer, amount)"
}

const (
	copyOrders = "SELECT id, customer, amount FROM new.orders"
	sumOrders  = "SELECT customer, sum(amount) AS total, min(id) AS first FROM new.orders GROUP BY ALL"
	folded     = "{write_disposition: merge, primary_key: customer, fold: {total: sum, first: min}}"
)
