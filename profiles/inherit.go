package profiles

import (
	"fmt"
	"slices"
	"strings"

	"silt/manifest"
)

// ancestry returns the profiles to apply for name, each once, ancestors first.
func ancestry(profiles *manifest.Node, name string) (order []*manifest.Node, problems manifest.Problems) {
	var visit func(profile *manifest.Node, trail []string)
	visit = func(profile *manifest.Node, trail []string) {
		if slices.Contains(order, profile) {
			return
		}
		trail = append(trail, profile.Key)
		fail := func(n *manifest.Node, key, message string) {
			problems = append(problems, manifest.Problem{Pos: n.Pos, Path: "profiles." + profile.Key + key, Message: message, Class: manifest.Malformed})
		}
		if err := manifest.CheckName(profile.Key); err != nil {
			fail(profile, "", err.Error())
		}
		if !profile.IsNull() && profile.Kind != manifest.Mapping {
			fail(profile, "", "expected a mapping, found "+profile.Kind.String())
		}
		extends := profile.Get("extends")
		if len(extends.Entries()) > 0 {
			fail(extends, ".extends", "expected a name or a list of names")
		}
		for _, parent := range extends.Items() {
			switch start := slices.Index(trail, parent.Text); {
			case start >= 0:
				fail(parent, ".extends", fmt.Sprintf("profiles extend each other in a cycle: %s -> %s", strings.Join(trail[start:], " -> "), parent.Text))
			case profiles.Get(parent.Text) == nil:
				fail(parent, ".extends", manifest.UnknownName("profile", parent.Text, profiles.Keys()))
			default:
				visit(profiles.Get(parent.Text), trail)
			}
		}
		order = append(order, profile)
	}
	if profile := profiles.Get(name); profile != nil {
		visit(profile, nil)
	}
	return order, problems
}

// merge lays a profile over base: mappings merge, lists and scalars replace, null removes.
func merge(base, over *manifest.Node) {
	for _, entry := range over.Entries() {
		switch own := base.Get(entry.Key); {
		case entry.IsNull():
			base.Remove(entry.Key)
		case entry.Kind == manifest.Mapping && own != nil && own.Kind == manifest.Mapping:
			merge(own, entry)
		default:
			base.Set(entry.Key, entry.Clone())
		}
	}
}
