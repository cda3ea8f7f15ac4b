package load

import "time"

// Disposition says what a load does to a family's stored rows.
type Disposition string

// The dispositions. The merges are applied by package merge.
const (
	Append       Disposition = "append"
	Replace      Disposition = "replace"       // empty the tables and keep their columns
	Drop         Disposition = "drop"          // drop the tables; the package has no rows for them
	DeleteInsert Disposition = "delete-insert" // has a PrimaryKey or a MergeKey
	Upsert       Disposition = "upsert"
	SCD2         Disposition = "scd2"
	// Delete removes the rows whose PrimaryKey is in the root's files, with their children.
	// If the write is Marked, only the rows with a Mark are such keys, and the others are added.
	// The tables keep their definitions.
	Delete Disposition = "delete"
)

// Merges reports whether stored rows must be compared with incoming ones.
func (d Disposition) Merges() bool {
	return d == DeleteInsert || d == Upsert || d == SCD2 || d == Delete
}

// Write is a disposition with its options. Names are those of stored columns of the root.
type Write struct {
	Disposition Disposition
	PrimaryKey  []string `json:",omitempty"`
	MergeKey    []string `json:",omitempty"`
	HardDelete  string   `json:",omitempty"`
	DedupSort   string   `json:",omitempty"`
	DedupDesc   bool     `json:",omitempty"`
	// Fold combines, for each named column, the incoming rows of a primary key
	// with its stored row: "sum", "min" or "max".
	Fold    map[string]string `json:",omitempty"`
	History *History          `json:",omitempty"`
	// Marked says that some of the files have the column Mark.
	Marked bool `json:",omitempty"`
}

// Mark is a bigint column that is never stored. Where root rows of a merge may
// share an id, it tells them apart, and their children carry it too.
const Mark = "_silt_mark"

// History holds the options of scd2. The merge fills the two validity columns.
type History struct {
	ValidFrom, ValidTo string
	RowVersion         string     // _dlt_id, unless the user named a column
	Boundary           time.Time  // when this load's changes took place
	Active             *time.Time // ValidTo of a current version; nil is NULL
}
