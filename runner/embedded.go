package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"silt/internal/fault"
)

// unpackedFile records what was unpacked into a folder, to tell it from the user's own files.
const unpackedFile = ".silt-embedded.json"

// WithEmbedded makes files, such as an embed.FS with dlt_project.yml at its top,
// the project. They are unpacked into the path given to Open, or else into dir,
// where relative paths start and .dlt/ is read. Files of an earlier version are
// replaced or removed; a file that someone has changed there is an error.
func WithEmbedded(files fs.FS, dir string) Option {
	return func(p *Project) {
		p.unpack = func(path string) (string, error) {
			path = cmp.Or(path, dir, ".")
			return path, unpack(files, path)
		}
	}
}

func unpack(files fs.FS, dir string) error {
	before, wanted, texts := map[string]string{}, map[string]string{}, map[string][]byte{}
	if record, err := os.ReadFile(filepath.Join(dir, unpackedFile)); err == nil {
		if err := json.Unmarshal(record, &before); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, unpackedFile), err)
		}
	}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			texts[name], err = fs.ReadFile(files, name)
			wanted[name] = digest(texts[name])
		}
		return err
	})
	all := maps.Clone(before)
	maps.Copy(all, wanted)
	for name := range all {
		if err == nil && filepath.IsLocal(name) {
			err = unpackFile(filepath.Join(dir, name), before[name], wanted[name], texts[name])
		}
	}
	if err != nil || maps.Equal(before, wanted) {
		return err
	}
	record, _ := json.Marshal(wanted)
	return replaceFile(filepath.Join(dir, unpackedFile), record, 0o666)
}

// unpackFile brings one file from the digest it had to the one wanted; "" is no file.
func unpackFile(path, before, wanted string, text []byte) error {
	found := ""
	if current, err := os.ReadFile(path); err == nil {
		found = digest(current)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case found == wanted:
		return nil
	case found != "" && found != before:
		return fault.WithHint(fmt.Errorf("%s differs from this program's copy", path), "Delete it, or choose another folder with --project.")
	case wanted == "":
		return os.Remove(path)
	}
	return replaceFile(path, text, 0o666)
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }
