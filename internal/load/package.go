// Package load defines the load package, the only thing ever written to a dataset.
package load

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"time"

	"silt/internal/schema"
)

// Package is one load: rows, their definitions and the state that follows them.
type Package struct {
	ID       string
	Pipeline string // whose state this is
	Schema   string // the name of the stored schema that lists its tables
	// Families are the root tables that the load touches.
	Families []*Family
	// State is the pipeline's new state, or nil if it has not changed.
	State *State
	// Base is the LoadID of the state that the run began from, or "" if there
	// was none. The commit holds only if that is still the newest.
	Base string
	// Start is where the dataset stood when the run began. Packages that format 1 left pending have none.
	Start Start `json:",omitzero"`
	// Receipt says what the load read, for a run that follows it after a failure.
	Receipt Receipt
}

// Start lets a commit find out what has happened since a run began.
type Start struct {
	Dataset string // the dataset's random id, or "" before its first commit
	Commit  int64  // the number of its newest commit
	Nonce   string // random; it tells this package from another with the same load id
}

// Receipt lists, for each resource of a load, the inputs that it read whole.
// It is small: a resource's inputs are summed up in a few hashes.
type Receipt map[string][]string

// Bytes is the size of the package's files.
func (p *Package) Bytes() (size int64) {
	for _, family := range p.Families {
		for _, t := range family.Tables {
			for _, f := range t.Files {
				size += f.Bytes
			}
		}
	}
	return size
}

// Family is a root table and its child tables, written under one rule.
type Family struct {
	Write Write
	// Fresh forgets the stored rows and columns before Write applies. A merge
	// then only settles the incoming rows among themselves.
	Fresh bool `json:",omitempty"`
	// Tracked keeps the rows that leave, for readers of the tables' changes.
	Tracked bool     `json:"-"`
	Tables  []*Table // the root first, and parents before their children
}

// Root is the family's root table.
func (f *Family) Root() *Table { return f.Tables[0] }

// Table is what a load holds for one table.
type Table struct {
	Def *schema.Table
	// Files hold the rows, in order. Each has some of Def's columns, with
	// Def's types; the others are NULL.
	Files []File
	// Stored is the table before this load, or nil if the load creates it.
	// It is set by destination.Prepare.
	Stored *schema.Table `json:"-"`
}

// Name is the table's name, also when it is being dropped.
func (t *Table) Name() string {
	if t.Def == nil {
		return t.Stored.Name
	}
	return t.Def.Name
}

// Rows counts the table's incoming rows.
func (t *Table) Rows() (rows int64) {
	for _, f := range t.Files {
		rows += f.Rows
	}
	return rows
}

// File is a Parquet file. A commit leaves it in place and unchanged.
type File struct {
	// Path is absolute, or an s3:// URL if the file was staged on the storage
	// of a Delta or file destination. Its last element comes from FileName.
	Path  string
	Rows  int64
	Bytes int64
	// RowBytes is the mean size of a decoded row in the row group where that is greatest, or 0 if not known.
	RowBytes int64 `json:",omitempty"`
	// Checksum is a CRC-32, for a package that may be kept for a later run.
	Checksum uint32 `json:",omitempty"`
}

// Paths lists where files are.
func Paths(files []File) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return paths
}

// FileName returns a new name for a data file of a load, as dlt forms them.
func FileName(loadID, extension string) string {
	var id [5]byte
	_, _ = rand.Read(id[:])
	return loadID + "." + hex.EncodeToString(id[:]) + "." + extension
}

// NewID returns the id of a load that begins now. It is greater than last,
// whatever this machine's clock says. A commit refuses an id that is taken.
func NewID(last string) string {
	micros := time.Now().UnixMicro()
	if t, ok := TimeOf(last); ok && t.UnixMicro() >= micros {
		// A random step keeps apart the runs that start from the same id.
		const longestStep = 10_000
		micros = t.UnixMicro() + 1 + mathrand.Int64N(longestStep)
	}
	return fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
}

// TimeOf returns the instant that a load id names, to the microsecond.
func TimeOf(id string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(id, ".")
	micros, err := strconv.ParseInt(whole+(fraction + "000000")[:6], 10, 64)
	return time.UnixMicro(micros).UTC(), err == nil && whole != ""
}
