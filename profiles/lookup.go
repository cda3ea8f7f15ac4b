package profiles

import (
	"slices"
	"strings"

	"silt/manifest"
)

// lookup finds settings on dlt's paths. It implements manifest.Settings.
type lookup struct {
	providers []*manifest.Node // strongest first
	pipeline  string           // whose own settings come before all others; may be ""
	tree      *manifest.Node   // the manifest
}

func (l lookup) Layers(kind string, path ...string) []manifest.Layer {
	prefixes := [][]string{nil}
	if l.pipeline != "" {
		prefixes = [][]string{{l.pipeline}, nil}
	}
	paths, fallbacks := l.paths(kind, path)
	var layers []manifest.Layer
	for _, prefix := range prefixes {
		for _, provider := range l.providers {
			for i, p := range slices.Concat(paths, fallbacks) {
				if n := provider.Get(slices.Concat(prefix, p)...); n != nil && n.Kind == manifest.Mapping {
					layers = append(layers, manifest.Layer{Node: n, Fallback: i >= len(paths)})
				}
			}
		}
	}
	return layers
}

// paths lists where an entity's settings may be. A key with no section, or one
// under a destination's type, could be meant for anything, so it is only a fallback.
func (l lookup) paths(kind string, path []string) (paths, fallbacks [][]string) {
	if len(path) == 0 {
		return [][]string{nil}, nil
	}
	table, name := path[0], path[1]
	if table == "destination" {
		kinds := []string{kind}
		if kind == "delta" {
			kinds = append(kinds, "filesystem") // dlt writes Delta through that destination
		}
		for _, kind := range kinds {
			if l.tree.Get("destinations", kind) == nil {
				fallbacks = append(fallbacks, []string{table, kind})
			}
		}
		return [][]string{{table, name}, {table}}, append(fallbacks, nil)
	}
	module, function := moduleOf(kind)
	paths = [][]string{{table, module, name}, {table, module, function}}
	if l.tree.Get("sources", module) == nil { // or else that table is another source's
		paths = append(paths, []string{table, module})
	}
	return append(paths, []string{table, name}, []string{table}), [][]string{nil}
}

// moduleOf splits a source's type as dlt does, whose settings are named after the Python module.
func moduleOf(kind string) (module, function string) {
	parts := strings.Split(strings.TrimPrefix(strings.TrimPrefix(kind, "dlt."), "sources."), ".")
	if kind == "sql_table" {
		return "sql_database", kind
	}
	return parts[max(len(parts)-2, 0)], parts[len(parts)-1]
}

// SourceSettings returns every value on the lookup paths of a source, for a
// program that asks for its arguments by name. Values from the environment are
// text or JSON, under lower-case keys; variables with no section are left out.
func (c *Config) SourceSettings(source *manifest.Source) map[string]any {
	merged := &manifest.Node{Kind: manifest.Mapping}
	for _, layer := range slices.Backward(c.lookup.Layers(source.Type, "sources", source.Name)) {
		if layer.Node == c.lookup.providers[0] {
			continue
		}
		settings := layer.Node.Clone()
		settings.Walk(func(n *manifest.Node) {
			if whole := n.Get(manifest.WholeValue); whole != nil {
				n.Kind, n.Text, n.Children = manifest.Text, whole.Text, nil
			}
			*n = *n.Expanded()
		})
		if layer.Fallback {
			settings.Remove("sources")
			settings.Remove("destination")
		}
		c.noteSecrets(settings)
		merge(merged, settings)
	}
	return merged.Value().(map[string]any)
}
