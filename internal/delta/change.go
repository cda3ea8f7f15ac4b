package delta

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"uuid"

	"silt/internal/schema"
	"silt/internal/store"
)

// Mode is a kind of change.
type Mode string

// The kinds of change.
const (
	Append   Mode = "append"
	Replace  Mode = "replace"  // removes whatever files the table has when it is committed
	Recreate Mode = "recreate" // also forgets its columns and partitioning
	Merge    Mode = "merge"    // swaps the listed files for others
	Compact  Mode = "compact"  // likewise, with the same rows
	// Drop is Recreate with no rows, settings or columns to speak of. The log goes on, so that no version is used twice.
	Drop Mode = "drop"
)

func (m Mode) verb() string {
	if m == Append || m == Merge {
		return string(m) + " rows into"
	}
	return string(m)
}

// Change is what a commit is to do. It states an intent rather than actions, so
// that it can be laid over whatever other writers commit first.
type Change struct {
	Mode Mode `json:"mode"`
	// Fields are the columns that the added files were written for. The table
	// gains those that it lacks, and its own become nullable where these are.
	Fields    Fields   `json:"fields,omitempty"`
	Partition []string `json:"partition,omitempty"`
	Add       []File   `json:"add,omitempty"`
	Remove    []File   `json:"remove,omitempty"`
}

// ErrConflict means that another writer's commit rules a change out.
var ErrConflict = errors.New("another writer changed it")

// droppedKey is the table property that names the version in which the table was dropped.
const droppedKey = "silt.droppedAtVersion"

// Dropped reports whether the table was dropped, and nobody has written to it since.
func (s *Snapshot) Dropped() bool {
	return s.Metadata.Configuration[droppedKey] == strconv.FormatInt(s.Version, 10)
}

// Detail is how much of the log a commit of this kind needs.
func (m Mode) Detail() Detail { return m != Append }

// Commit adds a change to the log as the version after s, or after any that
// other writers add first. It does nothing if the table has txn or a later one
// of that application. It returns the version that it wrote, or -1.
func (s *Snapshot) Commit(ctx context.Context, c Change, txn Txn) (int64, error) {
	for s.TxnVersion(txn.App) < txn.Version {
		actions, err := s.actions(c, txn)
		if err != nil {
			return -1, err
		}
		version := s.Version + 1
		err = store.Claim(ctx, s.Store, s.logKey(version, ".json"), encodeActions(actions))
		if !errors.Is(err, fs.ErrExist) {
			return version, s.wrap(err)
		}
		if s, err = s.Read(ctx, Latest, c.Mode.Detail()); err != nil {
			return -1, err
		}
		if s.Version < version {
			return -1, s.wrap(fmt.Errorf("version %d is taken but not listed", version))
		}
	}
	return -1, nil
}

