package transformations

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/python"
)

// bookkeepingSource is the dbt source of _dlt_loads and its kin.
const bookkeepingSource = "cache"

// lay copies the project to dir, and adds a profile and the sources that it
// does not declare itself. The user's folder gets no target, log or generated file.
func (d *dbtProject) lay(ctx context.Context, dir, database string) error {
	tables, err := d.session.Tables(ctx)
	if err != nil {
		return err
	}
	declared := d.declaredSources()
	var sources []any
	source := func(name, schema string, tables []string) {
		var listed []any
		for _, table := range slices.Compact(slices.Sorted(slices.Values(tables))) {
			if _, own := declared[name+"."+table]; !own {
				listed = append(listed, map[string]string{"name": table})
			}
		}
		if len(listed) > 0 {
			sources = append(sources, map[string]any{"name": name, "schema": schema, "tables": listed})
		}
	}
	var names, bookkeeping []string
	for _, t := range tables {
		names = append(names, t.Name)
	}
	for _, ref := range cache.Bookkeeping() {
		bookkeeping = append(bookkeeping, ref.Name)
	}
	source(lineage.New, lineage.New, names)
	source(lineage.Input, lineage.Input, names)
	source(bookkeepingSource, "main", bookkeeping)

	e := d.session.Env
	target := map[string]any{"type": "duckdb", "path": database, "schema": "main", "threads": e.Workers(), "settings": map[string]any{
		"TimeZone": "UTC", "threads": e.Workers(), "memory_limit": strconv.FormatInt(e.EngineMemory(), 10) + "B", "file_search_path": e.Root,
	}}
	files := maps.Clone(d.files)
	for name, doc := range map[string]any{
		filepath.Join(d.settings.ModelPaths[0], "_silt_sources.yml"): map[string]any{"version": 2, "sources": sources},
		"profiles.yml": map[string]any{d.settings.Profile: map[string]any{"target": "silt", "outputs": map[string]any{"silt": target}}},
	} {
		text, err := yaml.Marshal(doc)
		if err != nil {
			return err
		}
		files[name] = string(text)
	}
	for name, text := range files {
		if err := writeNew(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	if packages := filepath.Join(d.t.Dir(), d.settings.PackagesPath); filepath.IsLocal(d.settings.PackagesPath) && exists(packages) {
		return os.Symlink(packages, filepath.Join(dir, d.settings.PackagesPath))
	}
	return nil
}

// run builds and tests the copy of the project in dir.
func (d *dbtProject) run(ctx context.Context, dir string) error {
	program, err := python.Find(d.session.Env.Root, "dbt", d.t.Config.DBT)
	if err != nil {
		return fault.WithHint(err, "Install dbt-duckdb in the project's .venv, or set `dbt` on the transformation to the program.")
	}
	cmd := exec.CommandContext(ctx, program, "build", "--project-dir", dir, "--profiles-dir", dir, "--profile", d.settings.Profile, "--target", "silt",
		"--target-path", filepath.Join(dir, "target"), "--log-path", filepath.Join(dir, "logs"), "--write-json",
		"--no-send-anonymous-usage-stats", "--no-use-colors", "--no-partial-parse", "--quiet")
	cmd.Dir, cmd.WaitDelay = d.t.Dir(), time.Second
	task := d.session.Env.Progress.Start("dbt build", 0)
	defer task.Done()
	output, err := cmd.CombinedOutput()
	text := strings.TrimSpace(strings.ReplaceAll(string(output), dir, d.t.shown(d.t.Dir())))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("dbt build in %s: %w\n%s", d.t.shown(d.t.Dir()), err, text)
	}
	if text != "" {
		d.session.Env.Log.Info("dbt: " + text)
	}
	return nil
}
