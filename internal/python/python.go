// Package python runs users' Python code in a child process, through an
// embedded shim that speaks the protocol of package child.
package python

import (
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

// Interpreter finds the configured interpreter, else that of the project's
// .venv, else python3. A configured path is relative to the project's root.
func Interpreter(root, configured string) (string, error) {
	candidates := []string{filepath.Join(root, ".venv", "bin", "python"), filepath.Join(root, ".venv", "Scripts", "python"), "python3"}
	switch {
	case strings.ContainsAny(configured, `/\`) && !filepath.IsAbs(configured):
		candidates = []string{filepath.Join(root, configured)}
	case configured != "":
		candidates = []string{configured}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fault.WithHint(fmt.Errorf("no Python interpreter at %s", candidates[len(candidates)-1]),
		"create .venv in the project, or set python: to an interpreter")
}

// Start runs module, the text of a Python module that defines main(channel), in
// the project's root. The module may import silt_shim. An exception that leaves
// main comes out of Next as an error, with a traceback of the user's lines.
func Start(ctx context.Context, e env.Env, interpreter, module string, environment ...string) (*child.Process, error) {
	path, err := Interpreter(e.Root, interpreter)
	if err != nil {
		return nil, err
	}
	return child.Start(ctx, child.Command{
		Args: []string{path, "-B", "-c", bootstrap},
		Dir:  e.Root,
		Env:  append([]string{"SILT_SHIM=" + shim, "SILT_MAIN=" + module, "PYTHONUTF8=1"}, environment...),
		Log:  e.Log,
	})
}
