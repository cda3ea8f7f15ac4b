// Package profiles turns a project's files into a manifest.Project: it picks
// the profile, applies inheritance and variables, and finds settings and secrets.
package profiles

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/redact"
	"silt/manifest"
)

// Config is a project resolved under one profile.
type Config struct {
	manifest.Resolved
	Root    string   // the project's folder
	File    string   // the manifest's absolute path
	Environ []string // as os.Environ gives it
	Secrets *redact.Secrets

	written *manifest.Node // the manifest as it stands in its file
	tree    *manifest.Node // with everything applied
	lookup  lookup
}

// Load reads a manifest under a profile; "" chooses the default one. The error
// is for a project that cannot be read at all. Other mistakes are in Problems.
func Load(file, profile string, environ []string) (*Config, error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	written, problems := manifest.Parse(filepath.Base(file), text)
	if written == nil {
		return nil, problems
	}
	c := &Config{Root: filepath.Dir(file), File: file, Environ: environ, Secrets: new(redact.Secrets), written: written}
	if profile, err = c.choose(profile); err != nil {
		return nil, err
	}
	c = c.resolve(profile, "")
	c.Problems = append(c.Problems, problems...).Sorted()
	return c, nil
}

func (c *Config) dltPlus() bool { return filepath.Base(c.File) == DltPlusFile }

func (c *Config) getenv(name string) (string, bool) {
	for _, variable := range slices.Backward(c.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Profiles lists the profiles that can be chosen.
func (c *Config) Profiles() []string {
	names := c.written.Get("profiles").Keys()
	implied := []string{c.written.Get("project", "default_profile").Scalar()}
	if c.dltPlus() {
		implied = append(implied, "dev", "tests")
	} else if c.written.Get("profiles") != nil {
		implied = nil // or a misspelt default would pass
	}
	files, _ := filepath.Glob(filepath.Join(c.Root, ".dlt", "*.secrets.toml"))
	for _, file := range files {
		implied = append(implied, strings.TrimSuffix(filepath.Base(file), ".secrets.toml"))
	}
	for _, name := range implied {
		if manifest.CheckName(name) == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Extends lists the profiles that one builds on, in the order in which they apply.
func (c *Config) Extends(profile string) []string {
	order, _ := ancestry(c.written.Get("profiles"), profile)
	names := []string{}
	for _, ancestor := range order[:max(len(order)-1, 0)] {
		names = append(names, ancestor.Key)
	}
	return names
}

func (c *Config) choose(asked string) (string, error) {
	pinned, err := Pinned(c.Root)
	if err != nil {
		return "", err
	}
	variable, _ := c.getenv("SILT_PROFILE")
	setting := cmp.Or(c.written.Get("project", "default_profile"), &manifest.Node{})
	for _, choice := range []struct {
		name string
		pos  manifest.Pos
	}{{asked, manifest.Pos{}}, {variable, manifest.Pos{File: "$SILT_PROFILE"}}, {pinned, manifest.Pos{File: pinFile}}, {setting.Scalar(), setting.Pos}} {
		if choice.name == "" {
			continue
		}
		if !slices.Contains(c.Profiles(), choice.name) {
			return "", manifest.Problems{{Pos: choice.pos, Message: manifest.UnknownName("profile", choice.name, c.Profiles())}}
		}
		return choice.name, nil
	}
	if c.dltPlus() {
		return "dev", nil
	}
	return "", nil
}

// resolve returns the project under a profile, with the settings of one pipeline if it is named.
func (c *Config) resolve(profile, pipeline string) *Config {
	r := *c
	r.tree = c.written.Clone()
	profiles := r.tree.Remove("profiles")
	order, problems := ancestry(profiles, profile)
	if !profiles.IsNull() && profiles.Kind != manifest.Mapping {
		problems = append(problems, manifest.Problem{Pos: profiles.Pos, Path: "profiles", Message: fmt.Sprintf("expected a mapping, found %s", profiles.Kind)})
	}
	for _, overlay := range order {
		overlay.Remove("extends")
		merge(r.tree, overlay)
	}
	if singular := r.tree.Get("destination"); c.dltPlus() && len(singular.Entries()) > 0 { // as in dlt's TOML files
		merge(r.tree.Remove("destination"), r.tree.Get("destinations"))
		r.tree.Set("destinations", singular)
	}
	// A key that starts with x- or a dot is a place for anchors.
	r.tree.Children = slices.DeleteFunc(r.tree.Children, func(n *manifest.Node) bool {
		return strings.HasPrefix(n.Key, "x-") || strings.HasPrefix(n.Key, ".")
	})
	unset := r.substitute(r.tree, profile)
	providers, unreadable := r.providers(profile)
	r.lookup = lookup{providers, pipeline, r.tree}
	r.Resolved = manifest.Resolve(r.tree, c.Root, profile, r.lookup)
	r.Problems = slices.Concat(r.Problems, problems, stillUnset(unset, r.tree), unreadable).Sorted()
	r.noteAllSecrets()
	for i, p := range r.Problems {
		r.Problems[i].Message = r.Secrets.Text(p.Message)
	}
	return &r
}

// stillUnset drops the problems of values that a setting has replaced.
func stillUnset(problems manifest.Problems, tree *manifest.Node) manifest.Problems {
	unset := map[manifest.Pos]bool{}
	tree.Walk(func(n *manifest.Node) { unset[n.Pos] = unset[n.Pos] || n.Unset })
	return problems.Where(func(p manifest.Problem) bool { return unset[p.Pos] })
}

// ForPipeline returns the project as one pipeline sees it: settings under its name come first.
func (c *Config) ForPipeline(name string) *Config {
	if !slices.ContainsFunc(c.lookup.providers, func(p *manifest.Node) bool { return len(p.Get(name).Entries()) > 0 }) {
		return c
	}
	return c.resolve(c.Project.Profile, name)
}

// OtherProfiles returns the mistakes that stand in the profiles that are not active.
func (c *Config) OtherProfiles() manifest.Problems {
	var problems manifest.Problems
	for _, name := range c.written.Get("profiles").Keys() {
		if name != c.Project.Profile {
			problems = append(problems, c.resolve(name, "").Problems.Where(func(p manifest.Problem) bool { return p.Class == manifest.Malformed })...)
		}
	}
	return problems
}
