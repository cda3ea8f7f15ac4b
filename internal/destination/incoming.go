package destination

import (
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
)

// Incoming is a DuckDB relation of a table's local files, as merge.Target wants it.
func Incoming(t *load.Table) string {
	none := duck.Project(t.Def.Columns, func(string) bool { return false })
	rows := "SELECT *, (file_index::BIGINT << 40) + file_row_number AS " + merge.Order + " FROM " + duck.Parquet(load.Paths(t.Files))
	if t.Def.Has("file_index") || t.Def.Has("file_row_number") { // the table's own columns hide DuckDB's
		rows = "SELECT *, row_number() OVER () AS " + merge.Order + " FROM " + duck.Parquet(load.Paths(t.Files))
	}
	return "(SELECT " + duck.Project(t.Def.Columns, func(string) bool { return true }) + ", " + merge.Order +
		" FROM (" + rows + " UNION ALL BY NAME (SELECT " + none + " LIMIT 0)))"
}
