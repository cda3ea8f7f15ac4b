package manifest

import "strings"

// Hints say how the rows of a resource become tables. Names are in the source's spelling.
type Hints struct {
	TableName        string           `yaml:"table_name" doc:"The table to write. Default: the resource's name."`
	WriteDisposition Disposition      `yaml:"write_disposition" doc:"append (default), replace, merge or skip."`
	PrimaryKey       []string         `yaml:"primary_key" doc:"Columns that identify a row."`
	MergeKey         []string         `yaml:"merge_key" doc:"Under merge: columns whose values name a batch to replace."`
	Columns          []*Column        `yaml:"columns" doc:"Types and roles of columns."`
	NestedHints      []*NestedHints   `yaml:"nested_hints" doc:"Column hints for child tables, by the path of their list."`
	SchemaContract   Contract         `yaml:"schema_contract" doc:"What to do about new tables, columns and types."`
	MaxTableNesting  *int             `yaml:"max_table_nesting" doc:"Levels to unpack; deeper values stay JSON."`
	Incremental      *Incremental     `yaml:"incremental" doc:"Load only rows past a cursor."`
	ProcessingSteps  []ProcessingStep `yaml:"processing_steps" doc:"Filters and changes applied to each row."`
	OnBadRow         string           `yaml:"on_bad_row" enum:"fail|quarantine" doc:"Fail the run (default), or put the row in _dlt_rejected."`
	References       any              `yaml:"references" doc:"Stored in the schema, as in dlt."`
	Description      string           `yaml:"description" doc:"Stored in the schema."`
	TableFormat      string           `yaml:"table_format" doc:"Accepted from dlt; the destination's type decides. iceberg is refused."`
	FileFormat       string           `yaml:"file_format" doc:"Accepted from dlt; the destination's loader_file_format decides."`

	// KeyIsList says that primary_key was written as a list. dlt's cursors hash `id` and `[id]` differently.
	KeyIsList bool `yaml:"-"`
}

// Check refuses a table format that silt cannot write, and notes how the key that a cursor uses was written.
func (h *Hints) Check(c *Checker) {
	if strings.EqualFold(h.TableFormat, "iceberg") {
		c.Errorf("table_format", "silt does not write Iceberg tables; remove this key to load in the destination's own format")
	}
	for _, key := range []string{"primary_key", "incremental.primary_key"} {
		if n, exact := c.find(key); exact {
			h.KeyIsList = !n.IsScalar()
		}
	}
}

// Disposition is a write disposition with the options of its merge strategy.
type Disposition struct {
	Disposition           string   `yaml:"disposition" short:"true" enum:"append|replace|merge|skip" doc:"What happens to the stored rows."`
	Strategy              string   `yaml:"strategy" enum:"delete-insert|upsert|scd2" doc:"How to merge. Default: delete-insert."`
	ValidityColumnNames   []string `yaml:"validity_column_names" doc:"scd2: the two columns that bound a version."`
	ActiveRecordTimestamp string   `yaml:"active_record_timestamp" doc:"scd2: the end of a current version. Default: NULL."`
	BoundaryTimestamp     string   `yaml:"boundary_timestamp" doc:"scd2: when this load's changes took place. Default: the load's time."`
	RowVersionColumnName  string   `yaml:"row_version_column_name" doc:"scd2: a column to compare in place of the row's hash."`
}

// Column holds the hints for one column.
type Column struct {
	Name        string `yaml:"name" key:"true" doc:"The column."`
	DataType    string `yaml:"data_type" short:"true" enum:"text|bigint|double|bool|timestamp|date|time|decimal|binary|json" doc:"Its type. Default: that of its first value."`
	Precision   int    `yaml:"precision" doc:"Digits of a decimal, bits of a bigint, or characters of text."`
	Scale       *int   `yaml:"scale" doc:"Digits after a decimal's point."`
	Timezone    *bool  `yaml:"timezone" doc:"false keeps a timestamp without a zone."`
	Nullable    *bool  `yaml:"nullable" doc:"false refuses rows without a value."`
	PrimaryKey  bool   `yaml:"primary_key" doc:"Part of the primary key."`
	MergeKey    bool   `yaml:"merge_key" doc:"Part of the merge key."`
	DedupSort   string `yaml:"dedup_sort" enum:"asc|desc" doc:"Among rows with one key, the first in this order wins."`
	HardDelete  bool   `yaml:"hard_delete" doc:"true, or any value in a column of another type, deletes the row."`
	Partition   bool   `yaml:"partition" doc:"Partition a new Delta table by this column."`
	Unique      bool   `yaml:"unique" doc:"Stored in the schema, as in dlt."`
	Sort        bool   `yaml:"sort" doc:"Stored in the schema, as in dlt."`
	Cluster     bool   `yaml:"cluster" doc:"Stored in the schema, as in dlt."`
	Description string `yaml:"description" doc:"Stored in the schema."`
}

