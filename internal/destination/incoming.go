package destination

import (
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
)

// ReadFiles is a DuckDB relation of local Parquet files, with the columns that any of them has.
func ReadFiles(files []load.File) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return "read_parquet(" + duck.Paths(paths) + ", union_by_name = true, hive_partitioning = false)"
}

// Incoming is a DuckDB relation of a table's local files, as merge.Target wants it.
func Incoming(t *load.Table) string {
	none := duck.Project(t.Def.Columns, func(string) bool { return false })
	rows := "SELECT *, (file_index::BIGINT << 40) + file_row_number AS " + merge.Order + " FROM " + ReadFiles(t.Files)
	if t.Def.Has("file_index") || t.Def.Has("file_row_number") { // the table's own columns hide DuckDB's
		rows = "SELECT *, row_number() OVER () AS " + merge.Order + " FROM " + ReadFiles(t.Files)
	}
	return "(SELECT " + duck.Project(t.Def.Columns, func(string) bool { return true }) + ", " + merge.Order +
		" FROM (" + rows + " UNION ALL BY NAME (SELECT " + none + " LIMIT 0)))"
}
