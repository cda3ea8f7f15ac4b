package transformations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/schema"
	"silt/internal/spark"
)

// Rendered lists the files of a scaffold.
type Rendered struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"` // they existed, and were left as they are
}

// Render writes, for each input table, a staging step and a step that forwards it.
func (t *Transformation) Render(ctx context.Context) (*Rendered, error) {
	r := &Rendered{Written: []string{}, Kept: []string{}}
	return r, t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) error {
		tables, err := s.Tables(ctx)
		if err != nil {
			return err
		}
		if len(tables) == 0 {
			return fault.WithHint(fmt.Errorf("the inputs of cache %s have no data yet, so their tables are not known", t.Cache.Config.Name), "Run the pipeline that loads them first.")
		}
		existing := e.steps()
		for _, file := range t.scaffold(tables) {
			path := filepath.Join(t.Dir(), file.path)
			name := strings.TrimSuffix(filepath.Base(path), ".sql")
			if i := slices.IndexFunc(existing, func(step StepInfo) bool { return step.Name == name }); i >= 0 {
				r.Kept = append(r.Kept, cmp.Or(existing[i].File, name))
			} else if err := writeNew(path, file.text); errors.Is(err, fs.ErrExist) {
				r.Kept = append(r.Kept, t.shown(path))
			} else if err != nil {
				return err
			} else {
				r.Written = append(r.Written, t.shown(path))
			}
		}
		return nil
	})
}

type scaffoldFile struct{ path, text string }

func (t *Transformation) scaffold(tables []*cache.Table) (files []scaffoldFile) {
	quote := func(name string) string { return duck.Ident(name) }
	if t.Config.Engine == "spark" {
		quote = spark.Ident
	}
	for _, table := range tables {
		under, note := lineage.New, "The rows of "+table.Name+" that this transformation has not processed yet."
		if table.Disposition() != "append" || !table.Root().Has(schema.LoadID) {
			under, note = lineage.Input, "Every row of "+table.Name+": its loads do not just add rows, so new."+table.Name+" would not be enough."
		}
		stem := schema.Naming{}.Name(table.Name) // fit for a file, whatever the manifest calls the table
		staging, output := "stg_"+stem+".sql", stem+".sql"
		from, forward := under+"."+quote(table.Name), "stg_"+stem
		if t.Config.Engine == "dbt" {
			staging, output = filepath.Join("models", "staging", staging), filepath.Join("models", "marts", output)
			from, forward = fmt.Sprintf("{{ source('%s', %q) }}", under, table.Name), "{{ ref('stg_"+stem+"') }}"
		}
		columns := make([]string, len(table.Columns()))
		for i, name := range table.Columns() {
			columns[i] = quote(name)
		}
		files = append(files,
			scaffoldFile{staging, "-- " + strings.Join(strings.Fields(note), " ") + "\nSELECT\n    " + strings.Join(columns, ",\n    ") + "\nFROM " + from + "\n"},
			scaffoldFile{output, "-- To write this table, list " + stem + " under the cache's outputs.\nSELECT *\nFROM " + forward + "\n"})
	}
	if t.Config.Engine == "dbt" {
		files = append(files, scaffoldFile{"dbt_project.yml", "# silt supplies the profile, and the sources new, input and cache.\n" +
			"name: " + schema.Naming{ASCII: true}.Identifier(t.Config.Name) + "\nversion: \"1.0.0\"\nconfig-version: 2\nprofile: silt\n"})
	}
	return files
}

// writeNew creates a file and its folder, and fails if the file exists.
func writeNew(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
