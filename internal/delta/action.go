// Package delta reads and writes the log of a Delta Lake table, as PROTOCOL.md
// of delta-io/delta describes it.
package delta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"

	"silt/internal/schema"
)

// action is one line of a commit, or one row of a checkpoint. One field is set.
type action struct {
	Txn      *Txn           `json:"txn,omitempty"`
	Add      *File          `json:"add,omitempty"`
	Remove   *tombstone     `json:"remove,omitempty"`
	Metadata *Metadata      `json:"metaData,omitempty"`
	Protocol *protocol      `json:"protocol,omitempty"`
	Domain   *domain        `json:"domainMetadata,omitempty"`
	Info     map[string]any `json:"commitInfo,omitempty" checkpoint:"-"`
}

// Txn records how far an application has written, so that it writes nothing twice.
type Txn struct {
	App         string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// File is a data file of a table: the protocol's add action.
type File struct {
	Path       string             `json:"path"` // a URI, mostly relative to the table
	Partition  map[string]*string `json:"partitionValues"`
	Size       int64              `json:"size"`
	Modified   int64              `json:"modificationTime"`
	DataChange bool               `json:"dataChange"`
	Stats      string             `json:"stats,omitempty"`
	Tags       map[string]*string `json:"tags,omitempty"`
}

type tombstone struct {
	Path       string             `json:"path"`
	Deleted    int64              `json:"deletionTimestamp,omitempty"`
	DataChange bool               `json:"dataChange"`
	Extended   bool               `json:"extendedFileMetadata,omitempty"`
	Partition  map[string]*string `json:"partitionValues,omitzero"`
	Size       int64              `json:"size,omitempty"`
}

// Metadata describes a table.
type Metadata struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Format      struct {
		Provider string            `json:"provider"`
		Options  map[string]string `json:"options"`
	} `json:"format"`
	Schema        string            `json:"schemaString"`
	Partition     []string          `json:"partitionColumns"`
	Created       int64             `json:"createdTime,omitempty"`
	Configuration map[string]string `json:"configuration"`
}

type protocol struct {
	Reader         int32    `json:"minReaderVersion"`
	Writer         int32    `json:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero"`
	WriterFeatures []string `json:"writerFeatures,omitzero"`
}

type domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

func encodeActions(actions []action) []byte {
	var out bytes.Buffer
	for _, a := range actions {
		out.Write(schema.SortedJSON(a))
		out.WriteByte('\n')
	}
	return out.Bytes()
}

func decodeActions(text []byte) ([]action, error) {
	var actions []action
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var a action
		if err := decoder.Decode(&a); err == io.EOF {
			return actions, nil
		} else if err != nil {
			return nil, fmt.Errorf("action %d: %w", len(actions)+1, err)
		}
		actions = append(actions, a)
	}
}

// EscapePath turns a path below a table into the URI that the log holds.
func EscapePath(path string) string {
	return strings.NewReplacer("%2F", "/", ":", "%3A", "+", "%2B").Replace(url.PathEscape(path))
}

// unescapePath is its inverse. Writers differ in what they escape, so files are compared by this form.
func unescapePath(uri string) string {
	if path, err := url.PathUnescape(uri); err == nil {
		return path
	}
	return uri
}

// PartitionFolder is the customary folder of a partition, ending with a slash.
// Readers take the values from the log, so a long one is cut.
func PartitionFolder(columns []string, values map[string]*string) string {
	const longest = 120
	escape := strings.NewReplacer("+", "%20").Replace
	var folder strings.Builder
	for _, column := range columns {
		value := "__HIVE_DEFAULT_PARTITION__"
		if v := values[column]; v != nil {
			value = escape(url.QueryEscape(*v))
		}
		if len(value) > longest {
			value = strings.ReplaceAll(value, "%", "_")[:longest]
		}
		folder.WriteString(escape(url.QueryEscape(column)) + "=" + value + "/")
	}
	return folder.String()
}
