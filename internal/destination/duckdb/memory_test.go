package duckdb_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/destination/desttest"
	"silt/internal/fault"
	"silt/manifest"
)

func TestALoadThatCannotFitNamesTheSettingThatHelps(t *testing.T) {
	var columns strings.Builder
	for i := range 600 {
		fmt.Fprintf(&columns, ", %d AS c%[1]d", i)
	}
	for problem, query := range map[string]string{
		"table t: it has 602 columns": "SELECT 1 AS id" + columns.String(),
		"Out of Memory":               "SELECT 1 AS id, repeat('x', 70000000) AS x",
	} {
		path := filepath.Join(t.TempDir(), "a.duckdb")
		h := desttest.New(t, &manifest.Destination{Type: "duckdb", Credentials: manifest.Credentials{URL: manifest.Secret(path)}}, "ds")
		pkg := h.Package(desttest.Append, "t", query)
		h.Env.Runtime.MemoryLimit = 100e6
		err := h.Open().Commit(t.Context(), pkg)
		if err == nil || !strings.Contains(err.Error(), problem) || !strings.Contains(fault.Hint(err), "runtime.memory_limit") {
			t.Fatalf("got %v, with the hint %q; want %q", err, fault.Hint(err), problem)
		}
		h.Env.Runtime.MemoryLimit = 1e9
		h.Commit(pkg)
		h.Expect("t", "id", "1")
	}
}
