package transformations

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/manifest"
	"silt/profiles"
)

// The kinds of step.
const (
	sqlKind    = "sql"
	arrowKind  = "arrow"
	pythonKind = "python"
	goKind     = "go"
)

var kindOfExtension = map[string]string{".sql": sqlKind, ".yml": arrowKind, ".yaml": arrowKind, ".py": pythonKind}

// step makes the table of its name.
type step struct {
	name, kind  string
	path        string
	file        string // as messages show it
	text        string
	fingerprint string
	uses        []lineage.Use // what it is known to read
	// make defines the step in the session. tables has the flow of each of uses.
	make func(ctx context.Context, g *graph, tables map[lineage.Ref]lineage.Flow) (*cache.Result, error)
}

func (st *step) ref() lineage.Ref { return lineage.Ref{Name: st.name} }

// Mistake is an error at a line of a step's file.
type Mistake struct {
	Pos manifest.Pos
	Err error
}

func (m *Mistake) Error() string { return m.Pos.String() + ": " + m.Err.Error() }

func (m *Mistake) Unwrap() error { return m.Err }

// errorAt places an error at an offset in the step's text, or with -1 in its file.
func (st *step) errorAt(offset int, err error) error {
	if offset < 0 || offset > len(st.text) || st.path == "" {
		return fmt.Errorf("%s: %w", st.file, err)
	}
	before := st.text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1
	return &Mistake{manifest.Pos{File: st.file, Line: strings.Count(before, "\n") + 1, Column: column}, err}
}

// readSteps finds the steps in the folder and below it, and those written in
// Go. Names that start with _ or . are left alone. The result has no fingerprints yet,
// except that a Python step's is that of the modules it may import.
func (t *Transformation) readSteps() (map[string]*step, error) {
	steps, helpers := map[string]*step{}, map[string]string{}
	add := func(st *step) error {
		if other := steps[st.name]; other != nil {
			return fmt.Errorf("%s and %s both make table %s", other.file, st.file, st.name)
		}
		if slices.Contains(cache.Bookkeeping(), st.ref()) {
			return fault.WithHint(fmt.Errorf("%s: the cache makes %s itself", st.file, st.name), "Rename the step.")
		}
		steps[st.name] = st
		return nil
	}
	err := filepath.WalkDir(t.Dir()+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		within, _ := filepath.Rel(t.Dir(), path)
		if err != nil || within == "." {
			return err
		}
		extension := filepath.Ext(path)
		kind, private := kindOfExtension[strings.ToLower(extension)], strings.Contains("/"+filepath.ToSlash(within), "/_")
		if hidden := strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return filepath.SkipDir
		} else if hidden || entry.IsDir() || kind == "" || private && kind != pythonKind {
			return nil
		}
		text, err := profiles.ReadText(path)
		if err != nil {
			return err
		}
		if private {
			helpers[filepath.ToSlash(within)] = lineEnds.Replace(string(text))
			return nil
		}
		name := strings.ToLower(strings.TrimSuffix(entry.Name(), extension))
		return add(&step{name: name, kind: kind, path: path, file: t.shown(path), text: lineEnds.Replace(string(text))})
	})
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || exists(t.Dir())) {
		return nil, err
	}
	for _, st := range steps {
		if st.kind == pythonKind {
			st.fingerprint = cache.Fingerprint(helpers)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Go)) {
		if err := add(t.Go[name].step(name)); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// A checkout on another system must not look like a change.
var lineEnds = strings.NewReplacer("\r\n", "\n")

func describe(steps []*step) (infos []StepInfo) {
	for _, st := range steps {
		info := StepInfo{Name: st.name, Kind: st.kind}
		if st.path != "" {
			info.File = st.file
		}
		for _, use := range st.uses {
			if !slices.Contains(info.Reads, use.String()) {
				info.Reads = append(info.Reads, use.String())
			}
		}
		infos = append(infos, info)
	}
	return infos
}

func fingerprintsOf(steps []*step) map[string]string {
	all := map[string]string{}
	for _, st := range steps {
		all[st.name] = st.fingerprint
	}
	return all
}
