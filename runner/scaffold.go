package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"silt/internal/fault"
	"silt/internal/scaffold"
	"silt/manifest"
	"silt/profiles"
)

const secretsFile = ".dlt/secrets.toml"

// Init starts a project in a folder, and returns the files that it wrote. With
// no types it is a small one that runs offline. It overwrites nothing.
func Init(dir, sourceType, destinationType string) ([]string, error) {
	dir = cmp.Or(dir, ".")
	if file, err := profiles.Find(dir); err == nil {
		return nil, fault.WithHint(fmt.Errorf("%s exists already", file), "Add to it with `silt source NAME add TYPE` and its kin, or start in another folder with --project.")
	}
	w := &writer{root: dir}
	if sourceType == "" {
		files, err := scaffold.Starter()
		if err != nil {
			return nil, err
		}
		err = errors.Join(w.create(files), w.ignore())
		return w.written, err
	}
	source, err := scaffold.Source("my_source", sourceType)
	if err != nil {
		return nil, unknownName(err.Error())
	}
	destination, err := scaffold.Destination("my_destination", destinationType)
	if err != nil {
		return nil, unknownName(err.Error())
	}
	pipeline := scaffold.Pipeline("my_pipeline", source.Name, destination.Name, "my_dataset")
	err = w.add(profiles.ManifestFile, []byte(scaffold.Header), source, destination, pipeline)
	if err == nil {
		err = errors.Join(w.create(map[string]string{secretsFile: "# Secrets, such as [sources.my_source.credentials]. Keep this file out of git.\n"}), w.ignore())
	}
	return w.written, err
}

// AddSource declares a source, and returns the files that it changed. Like the
// other Add methods, it keeps the manifest's comments; open the project again to see it.
func (p *Project) AddSource(name, kind string) ([]string, error) {
	source, err := scaffold.Source(name, cmp.Or(kind, name))
	if err != nil {
		return nil, unknownName(err.Error())
	}
	return p.add(source)
}

// AddDestination declares a destination.
func (p *Project) AddDestination(name, kind string) ([]string, error) {
	destination, err := scaffold.Destination(name, cmp.Or(kind, name))
	if err != nil {
		return nil, unknownName(err.Error())
	}
	return p.add(destination)
}

// AddPipeline declares a pipeline. dataset may be "".
func (p *Project) AddPipeline(name, source, destination, dataset string) (_ []string, err error) {
	if source, err = p.Name(manifest.SourceEntity, source); err != nil {
		return nil, err
	}
	if !slices.Contains(manifest.DestinationTypes(), destination) {
		if destination, err = p.Name(manifest.DestinationEntity, destination); err != nil {
			return nil, err
		}
	}
	return p.add(scaffold.Pipeline(name, source, destination, cmp.Or(dataset, name+"_dataset")))
}

// AddProfile declares a profile. extends may be "".
func (p *Project) AddProfile(name, extends string) ([]string, error) {
	if _, err := p.Profile(extends); extends != "" && err != nil {
		return nil, err
	}
	return p.add(scaffold.Profile(name, extends))
}

func (p *Project) add(e scaffold.Entity) ([]string, error) {
	if err := scaffold.CheckName(e.Name); err != nil {
		return nil, unknownName(err.Error())
	}
	text, err := profiles.ReadText(p.config.File)
	if err != nil {
		return nil, err
	}
	w := &writer{root: p.manifest.Root}
	err = w.add(filepath.Base(p.config.File), text, e)
	return w.written, err
}

// writer changes the files of a project, and keeps a list of them.
type writer struct {
	root    string
	written []string
}

func (w *writer) add(file string, text []byte, entities ...scaffold.Entity) (err error) {
	for _, e := range entities {
		before, _ := manifest.Parse(file, text)
		if declared := before.Get(e.Section, e.Name); declared != nil {
			return fmt.Errorf("%s: %s has %q already", declared.KeyPos, e.Section, e.Name)
		}
		if text, err = scaffold.Insert(text, e.Section, e.Name, e.Body); err != nil {
			return err
		}
		if after, problems := manifest.Parse(file, text); len(problems) > 0 || after.Get(e.Section, e.Name) == nil {
			return fmt.Errorf("%s is laid out so that %q cannot be added to %s; edit it by hand", file, e.Name, e.Section)
		}
	}
	if err := w.write(file, string(text)); err != nil {
		return err
	}
	for _, e := range entities {
		if err := errors.Join(w.create(e.Files), w.addSecrets(e.Secrets)); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(w.written, isSecretsFile) {
		return w.ignore()
	}
	return nil
}

func isSecretsFile(file string) bool { return strings.HasSuffix(file, "secrets.toml") }

func (w *writer) write(file, text string) error {
	path, mode := filepath.Join(w.root, file), fs.FileMode(0o666)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	} else if isSecretsFile(file) {
		mode = 0o600
	}
	if !slices.Contains(w.written, file) {
		w.written = append(w.written, file)
	}
	return replaceFile(path, []byte(text), mode)
}

// create writes those of the files that do not exist.
func (w *writer) create(files map[string]string) error {
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if _, err := os.Lstat(filepath.Join(w.root, file)); err == nil {
			continue
		}
		if err := w.write(file, files[file]); err != nil {
			return err
		}
	}
	return nil
}

// read returns a file that ends in a line break, or "" if there is none.
func (w *writer) read(file string) (string, error) {
	text, err := profiles.ReadText(filepath.Join(w.root, file))
	if len(text) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return "", nil
	}
	return strings.TrimSuffix(string(text), "\n") + "\n", err
}

func (w *writer) addSecrets(secrets string) error {
	text, err := w.read(secretsFile)
	if err != nil || secrets == "" {
		return err
	}
	text = strings.TrimPrefix(text+"\n"+secrets, "\n")
	if toml.Unmarshal([]byte(text), new(map[string]any)) != nil {
		return nil // the user has given that table already
	}
	return w.write(secretsFile, text)
}

// ignore keeps secrets and local files out of git.
func (w *writer) ignore() error {
	text, err := w.read(".gitignore")
	missing := slices.DeleteFunc(scaffold.Ignored(), func(line string) bool { return slices.Contains(strings.Fields(text), line) })
	if err != nil || len(missing) == 0 {
		return err
	}
	return w.write(".gitignore", text+strings.Join(missing, "\n")+"\n")
}
