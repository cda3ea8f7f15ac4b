package cache

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"silt/internal/lineage"
	"silt/manifest"
)

// This file finds the changes that come with no load: to files, to other programs' Delta tables, and of the time.

// stale says why an output dataset may be out of date though it lacks no load.
func (s *Session) stale(ctx context.Context, out *output) (string, error) {
	if out.head.State == nil && s.readsExternal() {
		return "it has not been written yet", nil
	}
	for table, was := range out.accounts {
		if file := s.changedFile(was); file != "" {
			return file + " has changed", nil
		}
		if was.Outside.Clock != "" && was.followsInputs() || s.checksReadClock(ctx, out.configOf(table)) {
			return table + " depends on the time", nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(out.ledger.Tables)) {
		t, then := s.find(ctx, name), out.ledger.Tables[name].Version.Log
		if t == nil || then.Table == "" {
			continue
		}
		now, err := t.View().Version(ctx, t.Def.Name)
		if err != nil || now.Log != then {
			return "input." + name + " has a new Delta version", err
		}
	}
	return "", nil
}

// followsInputs reports whether a table is computed from its inputs as they are now, and not from new loads or for each run.
func (a *account) followsInputs() bool { return len(a.New) == 0 && a.Holds != holdsHistory }

func (o *output) configOf(table string) *manifest.OutputTable {
	return o.config.Tables[slices.IndexFunc(o.config.Tables, func(config *manifest.OutputTable) bool { return o.table(config) == table })]
}

// readsExternal reports whether an input offers a table that has rows without any load.
func (s *Session) readsExternal() bool {
	return slices.ContainsFunc(s.inputs, func(in *input) bool {
		return slices.ContainsFunc(in.tables, func(t *Table) bool { return t.Def.IsExternal() })
	})
}

func (s *Session) checksReadClock(ctx context.Context, config *manifest.OutputTable) bool {
	return slices.ContainsFunc(config.Checks, func(check *manifest.Check) bool {
		return s.outsideOf(ctx, check.SQL).Clock != "" || s.outsideOfCondition(ctx, check.Condition).Clock != ""
	})
}

// outsideOf is empty for a query that does not parse, which fails when it is run.
func (s *Session) outsideOf(ctx context.Context, query string) lineage.Outside {
	if query == "" {
		return lineage.Outside{}
	}
	parsed, err := lineage.Parse(ctx, s.DB, query)
	if err != nil {
		return lineage.Outside{}
	}
	return parsed.Outside
}

func (s *Session) outsideOfCondition(ctx context.Context, condition string) lineage.Outside {
	if condition == "" {
		return lineage.Outside{}
	}
	return s.outsideOf(ctx, "SELECT 1 WHERE (\n"+condition+"\n)")
}

// changedFile names a path or glob that a table was computed from, and whose files are not as they were.
func (s *Session) changedFile(was *account) string {
	for _, pattern := range slices.Sorted(maps.Keys(was.Files)) {
		if s.fingerprintFiles(pattern) != was.Files[pattern] {
			return pattern
		}
	}
	return ""
}

// fingerprintFiles identifies the files that match a pattern, once for each session.
func (s *Session) fingerprintFiles(pattern string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[pattern] == "" {
		var parts []string
		// DuckDB looks in the working folder, and then in the project's.
		paths, _ := doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly())
		if len(paths) == 0 && !filepath.IsAbs(pattern) {
			paths, _ = doublestar.Glob(os.DirFS(s.Env.Root), filepath.ToSlash(filepath.Clean(pattern)), doublestar.WithFilesOnly())
			for i := range paths {
				paths[i] = filepath.Join(s.Env.Root, paths[i])
			}
		}
		if len(paths) == 0 {
			paths = []string{filepath.Join(s.Env.Root, pattern)}
		}
		for _, path := range slices.Sorted(slices.Values(paths)) {
			parts = append(parts, filepath.Base(path), fingerprintFile(path))
		}
		s.files[pattern] = Fingerprint(parts)
	}
	return s.files[pattern]
}

// fingerprintFile goes by content, so that a new checkout is no change. A large file goes by its size and time.
func fingerprintFile(path string) string {
	const large = 256 << 20
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > large {
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	hash := xxh3.New()
	_, _ = io.Copy(hash, file)
	return fmt.Sprint(hash.Sum128())
}
