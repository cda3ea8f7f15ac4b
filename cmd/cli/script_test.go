package cli

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"silt/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected text of scripts, and the generated docs")

// TestMain puts this program on PATH as silt.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"silt": func() { Main() }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", UpdateScripts: *update,
		Setup: func(e *testscript.Env) error {
			e.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			e.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS runs silt, which must end with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				script := `want=$1; shift; silt "$@"; got=$?; test $got = $want || { echo "exit code $got" >&2; exit 1; }`
				ts.Check(ts.Exec("sh", append([]string{"-c", script, "sh"}, args...)...))
			},
			// example copies the example project into the working directory.
			"example": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(copyExample(ts.MkAbs("."))) },
		},
	})
}

// copyExample copies the files that the example is committed with, whatever has been run or downloaded in it.
func copyExample(to string) error {
	from := filepath.Join(testenv.Root(), "example_package")
	files, err := filepath.Glob(filepath.Join(from, "_data", "sample-*"))
	steps, _ := filepath.Glob(filepath.Join(from, "transformations", "*", "*.*"))
	for _, file := range append(append(files, steps...), filepath.Join(from, "dlt_project.yml")) {
		var text []byte
		if err == nil {
			text, err = os.ReadFile(file)
		}
		if err == nil {
			err = writeFile(filepath.Join(to, strings.TrimPrefix(file, from)), string(text))
		}
	}
	return err
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o666)
}
