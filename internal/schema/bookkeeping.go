package schema

// The tables in which a dataset describes itself.
const (
	LoadsTable   = "_dlt_loads"
	VersionTable = "_dlt_version"
	StateTable   = "_dlt_pipeline_state"
)

// IsBookkeeping reports whether name is one of the three tables above.
func IsBookkeeping(name string) bool {
	return name == LoadsTable || name == VersionTable || name == StateTable
}

// Bookkeeping returns the definitions of those tables, as dlt makes them.
func Bookkeeping() Tables {
	required := func(name string, t Type) Column { return Column{Name: name, Type: t, NotNull: true} }
	optional := func(name string) Column { return Column{Name: name, Type: Text} }
	loadID, _ := Own(LoadID)
	id, _ := Own(ID)

	loads := NewTable(LoadsTable, "", required("load_id", Text), optional("schema_name"), required("status", Bigint),
		required("inserted_at", Timestamp), optional("schema_version_hash"))
	version := NewTable(VersionTable, "", required("version", Bigint), required("engine_version", Bigint),
		required("inserted_at", Timestamp), required("schema_name", Text), required("version_hash", Text), required("schema", Text))
	state := NewTable(StateTable, "", required("version", Bigint), required("engine_version", Bigint),
		required("pipeline_name", Text), required("state", Text), required("created_at", Timestamp), optional("version_hash"), loadID, id)

	loads.Props = map[string]any{"write_disposition": "skip", "resource": LoadsTable}
	version.Props = map[string]any{"write_disposition": "skip", "resource": VersionTable}
	state.Props = map[string]any{"write_disposition": "append", "resource": StateTable, "file_format": "preferred"}
	state.MarkSeen()
	return Tables{LoadsTable: loads, VersionTable: version, StateTable: state}
}

// MarkSeen records that the table exists in the dataset.
func (t *Table) MarkSeen() { t.Props["x-normalizer"] = map[string]any{"seen-data": true} }

// Seen reports whether the table exists in the dataset. dlt also lists tables
// that only have hints.
func (t *Table) Seen() bool {
	normalizer, _ := t.Props["x-normalizer"].(map[string]any)
	return normalizer["seen-data"] == true
}
