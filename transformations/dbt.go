package transformations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/transformations/internal/plan"
)

// dbtSource is the one source of every dbt model's flow: any change to the project rebuilds.
const dbtSource = "of the dbt project"

// dbtProject is the engine that runs a user's dbt project against the cache.
type dbtProject struct {
	t        *Transformation
	session  *cache.Session
	settings dbtSettings
	files    map[string]string // what dbt reads, by path within the project
	models   []StepInfo
	built    *dbtManifest
}

// dbtSettings is what silt needs of dbt_project.yml.
type dbtSettings struct {
	Profile       string   `yaml:"profile"`
	ModelPaths    []string `yaml:"model-paths"`
	SeedPaths     []string `yaml:"seed-paths"`
	MacroPaths    []string `yaml:"macro-paths"`
	SnapshotPaths []string `yaml:"snapshot-paths"`
	TestPaths     []string `yaml:"test-paths"`
	PackagesPath  string   `yaml:"packages-install-path"`
}

func (t *Transformation) openDBT(s *cache.Session) (engine, error) {
	d := &dbtProject{t: t, session: s, files: map[string]string{}, settings: dbtSettings{
		Profile: "silt", ModelPaths: []string{"models"}, SeedPaths: []string{"seeds"}, MacroPaths: []string{"macros"},
		SnapshotPaths: []string{"snapshots"}, TestPaths: []string{"tests"}, PackagesPath: "dbt_packages",
	}}
	if len(t.Go) > 0 {
		return nil, errors.New("the dbt engine cannot run Go steps")
	}
	path := filepath.Join(t.Dir(), "dbt_project.yml")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	} else if err == nil {
		err = yaml.Unmarshal(text, &d.settings)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.shown(path), err)
	}
	c := d.settings
	if len(c.ModelPaths) == 0 {
		return nil, fmt.Errorf("%s: model-paths is empty", t.shown(path))
	}
	for _, name := range slices.Concat(c.ModelPaths, c.SeedPaths, c.MacroPaths, c.SnapshotPaths, c.TestPaths, []string{"dbt_project.yml", "packages.yml", "dependencies.yml", "package-lock.yml"}) {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s: %s lies outside the dbt project", t.shown(path), name)
		}
		if err := d.readFiles(name, slices.Contains(c.ModelPaths, name), slices.Contains(c.SeedPaths, name)); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *dbtProject) readFiles(under string, models, seeds bool) error {
	if !exists(filepath.Join(d.t.Dir(), under)) {
		return nil
	}
	return fs.WalkDir(os.DirFS(d.t.Dir()), filepath.ToSlash(filepath.Clean(under)), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		path, extension := filepath.Join(d.t.Dir(), name), filepath.Ext(name)
		text, err := os.ReadFile(path)
		d.files[name] = string(text)
		if models && (extension == ".sql" || extension == ".py") || seeds && extension == ".csv" {
			d.models = append(d.models, StepInfo{Name: strings.ToLower(strings.TrimSuffix(entry.Name(), extension)), Kind: "dbt", File: d.t.shown(path)})
		}
		return err
	})
}

func (d *dbtProject) steps() []StepInfo { return d.models }

func (d *dbtProject) fingerprints() map[string]string {
	code := map[string]string{}
	for name, text := range d.files {
		isTest := slices.ContainsFunc(d.settings.TestPaths, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
		if !isTest && filepath.Ext(name) != ".md" {
			code[name] = lineEnds.Replace(text)
		}
	}
	return map[string]string{dbtSource: cache.Fingerprint(code)}
}

// inputs lists the tables that the project's files name. dbt must have its
// sources before it can say which it reads, and Jinja can compute a name: then it gets all.
func (d *dbtProject) inputs(ctx context.Context) (refs []lineage.Ref, err error) {
	named := regexp.MustCompile(`(?i)\bsource\(\s*['"](\w+)['"]\s*,\s*['"]([^'"]+)['"]\s*\)|\b(new|input)"?\."?(\w+)`)
	call := regexp.MustCompile(`\bsource\(`)
	mentioned, all := map[lineage.Ref]bool{}, false
	for name, text := range d.files {
		if filepath.Ext(name) == ".csv" {
			continue
		}
		for _, m := range named.FindAllStringSubmatch(text, -1) {
			mentioned[lineage.RefOf(m[1]+m[3]+"."+m[2]+m[4])] = true
		}
		all = all || call.MatchString(named.ReplaceAllString(text, ""))
	}
	declared := d.declaredSources()
	tables, err := d.session.Tables(ctx)
	for _, t := range tables {
		for _, ref := range []lineage.Ref{{Schema: lineage.New, Name: t.Name}, {Schema: lineage.Input, Name: t.Name}} {
			if _, unusable := d.session.Flow(ctx, ref); unusable == nil && (all || mentioned[ref] || slices.Contains(slices.Collect(maps.Values(declared)), ref)) {
				refs = append(refs, ref)
			}
		}
	}
	return refs, err
}

// declaredSources maps the project's own sources, as source.table, to what they stand for.
func (d *dbtProject) declaredSources() map[string]lineage.Ref {
	declared := map[string]lineage.Ref{}
	for name, text := range d.files {
		var doc struct {
			Sources []struct {
				Name, Schema string
				Tables       []struct{ Name, Identifier string }
			}
		}
		if kindOfExtension[filepath.Ext(name)] != arrowKind || yaml.Unmarshal([]byte(text), &doc) != nil {
			continue // dbt reports a broken file
		}
		for _, source := range doc.Sources {
			for _, table := range source.Tables {
				declared[source.Name+"."+table.Name] = lineage.RefOf(cmp.Or(source.Schema, source.Name) + "." + cmp.Or(table.Identifier, table.Name))
			}
		}
	}
	return declared
}

func (d *dbtProject) build(ctx context.Context, wanted []string) (map[string]*cache.Result, error) {
	if len(d.files) == 0 {
		return nil, fault.WithHint(fmt.Errorf("%s has no dbt_project.yml", d.t.shown(d.t.Dir())), "`silt transformation %s render-t-layer` writes a dbt project.", d.t.Config.Name)
	}
	refs, err := d.inputs(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := d.session.Scratch()
	if err != nil {
		return nil, err
	}
	database := filepath.Join(dir, "cache.duckdb")
	catalog, err := d.session.Lend(ctx, database, slices.Concat(refs, cache.Bookkeeping()), func() error {
		if err := d.lay(ctx, dir, database); err != nil {
			return err
		}
		return d.run(ctx, dir)
	})
	if err != nil {
		return nil, err
	}
	if d.built, err = readDBTManifest(dir, catalog, d.session, d.fingerprints()[dbtSource]); err != nil {
		return nil, err
	}
	if wanted == nil {
		wanted = d.built.tables()
	}
	results := map[string]*cache.Result{}
	for _, name := range wanted {
		if results[name] == nil {
			if results[name], err = d.built.define(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (d *dbtProject) need(ctx context.Context, ref lineage.Ref) error {
	if d.built != nil && ref.Schema == "" && !d.session.Has(ref) && slices.Contains(d.built.tables(), ref.Name) {
		_, err := d.built.define(ctx, ref.Name)
		return err
	}
	return d.session.Provide(ctx, ref)
}

func (d *dbtProject) blame(context.Context, string) error { return nil }

func (d *dbtProject) close() {}

func (*dbtProject) sql() map[string]plan.Step { return nil }
