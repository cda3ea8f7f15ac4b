package profiles

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"silt/manifest"
)

// A doubled brace is matched so that it is passed over.
var placeholder = regexp.MustCompile(`\{\{|\{[A-Za-z_][\w.]*\}`)

// maxExpansion bounds the text that variables may add to a manifest.
const maxExpansion = 4 * manifest.MaxFileBytes

// variables substitutes {env.X} and project settings. Other placeholders belong to REST sources and layouts.
type variables struct {
	config   *Config
	settings *manifest.Node // the project section, with defaults
	done     map[*manifest.Node]bool
	active   []string
	added    int
	problems manifest.Problems
}

func (c *Config) substitute(tree *manifest.Node, profile string) manifest.Problems {
	v := &variables{config: c, settings: &manifest.Node{}, done: map[*manifest.Node]bool{}}
	text := func(s string) *manifest.Node { return &manifest.Node{Kind: manifest.Text, Text: s} }
	for key, value := range map[string]string{
		"name": filepath.Base(c.Root), "project_dir": c.Root, "current_profile": cmp.Or(profile, "default"), "default_profile": "",
	} {
		v.settings.Set(key, text(value))
		v.done[v.settings.Get(key)] = true
	}
	v.settings.Set("data_dir", text("{project_dir}/_data/{current_profile}"))
	v.settings.Set("local_dir", text("{data_dir}/local"))
	if project := tree.Get("project"); c.dltPlus() && project.Get("local_dir").IsNull() && (project.IsNull() || project.Kind == manifest.Mapping) {
		tree.Section("project", tree.Pos).Set("local_dir", v.settings.Get("local_dir"))
	}
	for _, setting := range tree.Get("project").Entries() {
		if setting.IsScalar() {
			v.settings.Set(setting.Key, setting)
		}
	}
	v.walk(tree, "", nil)
	return v.problems
}

// walk substitutes under n, but for the names in shadowed.
func (v *variables) walk(n *manifest.Node, path string, shadowed []string) {
	if n.Kind == manifest.Text {
		v.expand(n, path, shadowed)
	}
	// In `path: users/{name}` beside `params: {name: …}`, the placeholder is the endpoint's.
	shadowed = slices.Concat(shadowed, n.Get("params").Keys())
	for i, child := range n.Children {
		childPath := strings.TrimPrefix(path+"."+child.Key, ".")
		if n.Kind == manifest.List {
			childPath = fmt.Sprintf("%s[%d]", path, i)
		}
		v.walk(child, childPath, shadowed)
	}
}

func (v *variables) expand(n *manifest.Node, path string, shadowed []string) {
	if v.done[n] || !strings.Contains(n.Text, "{") {
		return
	}
	fail := func(class manifest.Class, format string, args ...any) {
		n.Unset = true
		v.problems = append(v.problems, manifest.Problem{Pos: n.Pos, Path: path, Message: fmt.Sprintf(format, args...), Class: class})
	}
	n.Text = placeholder.ReplaceAllStringFunc(n.Text, func(match string) string {
		name := strings.Trim(match, "{}")
		value := match
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			if value, ok = v.config.getenv(variable); !ok || value == "" {
				state := "not set"
				if ok {
					state = "empty"
				}
				fail(manifest.Absent, "the environment variable %s is %s", variable, state)
				return match
			}
			if manifest.LooksSecret(variable) {
				v.config.AddSecret(value)
			}
			if _, address, isURL := strings.Cut(n.Text, "://"); isURL && strings.Contains(address, ":"+match+"@") {
				value = urlPassword(value)
			}
		} else if setting := v.settings.Get(name); setting != nil && !slices.Contains(shadowed, name) {
			if slices.Contains(v.active, name) {
				fail(manifest.Invalid, "variables refer to each other in a cycle: %s -> %s", strings.Join(v.active, " -> "), name)
				return match
			}
			v.active = append(v.active, name)
			v.expand(setting, "project."+name, nil)
			v.active = v.active[:len(v.active)-1]
			value, n.Unset = setting.Text, n.Unset || setting.Unset
		}
		if v.added += len(value); v.added > maxExpansion {
			fail(manifest.Invalid, "variables expand past the limit of %d MiB", maxExpansion>>20)
			return ""
		}
		return value
	})
	v.done[n] = true
}

// urlPassword escapes a password for its place in a URL, unless it is escaped already.
func urlPassword(password string) string {
	if _, err := url.PathUnescape(password); err == nil && strings.Contains(password, "%") && !strings.ContainsAny(password, "/?#@ ") {
		return password
	}
	return strings.TrimPrefix(url.UserPassword("", password).String(), ":")
}
