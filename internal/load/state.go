package load

import (
	"bytes"
	"compress/zlib"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"silt/internal/schema"
)

// StateEngineVersion is the version of dlt's state format that silt reads and writes.
const StateEngineVersion = 4

// State is a pipeline's state document, as dlt keeps it in _dlt_pipeline_state.
// A nil State is the empty one.
type State struct {
	LoadID string         // the load that stored it
	Doc    map[string]any // numbers are json.Number
}

// NewState returns the state of a pipeline that has never run.
func NewState(pipeline, dataset, destinationType string) *State {
	return &State{Doc: map[string]any{
		"_state_version": json.Number("0"), "_state_engine_version": StateEngineVersion,
		"pipeline_name": pipeline, "dataset_name": dataset, "schema_names": []any{},
		"destination_type": "dlt.destinations." + destinationType, "destination_name": nil,
	}}
}

// ID is the load that stored the state, or "" for the empty one.
func (s *State) ID() string {
	if s == nil {
		return ""
	}
	return s.LoadID
}

// Get returns the value under a path of keys, or nil.
func (s *State) Get(path ...string) any {
	if s == nil {
		return nil
	}
	var value any = s.Doc
	for _, key := range path {
		section, _ := value.(map[string]any)
		value = section[key]
	}
	return value
}

// Set stores a value under a path of keys; nil removes it. Use it on a Clone.
func (s *State) Set(value any, path ...string) {
	section := s.Doc
	for _, key := range path[:len(path)-1] {
		inner, ok := section[key].(map[string]any)
		if !ok && value == nil {
			return
		}
		if !ok {
			inner = map[string]any{}
			section[key] = inner
		}
		section = inner
	}
	if value == nil {
		delete(section, path[len(path)-1])
	} else {
		section[path[len(path)-1]] = value
	}
}

// Clone returns a copy for Set to change. It shares lists with the original.
func (s *State) Clone() *State { return &State{LoadID: s.LoadID, Doc: cloneSections(s.Doc)} }

func cloneSections(section map[string]any) map[string]any {
	clone := maps.Clone(section)
	for key, value := range clone {
		if inner, ok := value.(map[string]any); ok {
			clone[key] = cloneSections(inner)
		}
	}
	return clone
}

// Version counts the changes to the state.
func (s *State) Version() int64 {
	text, _ := s.Get("_state_version").(json.Number)
	version, _ := text.Int64()
	return version
}

// Hash identifies the state's content, as dlt computes it.
func (s *State) Hash() string {
	if s == nil {
		return ""
	}
	content := maps.Clone(s.Doc)
	for _, key := range []string{"_state_version", "_state_engine_version", "_version_hash"} {
		delete(content, key)
	}
	sum := sha3.Sum256(schema.SortedJSON(content))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Encode returns the text of the `state` column.
func (s *State) Encode() string {
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = w.Write(schema.SortedJSON(s.Doc))
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// DecodeState reads the `state` column of the row that a load stored.
func DecodeState(loadID, encoded string) (*State, error) {
	s := &State{LoadID: loadID}
	var text []byte
	r, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader([]byte(encoded))))
	if err == nil {
		text, err = io.ReadAll(r)
	}
	if err == nil {
		err = schema.Unmarshal(text, &s.Doc)
	}
	if err != nil {
		return nil, fmt.Errorf("pipeline state of load %s: %w", loadID, err)
	}
	return s, nil
}

// List returns texts as a state holds them, sorted.
func List(texts iter.Seq[string]) []any {
	list := []any{}
	for _, text := range slices.Sorted(texts) {
		list = append(list, text)
	}
	return list
}
