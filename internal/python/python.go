// Package python runs users' Python code in a child process, through an
// embedded shim that speaks the protocol of package child.
package python

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"silt/internal/child"
	"silt/internal/env"
	"silt/internal/fault"
)

//go:embed silt_shim.py
var shim string

// The code travels in the environment, so nothing is written to disk.
const bootstrap = `import os, sys, types
del sys.path[:sys.path[:1] == [""]]
shim = sys.modules["silt_shim"] = types.ModuleType("silt_shim")
exec(compile(os.environ.pop("SILT_SHIM"), "<silt>", "exec"), vars(shim))
shim.run(os.environ.pop("SILT_MAIN"))`

// Find returns the configured program, else the one of that name in the project's
// .venv, else the one on the PATH. A configured path is relative to the project's root.
func Find(root, name, configured string) (string, error) {
	venv := filepath.Join(root, ".venv")
	candidates := []string{filepath.Join(venv, "bin", name), filepath.Join(venv, "Scripts", name), name}
	switch {
	case strings.ContainsAny(configured, `/\`) && !filepath.IsAbs(configured):
		candidates = []string{filepath.Join(root, configured)}
	case configured != "":
		candidates = []string{configured}
	case name == "python":
		candidates[2] = "python3"
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("no %s program at %s", name, cmp.Or(configured, ".venv or on the PATH"))
}

// Start runs module, the text of a Python module that defines main(channel), in
// the project's root. The module may import silt_shim. An exception that leaves
// main comes out of Next as an error, with a traceback of the user's lines.
func Start(ctx context.Context, e env.Env, interpreter, module string, environment ...string) (*child.Process, error) {
	path, err := Find(e.Root, "python", interpreter)
	if err != nil {
		return nil, fault.WithHint(err, "Create .venv in the project, or set `python` to an interpreter.")
	}
	return child.Start(ctx, child.Command{
		Args: []string{path, "-B", "-c", bootstrap},
		Dir:  e.Root,
		Env:  append([]string{"SILT_SHIM=" + shim, "SILT_MAIN=" + module, "PYTHONUTF8=1"}, environment...),
		Log:  e.Log,
	})
}
