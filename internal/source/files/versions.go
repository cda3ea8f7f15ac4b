package files

import (
	"encoding/base64"
	"strconv"

	"github.com/zeebo/xxh3"
)

// versionsKey lists, in a resource's state, the files that only_new_files has
// loaded: for each, a hash of its path, one of its size and time (or ETag),
// and one of its content. A file that was only touched is not new.
const versionsKey = "x-silt-files"

// The lengths of those hashes, in characters.
const (
	nameLength    = 14
	stampLength   = 8
	contentLength = 10
)

// file is an input, as it was listed.
type file struct {
	Key     string
	Size    int64
	Version string // empty if the server gives none
	Loaded  string `json:",omitempty"` // the hash of the content that it had when it was loaded
}

type version struct{ stamp, content string }

type versions map[string]version

func readVersions(state map[string]any) versions {
	entries, _ := state[versionsKey].([]any)
	known := make(versions, len(entries))
	for _, entry := range entries {
		if text, _ := entry.(string); len(text) == nameLength+stampLength+contentLength {
			known[text[:nameLength]] = version{text[nameLength:][:stampLength], text[nameLength+stampLength:]}
		}
	}
	return known
}

func (f file) nameHash() string { return short(xxh3.HashString128(f.Key), nameLength) }

func (f file) stampHash() string {
	return short(xxh3.HashString128(strconv.FormatInt(f.Size, 10)+" "+f.Version), stampLength)
}

func short(sum xxh3.Uint128, length int) string {
	bytes := sum.Bytes()
	return base64.RawStdEncoding.EncodeToString(bytes[:])[:length]
}