func (s *Snapshot) actions(c Change, txn Txn) ([]action, error) {
	if err := s.CheckWritable(c.Mode); err != nil && c.Mode != Drop { // a drop ends the table's rules too
		return nil, err
	}
	now := time.Now().UnixMilli()
	txn.LastUpdated = &now
	actions := []action{{Info: c.info(now)}, {Txn: &txn}}
	header, err := s.evolve(c, now)
	if err != nil {
		return nil, s.wrap(err)
	}
	actions = append(actions, header...)
	if c.Mode == Replace || c.Mode == Recreate || c.Mode == Drop {
		c.Remove = s.Files()
	}
	for _, f := range c.Remove {
		if _, live := s.files[unescapePath(f.Path)]; !live {
			return nil, s.wrap(fmt.Errorf("%w: file %s was removed", ErrConflict, f.Path))
		}
		actions = append(actions, action{Remove: &tombstone{f.Path, now, c.Mode != Compact, true, orEmpty(f.Partition), f.Size}})
	}
	for _, f := range c.Add {
		f.Partition, f.DataChange = orEmpty(f.Partition), c.Mode != Compact
		actions = append(actions, action{Add: &f})
	}
	return actions, nil
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// evolve returns the protocol and metadata actions that a change needs.
func (s *Snapshot) evolve(c Change, now int64) (actions []action, err error) {
	metadata, p, fields := s.Metadata, s.protocol, c.Fields
	if !s.Exists() {
		metadata, p = Metadata{ID: uuid.New().String(), Created: now}, protocol{Reader: 1, Writer: 2}
		metadata.Format.Provider = "parquet"
	}
	metadata.Configuration = maps.Clone(orEmpty(metadata.Configuration))
	delete(metadata.Configuration, droppedKey)
	if c.Mode == Drop {
		// A table needs a column. It keeps its partitioning for other writers, which cannot change that.
		fields, c.Partition = Fields{FieldOf(schema.Column{Name: schema.ID, Type: schema.Text})}, s.Metadata.Partition
		for _, f := range s.Fields {
			if slices.Contains(c.Partition, f.Name) {
				fields = append(fields, Field{Name: f.Name, Type: f.Type, Nullable: true, Metadata: map[string]json.RawMessage{}})
			}
		}
		metadata.Configuration = map[string]string{droppedKey: strconv.FormatInt(s.Version+1, 10)}
		p = protocol{Reader: 1, Writer: 2}
	} else if s.Exists() && c.Mode != Recreate {
		if !slices.Equal(c.Partition, metadata.Partition) {
			return nil, fmt.Errorf("%w: it is now partitioned by %q", ErrConflict, metadata.Partition)
		}
		if fields, err = widen(s.Fields, c.Fields); err != nil {
			return nil, err
		}
	}
	metadata.Schema, metadata.Partition = fields.encode(), append([]string{}, c.Partition...)
	metadata.Format.Options = orEmpty(metadata.Format.Options)
	if slices.ContainsFunc(fields, func(f Field) bool { return f.TypeName() == "timestamp_ntz" }) {
		p = p.withNaiveTimestamps()
	}
	if p.Writer != s.protocol.Writer || len(p.ReaderFeatures) != len(s.protocol.ReaderFeatures) {
		actions = append(actions, action{Protocol: &p})
	}
	sameColumns := metadata.Schema == s.Fields.encode() && slices.Equal(metadata.Partition, s.Metadata.Partition)
	if !sameColumns || !maps.Equal(metadata.Configuration, s.Metadata.Configuration) {
		actions = append(actions, action{Metadata: &metadata})
	}
	return actions, nil
}

func widen(stored, wanted Fields) (Fields, error) {
	fields, index, has := slices.Clone(stored), stored.Index(), wanted.Index()
	for _, f := range stored {
		if _, ok := has[strings.ToLower(f.Name)]; !ok && !f.Nullable {
			return nil, fmt.Errorf("%w: it now requires column %s", ErrConflict, f.Name)
		}
	}
	for _, f := range wanted {
		i, ok := index[strings.ToLower(f.Name)]
		switch {
		case !ok:
			f.Nullable = true // the stored rows have no value for it
			fields = append(fields, f)
		case fields[i].DuckType() != f.DuckType():
			return nil, fmt.Errorf("%w: column %s is now %s", ErrConflict, f.Name, fields[i].TypeName())
		case f.Nullable:
			fields[i].Nullable = true
		}
	}
	return fields, nil
}

func (c Change) info(now int64) map[string]any {
	operation, parameters := "WRITE", map[string]string{"partitionBy": string(schema.SortedJSON(append([]string{}, c.Partition...)))}
	switch c.Mode {
	case Append:
		parameters["mode"] = "Append"
	case Replace, Recreate:
		parameters["mode"] = "Overwrite"
	case Drop:
		operation = "DELETE"
	case Merge:
		operation = "MERGE"
	case Compact:
		operation = "OPTIMIZE"
	}
	return map[string]any{
		"timestamp": now, "operation": operation, "operationParameters": parameters,
		"isBlindAppend": c.Mode == Append, "engineInfo": "silt", "txnId": rand.Text(),
	}
}
