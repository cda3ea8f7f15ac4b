package schema

import (
	"bytes"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// EngineVersion is the version of dlt's schema format that silt reads and writes.
const EngineVersion = 11

const (
	renamesKey        = "x-silt-renames"
	maxPreviousHashes = 10
)

// Schema is the document that dlt stores in _dlt_version, named after a source.
type Schema struct {
	Name     string
	Version  int64
	Hash     string
	Previous []string
	Tables   Tables

	rest map[string]any // settings, normalizers and whatever else dlt stored
}

// New returns a schema with only the bookkeeping tables.
func New(name string) *Schema {
	return &Schema{Name: name, Previous: []string{}, Tables: Bookkeeping(), rest: map[string]any{
		"settings": map[string]any{
			"detections": []string{"iso_timestamp"},
			"default_hints": map[string][]string{
				"not_null":   {ID, RootID, ParentID, ListIdx, LoadID},
				"parent_key": {ParentID}, "root_key": {RootID}, "unique": {ID}, "row_key": {ID},
			},
		},
		"normalizers": map[string]any{"names": "snake_case", "json": map[string]any{"module": "dlt.common.normalizers.json.relational"}},
	}}
}

// Next returns the schema with these tables in place of its own: s itself if
// nothing changes, otherwise the following version.
func (s *Schema) Next(tables Tables) *Schema {
	next := &Schema{Name: s.Name, Version: s.Version + 1, Previous: s.Previous, Tables: tables, rest: maps.Clone(s.rest)}
	next.propagateRootIDs()
	next.Hash = next.contentHash()
	if s.Hash == "" {
		return next
	}
	if next.Hash == s.contentHash() {
		return s
	}
	next.Previous = slices.Concat([]string{s.Hash}, s.Previous[:min(len(s.Previous), maxPreviousHashes-1)])
	return next
}

// propagateRootIDs tells dlt to go on filling _dlt_root_id wherever it exists.
func (s *Schema) propagateRootIDs() {
	for _, t := range s.Tables {
		if !t.Has(RootID) {
			continue
		}
		section := s.rest
		for _, key := range []string{"normalizers", "json", "config", "propagation", "tables", s.Tables.Root(t.Name)} {
			inner := map[string]any{}
			if stored, ok := section[key].(map[string]any); ok {
				maps.Copy(inner, stored)
			}
			section[key], section = inner, inner
		}
		section[ID] = RootID
	}
}

func (s *Schema) contentHash() string {
	h := sha3.New256()
	_, _ = h.Write(SortedJSON(s.content(func(t *Table) any { return t.document(t.columnMap()) })))
	for _, name := range s.Tables.Names() {
		_, _ = h.Write([]byte(name))
		for _, c := range s.Tables[name].Columns {
			_, _ = h.Write([]byte(c.Name))
		}
	}
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func (s *Schema) content(table func(*Table) any) map[string]any {
	tables := make(map[string]any, len(s.Tables))
	for name, t := range s.Tables {
		tables[name] = table(t)
	}
	doc := map[string]any{"name": s.Name, "engine_version": EngineVersion, "tables": tables}
	maps.Copy(doc, s.rest)
	return doc
}

// MarshalJSON writes the document as dlt stores it.
func (s *Schema) MarshalJSON() ([]byte, error) {
	doc := s.content(func(t *Table) any { return t })
	doc["version"], doc["version_hash"], doc["previous_hashes"] = s.Version, s.Hash, s.Previous
	return SortedJSON(doc), nil
}

// Parse reads a stored schema.
func Parse(data []byte) (*Schema, error) {
	var doc struct {
		Name     string   `json:"name"`
		Version  int64    `json:"version"`
		Engine   int      `json:"engine_version"`
		Hash     string   `json:"version_hash"`
		Previous []string `json:"previous_hashes"`
		Tables   Tables   `json:"tables"`
		Settings any      `json:"settings"`
		Norm     any      `json:"normalizers"`
	}
	if err := Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("stored schema: %w", err)
	}
	if doc.Engine > EngineVersion {
		return nil, fmt.Errorf("stored schema %q has engine version %d, and silt reads up to %d", doc.Name, doc.Engine, EngineVersion)
	}
	s := New(doc.Name)
	s.Version, s.Hash, s.Previous = doc.Version, doc.Hash, append(s.Previous, doc.Previous...)
	for name, t := range doc.Tables {
		if t != nil {
			t.Name, s.Tables[name] = name, t
		}
	}
	for key, value := range map[string]any{"settings": doc.Settings, "normalizers": doc.Norm} {
		if value != nil {
			s.rest[key] = value
		}
	}
	return s, nil
}

// Unmarshal decodes JSON and keeps numbers as json.Number, so that none is rounded.
func Unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// SortedJSON encodes a document of maps, slices and scalars with sorted keys
// and no needless escapes, the form that dlt hashes.
func SortedJSON(doc any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(doc); err != nil {
		panic(err) // only values that came from JSON or YAML get here
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
