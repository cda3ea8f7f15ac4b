package manifest

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Resolved is a project, with what is wrong in it and what has no effect.
type Resolved struct {
	Project  *Project
	Problems Problems
	Ignored  Problems
}

// Resolve completes a manifest's tree with its implied entities and its
// settings, and decodes it. Profiles and variables must have been applied.
func Resolve(tree *Node, root, profile string, settings Settings) Resolved {
	project := &Project{Root: root, Profile: profile}
	d := &decoder{project: project}
	if tree.Kind != Mapping && tree.Kind != Null {
		d.expected(tree, "", "a mapping of sections such as sources and pipelines")
		return Resolved{Project: project, Problems: d.problems}
	}
	for _, kind := range Entities() {
		if section := tree.Get(kind.Section()); !section.IsNull() && section.Kind != Mapping && (section.Kind != List || len(section.Children) > 0) {
			d.expected(tree.Remove(kind.Section()), kind.Section(), "a mapping from names to "+kind.Section())
		}
	}
	imply(tree, settings)
	applySettings(tree, settings)
	d.object(reflect.ValueOf(project).Elem(), tree, "")
	project.Dlt.foldInto(&project.Runtime)
	for _, check := range d.checks {
		check()
	}
	return Resolved{project, d.problems.Sorted(), d.ignored.Sorted()}
}

func applySettings(tree *Node, settings Settings) {
	for section, t := range map[string]reflect.Type{"sources": reflect.TypeFor[Source](), "destinations": reflect.TypeFor[Destination]()} {
		for _, entity := range tree.Get(section).Entries() {
			if entity.IsScalar() {
				kind := *entity
				entity.Set("type", &kind)
			}
			if entity.Kind == List {
				continue
			}
			table := settingsTables[section]
			if kind := impliedType(section, entity.Key, settings); entity.Get("type").IsNull() && kind != "" {
				entity.Set("type", &Node{Kind: Text, Text: kind, Pos: entity.KeyPos})
			}
			applyLayers(t, entity, settings.Layers(entity.Get("type").Scalar(), table, entity.Key))
		}
	}
	sections := shapeOf(reflect.TypeFor[DltSections](), "")
	runtime, _ := shapeOf(reflect.TypeFor[Project](), "").field("runtime")
	sections.fields = append(sections.fields, runtime)
	for _, layer := range slices.Backward(settings.Layers("")) {
		overlayFields(sections, tree, layer.Node)
	}
}

// impliedType returns the type of a source or destination that states none: the settings' or its name.
func impliedType(section, name string, settings Settings) string {
	for _, layer := range settings.Layers("", settingsTables[section], name) {
		if kind := cmp.Or(layer.Node.Get("destination_type").Scalar(), layer.Node.Get("type").Scalar()); kind != "" && !layer.Fallback {
			return kind
		}
	}
	if section == "destinations" && slices.Contains(DestinationTypes(), name) ||
		section == "sources" && (slices.Contains(shapeOf(reflect.TypeFor[Source](), "").kinds, name) || strings.Contains(name, ".")) {
		return name
	}
	return ""
}

// DestinationTypes lists the kinds of destination.
func DestinationTypes() []string {
	f, _ := shapeOf(reflect.TypeFor[Destination](), "").field("type")
	return f.list("enum")
}

// imply declares the sources, destinations and datasets that are only named, as dlt+ does.
func imply(tree *Node, settings Settings) {
	if allowed, ok := booleans[strings.ToLower(tree.Get("project", "allow_undefined_entities").Scalar())]; ok && !allowed {
		return
	}
	section := func(key string, pos Pos) *Node {
		if s := tree.Section(key, pos); s.Kind == Mapping {
			return s
		}
		return &Node{}
	}
	declare := func(key string, name *Node) {
		if name.IsScalar() && tree.Get(key, name.Text) == nil && impliedType(key, name.Text, settings) != "" {
			section(key, name.Pos).Set(name.Text, &Node{Kind: Mapping, Pos: name.Pos})
		}
	}
	implied := map[string]*Node{}
	for _, pipeline := range tree.Get("pipelines").Entries() {
		destination := pipeline.Get("destination")
		declare("sources", pipeline.Get("source"))
		declare("destinations", destination)
		name := cmp.Or(pipeline.Get("dataset_name").Scalar(), defaultDataset(pipeline.Key))
		if !destination.IsScalar() {
			continue
		}
		if tree.Get("datasets", name) == nil {
			implied[name] = &Node{Kind: List, Pos: destination.Pos}
			section("datasets", pipeline.KeyPos).Section(name, pipeline.KeyPos).Set("destination", implied[name])
		}
		if list := implied[name]; list != nil && !slices.ContainsFunc(list.Children, func(n *Node) bool { return n.Text == destination.Text }) {
			list.Children = append(list.Children, destination.Clone())
		}
	}
	for _, dataset := range tree.Get("datasets").Entries() {
		for _, destination := range dataset.Get("destination").Items() {
			declare("destinations", destination)
		}
	}
}

func defaultDataset(pipeline string) string { return pipeline + "_dataset" }
