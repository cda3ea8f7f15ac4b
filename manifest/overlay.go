package manifest

import (
	"reflect"
	"slices"
	"strings"
)

// Settings are the values that are given outside the manifest.
type Settings interface {
	// Layers returns the mappings that apply to a path such as
	// destination.NAME, strongest first. kind is that entity's type, if any.
	Layers(kind string, path ...string) []Layer
}

// Layer is one mapping of settings. Keys that mean nothing here are passed over.
type Layer struct {
	Node *Node
	// Fallback marks a mapping that is not known to be meant for the entity. It
	// gives only locations and secrets that nothing else gives.
	Fallback bool
}

// WholeValue is the key under which a Loose mapping keeps a value of its own, as
// when both X__CREDENTIALS and X__CREDENTIALS__PASSWORD are set.
const WholeValue = "="

// settingsTables maps the manifest's sections to dlt's names for them.
var settingsTables = map[string]string{"sources": "sources", "destinations": "destination"}

// applyLayers lays settings over the mapping of a struct.
func applyLayers(t reflect.Type, n *Node, layers []Layer) {
	s := shapeOf(t, kindOf(t, n))
	for _, layer := range slices.Backward(layers) {
		if !layer.Fallback {
			overlayFields(s, n, layer.Node)
		}
	}
	for _, layer := range layers {
		for _, f := range s.fields {
			wanted := f.name == "bucket_url" || f.name == "credentials" || f.Type == reflect.TypeFor[Secret]()
			if value := f.in(layer.Node); layer.Fallback && wanted && value != nil {
				fillIn(f, n, overlay(f.Type, nil, value))
			}
		}
	}
}

// fillIn adds what a mapping lacks of one field.
func fillIn(f field, n, value *Node) {
	switch own := f.in(n); {
	case value.IsNull():
	case own.IsNull():
		n.Set(f.name, value)
	case own.Kind == Mapping:
		for _, entry := range value.Entries() {
			if own.Get(entry.Key) == nil && entry.Key != "connection_string" {
				own.Set(entry.Key, entry)
			}
		}
	}
}

func overlayFields(s shape, n, layer *Node) {
	for _, setting := range layer.Entries() {
		key := setting.Key
		f, known := s.field(key)
		switch {
		case known:
			own := f.in(n)
			if value := overlay(f.Type, own, setting); value != nil {
				if own != nil {
					key = own.Key
				}
				n.Set(key, value)
			}
		case slices.Contains(s.ignored, key) && !setting.Loose:
			n.Set(key, setting.Clone())
		case s.rest && n.Get(key) != nil:
			n.Set(key, overlay(reflect.TypeFor[any](), n.Get(key), setting))
		}
	}
}

// overlay returns own with a setting laid over it, as suits a field of type t.
func overlay(t reflect.Type, own, setting *Node) *Node {
	t = deref(t)
	if whole := setting.Get(WholeValue); whole != nil {
		own = overlay(t, own, whole)
	}
	holdsMany := slices.Contains([]reflect.Kind{reflect.Struct, reflect.Map, reflect.Slice, reflect.Interface}, t.Kind())
	if holdsMany {
		setting = setting.Expanded()
	}
	switch {
	case setting.Kind != Mapping && t.Kind() == reflect.Struct:
		return replaceWhole(t, own, setting)
	case setting.Kind != Mapping:
		return setting.Clone()
	case !holdsMany || t.Kind() == reflect.Slice && own != nil && own.Kind == List:
		return own
	case t.Kind() == reflect.Struct:
		return overlayStruct(t, own, setting)
	}
	if own == nil || own.Kind != Mapping {
		own = &Node{Kind: Mapping, Pos: setting.Pos}
	}
	if t.Kind() != reflect.Interface {
		t = t.Elem()
	}
	for _, entry := range setting.Children {
		key := entry.Key
		if i := slices.IndexFunc(own.Children, func(c *Node) bool { return entry.Loose && sameLoosely(c.Key, key) }); i >= 0 {
			key = own.Children[i].Key
		}
		if value := overlay(t, own.Get(key), entry); value != nil && key != WholeValue {
			own.Set(key, value)
		}
	}
	return own
}

func overlayStruct(t reflect.Type, own, setting *Node) *Node {
	merged := own
	if own == nil || own.Kind != Mapping {
		merged = &Node{Kind: Mapping, Pos: setting.Pos}
		if short, ok := shapeOf(t, "").short(); ok && !own.IsNull() {
			merged.Set(short.name, own.Clone())
		}
	}
	kind := setting.Get("type").Scalar()
	if kind == "" {
		kind = kindOf(t, merged)
	}
	if overlayFields(shapeOf(t, kind), merged, setting); len(merged.Children) == 0 {
		return own
	}
	return merged
}

// replaceWhole lets a connection string replace weaker fields, all but a password that it lacks.
func replaceWhole(t reflect.Type, own, setting *Node) *Node {
	password := own.Get("password")
	if t != reflect.TypeFor[Credentials]() || password == nil || len(URLSecrets(setting.Text)) > 0 {
		return setting.Clone()
	}
	merged := &Node{Pos: setting.Pos}
	merged.Set("connection_string", setting.Clone())
	merged.Set("password", password)
	return merged
}

// Expanded returns the list or mapping that a value from the environment spells as JSON, or else the node.
func (n *Node) Expanded() *Node {
	if text := strings.TrimSpace(n.Text); !n.Loose || !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return n
	}
	parsed, problems := Parse(n.Pos.File, []byte(n.Text))
	if len(problems) > 0 {
		return n
	}
	parsed.Walk(func(c *Node) { c.Pos, c.KeyPos, c.Secret = n.Pos, n.Pos, n.Secret })
	parsed.Key = n.Key
	return parsed
}
