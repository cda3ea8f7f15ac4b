package interleaving

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/duck"
)

// files lists a table's data files as any other program would find them.
func (w *world) files(table string) []string {
	dir := filepath.Join(w.root, "lake", table)
	if w.kind != "delta" {
		found, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
		return found
	}
	live := map[string]bool{}
	commits, _ := filepath.Glob(filepath.Join(dir, "_delta_log", "*.json"))
	for _, commit := range commits {
		text, err := os.ReadFile(commit)
		w.must(err)
		for line := range strings.Lines(string(text)) {
			var action struct{ Add, Remove *struct{ Path string } }
			w.must(json.Unmarshal([]byte(line), &action))
			if strings.Contains(line, "silt.droppedAtVersion") { // a real reader starts from this version's checkpoint
				clear(live)
			}
			if action.Add != nil {
				live[filepath.Join(dir, action.Add.Path)] = true
			}
			if action.Remove != nil {
				delete(live, filepath.Join(dir, action.Remove.Path))
			}
		}
	}
	return slices.Collect(maps.Keys(live))
}

// read spells an expression for each row of a table, sorted. It shares no code with silt's reader.
func (w *world) read(table, expression string) string {
	files := w.files(table)
	if len(files) == 0 {
		return ""
	}
	values, err := duck.Texts(w.t.Context(), w.db, "SELECT ("+expression+")::VARCHAR FROM "+duck.Parquet(files))
	w.must(err)
	return spell(values)
}

func spell(values []string) string { return strings.Join(slices.Sorted(slices.Values(values)), " ") }
