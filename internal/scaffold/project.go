package scaffold

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed all:starter
var starter embed.FS

// Starter returns the files of a small project that runs offline.
func Starter() (map[string]string, error) {
	files := map[string]string{}
	err := fs.WalkDir(starter, "starter", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := starter.ReadFile(path)
		files[strings.TrimPrefix(path, "starter/")] = string(text)
		return err
	})
	return files, err
}

// Header opens a manifest that has no entities yet.
const Header = `# A silt project. Check it with ` + "`silt project config validate`, and run it with `silt project run`" + `.
# Secrets belong in .dlt/secrets.toml or the environment, not here.
`

// Ignored lists what a project keeps out of git.
func Ignored() []string {
	return []string{".silt/", "_storage/", ".dlt/secrets.toml", ".dlt/*.secrets.toml", ".dlt/profile-name", ".venv/", "__pycache__/"}
}
