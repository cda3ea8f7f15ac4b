package manifest

import (
	"encoding/json"
	"reflect"
	"slices"
)

type object = map[string]any

// JSONSchema describes the manifest to editors, from the tags that decoding reads.
// It requires no key, since a profile or a settings file may give any.
func JSONSchema() ([]byte, error) {
	g := schemaWriter{definitions: object{}}
	profile := g.mapping(reflect.TypeFor[Project](), "")
	profile["properties"].(object)["extends"] = object{
		"description": "The profiles that this one builds on.", "type": []string{"string", "array"}, "items": object{"type": "string"},
	}
	root := g.mapping(reflect.TypeFor[Project](), "")
	root["properties"].(object)["profiles"] = object{
		"description": "Overlays on any section, by name.", "type": []string{"object", "null"}, "additionalProperties": profile,
	}
	root["patternProperties"] = object{`^(x-|\.)`: object{}}
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "dlt_project.yml", g.definitions
	return json.MarshalIndent(root, "", "  ")
}

type schemaWriter struct{ definitions object }

// variable lets {env.X} stand for a value of any type.
func variable() object { return object{"type": "string", "pattern": `\{.+\}`} }

func orNull(choices ...object) object {
	return object{"anyOf": append(choices, object{"type": "null"})}
}

func (g schemaWriter) of(t reflect.Type) object {
	switch t = deref(t); {
	case t.Kind() == reflect.Interface:
		return object{}
	case t.Kind() == reflect.String || t == reflect.TypeFor[Bytes]():
		return object{"type": []string{"string", "number", "boolean", "null"}}
	case t.Kind() == reflect.Bool:
		return orNull(object{"type": "boolean"}, variable())
	case t.Kind() == reflect.Float64:
		return orNull(object{"type": "number"}, variable())
	case t.Kind() == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": g.of(t.Elem())}
	case t.Kind() == reflect.Slice:
		return g.slice(t.Elem())
	case t.Kind() == reflect.Struct:
		if g.definitions[t.Name()] == nil {
			g.definitions[t.Name()] = object{}
			g.definitions[t.Name()] = g.structure(t)
		}
		return object{"$ref": "#/definitions/" + t.Name()}
	}
	return orNull(object{"type": "integer"}, variable())
}

func (g schemaWriter) slice(item reflect.Type) object {
	text := object{"type": []string{"string", "number"}}
	if _, keyed := keyField(deref(item)); keyed {
		list := object{"type": "array", "items": object{"anyOf": []object{g.of(item), text}}}
		return orNull(object{"type": "object", "additionalProperties": g.of(item)}, list, text)
	}
	return orNull(object{"type": "array", "items": g.of(item)}, text)
}

func (g schemaWriter) structure(t reflect.Type) object {
	s := shapeOf(t, "")
	full := g.mapping(t, "")
	if len(s.kinds) > 0 {
		full = g.byKind(t, s, full)
	}
	if short, ok := s.short(); ok {
		return object{"if": object{"type": "object"}, "then": full, "else": g.field(short)}
	}
	return full
}

// byKind gives each `type` its own keys. A mapping with another type, or with none as in a profile, is open.
func (g schemaWriter) byKind(t reflect.Type, s shape, common object) object {
	kinds := slices.DeleteFunc(s.kinds, func(kind string) bool { return kind == "*" })
	var cases []object
	for _, kind := range kinds {
		cases = append(cases, object{
			"if": object{"properties": object{"type": object{"const": kind}}, "required": []string{"type"}}, "then": g.mapping(t, kind),
		})
	}
	common["additionalProperties"], common["allOf"] = true, cases
	if typeField, ok := common["properties"].(object)["type"].(object); ok {
		typeField["examples"] = kinds
	}
	return common
}

func (g schemaWriter) mapping(t reflect.Type, kind string) object {
	s, properties := shapeOf(t, kind), object{}
	if key, keyed := keyField(t); keyed && key.name == "" {
		properties["name"] = object{"description": "Its name, where it is an item of a list.", "doNotSuggest": true}
	}
	for _, key := range s.ignored {
		properties[key] = object{"description": "Accepted from dlt; no effect.", "doNotSuggest": true}
	}
	for _, f := range s.fields {
		for _, name := range f.names() {
			properties[name] = g.field(f)
		}
	}
	return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": s.rest}
}

func (g schemaWriter) field(f field) object {
	schema := g.of(f.Type)
	if choices := f.list("enum"); choices != nil && f.Type.Kind() == reflect.String {
		schema = orNull(object{"enum": choices}, variable())
	} else if schema["$ref"] != nil { // this draft ignores what stands beside a reference
		schema = object{"allOf": []object{schema}}
	}
	schema["description"] = f.description()
	return schema
}

func (f field) description() string {
	if text, ok := f.Tag.Lookup("default"); ok {
		return f.Tag.Get("doc") + " Default: " + text + "."
	}
	return f.Tag.Get("doc")
}