// NestedHints are the hints for the child table of one list.
type NestedHints struct {
	Path    string    `yaml:"-" key:"true"`
	Columns []*Column `yaml:"columns" doc:"Types of the child table's columns."`
}

// Contract says what to do when rows do not fit the stored schema.
type Contract struct {
	All      string `yaml:"all" short:"true" enum:"evolve|freeze|discard_row|discard_value" doc:"The mode for whatever the other keys leave out."`
	Tables   string `yaml:"tables" enum:"evolve|freeze|discard_row|discard_value" doc:"For a new table."`
	Columns  string `yaml:"columns" enum:"evolve|freeze|discard_row|discard_value" doc:"For a new column."`
	DataType string `yaml:"data_type" enum:"evolve|freeze|discard_row|discard_value" doc:"For a value that needs a variant column."`
}

// Incremental describes a cursor.
type Incremental struct {
	CursorPath              string   `yaml:"cursor_path" short:"true" required:"true" doc:"The path of the cursor in a row."`
	InitialValue            any      `yaml:"initial_value" doc:"Where the first run starts."`
	EndValue                any      `yaml:"end_value" doc:"Where to stop. With it, no state is kept."`
	Lag                     float64  `yaml:"lag" doc:"How far to reach back: seconds for timestamps, days for dates, else units."`
	LastValueFunc           string   `yaml:"last_value_func" enum:"max|min" doc:"The cursor's direction. Default: max."`
	PrimaryKey              []string `yaml:"primary_key" doc:"What identifies a row at the boundary. Default: the resource's key, else the whole row."`
	RangeStart              string   `yaml:"range_start" enum:"closed|open" doc:"Whether rows at the start value load. Default: closed."`
	RangeEnd                string   `yaml:"range_end" enum:"closed|open" doc:"Whether rows at end_value load. Default: open."`
	RowOrder                string   `yaml:"row_order" enum:"asc|desc" doc:"The order of the source's rows, so that reading can stop early."`
	OnCursorValueMissing    string   `yaml:"on_cursor_value_missing" enum:"raise|include|exclude" doc:"For a row with no cursor. Default: raise."`
	Convert                 string   `yaml:"convert" doc:"An expression over value, giving what is sent to the source."`
	AllowExternalSchedulers bool     `yaml:"allow_external_schedulers" doc:"Accepted from dlt; no effect."`
}

// ProcessingStep is a filter, a map or a yield_map, in expr.
type ProcessingStep struct {
	Pos      Pos     `yaml:"-"`
	Filter   string  `yaml:"filter" doc:"Keep the rows for which this is true."`
	Map      *RowMap `yaml:"map" doc:"Change each row."`
	YieldMap string  `yaml:"yield_map" doc:"Replace each row with the items of this list."`
}

// RowMap changes a row: first set, then rename, hash and drop.
type RowMap struct {
	Set    []*Assignment `yaml:"set" doc:"column: expression."`
	Rename []*Assignment `yaml:"rename" doc:"old name: new name."`
	Hash   []string      `yaml:"hash" doc:"Columns to replace with their SHA-256."`
	Drop   []string      `yaml:"drop" doc:"Columns to remove."`
}

// Assignment is one entry of a mapping whose order matters.
type Assignment struct {
	Pos   Pos    `yaml:"-"`
	Name  string `yaml:"-" key:"true"`
	Value string `yaml:"value" short:"true" doc:"The value."`
}
