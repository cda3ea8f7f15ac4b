// Package testenv gives tests real programs and servers, on loopback only.
// What is missing skips the test on a laptop and fails it in CI.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Root is the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Missing ends a test that needs something which is not installed.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed", what)
}

// Tool finds a program in $SILT_TOOLS/bin, .tools/bin, PATH or Debian's folders.
func Tool(t testing.TB, name string) string {
	t.Helper()
	candidates := []string{filepath.Join(Root(), ".tools", "bin", name), name, "/usr/sbin/" + name}
	if tools := os.Getenv("SILT_TOOLS"); tools != "" {
		candidates = slices.Insert(candidates, 0, filepath.Join(tools, "bin", name))
	}
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append(candidates, versions...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Python finds an interpreter that has these modules.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := Tool(t, "python3")
	const check = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	if len(modules) > 0 && exec.Command(python, append([]string{"-c", check}, modules...)...).Run() != nil {
		Missing(t, "Python with "+strings.Join(modules, " and "))
	}
	return python
}

// Size is the size of a long loop or a large input: quick under -short, and otherwise full.
func Size(quick, full int) int {
	if testing.Short() {
		return quick
	}
	return full
}

// Slow leaves a test out under -short.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow, so -short leaves it out")
	}
}

// DltPython is the interpreter named by DLT_PYTHON, which has dlt. Without it
// the test is skipped, also in CI.
func DltPython(t testing.TB) string {
	t.Helper()
	python := os.Getenv("DLT_PYTHON")
	if python == "" {
		t.Skip("DLT_PYTHON does not name a Python that has dlt")
	}
	return python
}

// Output runs a program that must succeed, and returns what it printed.
func Output(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr, cmd.Env = &stderr, Environ()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(program), err, out, &stderr)
	}
	return out
}

// Environ is the environment for a program that a test starts: it looks for no
// cloud credentials and sends no telemetry.
func Environ() []string {
	return append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "RUNTIME__DLTHUB_TELEMETRY=false", "DO_NOT_TRACK=1")
}
