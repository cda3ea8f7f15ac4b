package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"silt/runner"
)

func TestEmbeddedProjectFollowsItsProgram(t *testing.T) {
	dir := t.TempDir()
	open := func(name string, more ...string) (*runner.Project, error) {
		files := fstest.MapFS{"dlt_project.yml": {Data: []byte("project: {name: " + name + "}")}}
		for _, file := range more {
			files[file] = &fstest.MapFile{Data: []byte("SELECT 1")}
		}
		return runner.Open("", runner.WithEmbedded(files, dir))
	}
	if _, err := open("first", "transformations/t/old.sql"); err != nil {
		t.Fatal(err)
	}
	project, err := open("second")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "transformations/t/old.sql")); err == nil || project.Info().Name != "second" {
		t.Errorf("the first version is still there: %s", project.Info().Name)
	}
	if err := os.WriteFile(filepath.Join(dir, "dlt_project.yml"), []byte("# edited"), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := open("third"); err == nil || !strings.Contains(err.Error(), "differs") {
		t.Errorf("an edited file gave %v", err)
	}
}
