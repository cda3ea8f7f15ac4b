package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/manifest"
	"silt/profiles"
)

// Entry describes an entity in a few facts, none of them secret.
type Entry struct {
	Name        string   `json:"name"`
	Type        string   `json:"type,omitempty"`
	Location    string   `json:"location,omitempty"`
	Source      string   `json:"source,omitempty"`
	Destination string   `json:"destination,omitempty"`
	Dataset     string   `json:"dataset,omitempty"`
	Cache       string   `json:"cache,omitempty"`
	Inputs      []string `json:"inputs,omitempty"`
	Outputs     []string `json:"outputs,omitempty"`
}

// List describes the entities of a kind.
func (p *Project) List(kind manifest.Entity) []Entry {
	m, entries := p.manifest, []Entry{}
	for i, name := range m.Names(kind) {
		e := Entry{Name: name}
		switch kind {
		case manifest.SourceEntity:
			e.Type = m.Sources[i].Type
		case manifest.DestinationEntity:
			e.Type, e.Location = m.Destinations[i].Type, p.location(m.Destinations[i])
		case manifest.DatasetEntity:
			e.Destination = strings.Join(m.Datasets[i].Destination, ", ")
		case manifest.PipelineEntity:
			e.Source, e.Destination, e.Dataset = m.Pipelines[i].Source, m.Pipelines[i].Destination, m.Pipelines[i].DatasetName
		case manifest.CacheEntity:
			for _, input := range m.Caches[i].Inputs {
				e.Inputs = append(e.Inputs, input.Dataset)
			}
			for _, output := range m.Caches[i].Outputs {
				e.Outputs = append(e.Outputs, output.Dataset)
			}
		case manifest.TransformationEntity:
			e.Type, e.Cache = m.Transformations[i].Engine, m.Transformations[i].Cache
		}
		entries = append(entries, e)
	}
	return entries
}

func (p *Project) location(d *manifest.Destination) string {
	if d.Type == "delta" || d.Type == "filesystem" {
		return p.Redact(p.relative(d.BucketURL))
	}
	return p.Redact(cmp.Or(p.relative(d.Credentials.URL.Reveal()), strings.Trim(d.Credentials.Host+"/"+d.Credentials.Database, "/")))
}

// relative shortens a path that lies in the project.
func (p *Project) relative(path string) string {
	return strings.TrimPrefix(path, p.manifest.Root+string(filepath.Separator))
}

// Info describes a project.
type Info struct {
	Name     string             `json:"name"`
	Manifest string             `json:"manifest"`
	Profile  string             `json:"profile"`
	Profiles []string           `json:"profiles"`
	LocalDir string             `json:"working_dir"`
	Entities map[string][]Entry `json:"entities"` // by section
}

// Info describes the project and all its entities.
func (p *Project) Info() Info {
	info := Info{
		Name: cmp.Or(p.manifest.Settings.Name, filepath.Base(p.manifest.Root)), Manifest: p.config.File,
		Profile: p.manifest.Profile, Profiles: p.Profiles(), LocalDir: p.env.Dir, Entities: map[string][]Entry{},
	}
	for _, kind := range manifest.Entities() {
		info.Entities[kind.Section()] = p.List(kind)
	}
	return info
}

// Config returns the manifest with its profile, variables and settings applied, and its secrets masked.
func (p *Project) Config() *manifest.Node { return p.config.Masked() }

// Profiles lists the profiles that can be chosen.
func (p *Project) Profiles() []string { return append([]string{}, p.config.Profiles()...) }

// ProfileInfo describes a profile.
type ProfileInfo struct {
	Name    string   `json:"name"`
	Active  bool     `json:"active"`
	Pinned  bool     `json:"pinned"`
	Extends []string `json:"extends"`
	Files   []string `json:"settings_files"` // those that exist, strongest first
}

// Profile describes a profile. "." is the first.
func (p *Project) Profile(name string) (ProfileInfo, error) {
	names := p.Profiles()
	if name == "." && len(names) > 0 {
		name = names[0]
	}
	if !slices.Contains(names, name) {
		return ProfileInfo{}, unknownName(manifest.UnknownName("profile", name, names))
	}
	pinned, err := profiles.Pinned(p.manifest.Root)
	files := slices.DeleteFunc(profiles.SettingsFiles(name), func(file string) bool {
		_, err := os.Stat(filepath.Join(p.manifest.Root, file))
		return err != nil
	})
	return ProfileInfo{name, name == p.manifest.Profile, name == pinned, p.config.Extends(name), files}, err
}

// Pin makes the project's profile the default one on this machine.
func (p *Project) Pin() error { return profiles.Pin(p.manifest.Root, p.manifest.Profile) }

// Unpin removes the pin of the project at path, even one that names no profile.
func Unpin(path string) error {
	file, err := profiles.Find(path)
	if err != nil {
		return err
	}
	return profiles.Pin(filepath.Dir(file), "")
}
