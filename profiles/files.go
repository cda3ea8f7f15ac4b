package profiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"silt/internal/fault"
	"silt/manifest"
)

// The names of a manifest. DltPlusFile brings dlt+'s defaults with it.
const (
	ManifestFile = "dlt_project.yml"
	DltPlusFile  = "dlt.yml"
)

const pinFile = ".dlt/profile-name"

// ErrNoProject means that no manifest was found.
var ErrNoProject = errors.New("no " + ManifestFile)

// Find returns the absolute path of a manifest: path itself if it is a file,
// else the one in that folder. For "" it searches upwards from the working directory.
func Find(path string) (string, error) {
	start, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(start); err == nil && !info.IsDir() {
		return start, nil
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		for _, name := range []string{ManifestFile, DltPlusFile, "dlt_project.yaml"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), nil
			}
		}
		if path != "" || dir == filepath.Dir(dir) {
			break
		}
	}
	if path == "" {
		start += " or above it"
	}
	return "", fault.WithHint(fmt.Errorf("%w in %s", ErrNoProject, start), "Start a project with `silt project init`, or name one with --project.")
}

// ReadText reads a small file as UTF-8, whichever way an editor saved it.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, manifest.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > manifest.MaxFileBytes {
		return nil, manifest.Problems{{Pos: manifest.Pos{File: path}, Message: fmt.Sprintf("exceeds the limit of %d MiB", manifest.MaxFileBytes>>20)}}
	}
	var unmarked transform.Transformer = transform.Nop
	if !utf8.Valid(text) {
		unmarked = charmap.Windows1252.NewDecoder()
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(unmarked), text)
	return bytes.TrimSuffix(text, []byte{0x1a}), err
}

// Pinned returns the profile that is pinned in a project's folder, or "".
func Pinned(root string) (string, error) {
	text, err := ReadText(filepath.Join(root, pinFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// Pin makes a profile the default on this machine. "" removes the pin.
func Pin(root, profile string) error {
	path := filepath.Join(root, pinFile)
	if profile == "" {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(profile+"\n"), 0o666)
}
