package delta

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/store"
)

// Table is the place of a Delta table.
type Table struct {
	Store store.Store
	Dir   string // "" or ending with a slash
}

func (t Table) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", t.Store.URL(t.Dir), err)
}

// Key is where a file of the table lies in its store.
func (t Table) Key(f File) (string, error) {
	path := unescapePath(f.Path)
	if !strings.Contains(f.Path, ":") && !strings.HasPrefix(path, "/") && !strings.Contains(path, "../") {
		return t.Dir + path, nil
	}
	scheme, rest, _ := strings.Cut(path, ":")
	switch {
	case strings.HasPrefix(f.Path, "file:/"):
		path = "/" + strings.TrimLeft(rest, "/")
	case store.IsRemote(f.Path):
		path = "s3:" + rest
	case !strings.HasPrefix(path, "/") && !strings.HasPrefix(f.Path, scheme+":/"):
		path = t.Store.URL(t.Dir) + "/" + path
	}
	relative, inside := strings.CutPrefix(path, t.Store.URL(t.Dir)+"/")
	if !inside || slices.Contains(strings.Split(relative, "/"), "..") {
		return "", t.wrap(fmt.Errorf("file %s lies outside its folder, as in a shallow clone", f.Path))
	}
	return t.Dir + relative, nil
}

// Snapshot is a version of a table.
type Snapshot struct {
	Table
	Version  int64 // -1 if the table does not exist
	Metadata Metadata
	Fields   Fields

	detail     Detail
	protocol   protocol
	txns       map[string]Txn
	domains    map[string]domain
	files      map[string]placedFile
	tombstones map[string]tombstone
	added      int
}

type placedFile struct {
	*File
	place int
}

// Detail says how much of a log to read.
type Detail bool

// The cost of a Header does not grow with the number of files. It is enough to append.
const (
	Header    Detail = false
	WithFiles Detail = true
)

func (t Table) empty(detail Detail) *Snapshot {
	return &Snapshot{
		Table: t, Version: -1, detail: detail,
		txns: map[string]Txn{}, domains: map[string]domain{}, files: map[string]placedFile{}, tombstones: map[string]tombstone{},
	}
}

// Exists reports whether the table has a log.
func (s *Snapshot) Exists() bool { return s.Version >= 0 }

// Files lists the data files in the order in which they were added.
func (s *Snapshot) Files() []File {
	files := make([]File, 0, len(s.files))
	for _, f := range slices.SortedFunc(maps.Values(s.files), func(a, b placedFile) int { return cmp.Compare(a.place, b.place) }) {
		files = append(files, *f.File)
	}
	return files
}

// TxnVersion is the last version that an application wrote, or -1.
func (s *Snapshot) TxnVersion(app string) int64 {
	if txn, ok := s.txns[app]; ok {
		return txn.Version
	}
	return -1
}

func (s *Snapshot) apply(a action) {
	switch {
	case a.Protocol != nil:
		s.protocol = *a.Protocol
	case a.Metadata != nil:
		s.Metadata = *a.Metadata
	case a.Txn != nil:
		s.txns[a.Txn.App] = *a.Txn
	case s.detail == Header:
	case a.Domain != nil:
		s.domains[a.Domain.Name] = *a.Domain
	case a.Add != nil:
		path := unescapePath(a.Add.Path)
		s.added++
		s.files[path] = placedFile{a.Add, s.added}
		delete(s.tombstones, path)
	case a.Remove != nil:
		path := unescapePath(a.Remove.Path)
		s.tombstones[path] = *a.Remove
		delete(s.files, path)
	}
}
