package manifest

// SQLSource reads tables or queries from a database.
type SQLSource struct {
	Credentials  Credentials `yaml:"credentials" required:"true" doc:"A SQLAlchemy-style URL, or fields."`
	Schema       string      `yaml:"schema" doc:"The schema to read. Default: the connection's."`
	TableNames   []string    `yaml:"table_names" doc:"The tables to read. Default: those under resources, else all."`
	IncludeViews bool        `yaml:"include_views" doc:"When all tables are read, read views too."`
	Resources    []*SQLTable `yaml:"resources" doc:"Tables and queries, with their hints."`
	// SQLRead makes the source a single table or query, as dlt's sql_table does.
	// Without table and query, its columns and hints apply to every table.
	SQLRead `yaml:",inline"`

	ReflectionLevel string `yaml:"reflection_level" enum:"minimal|full|full_with_precision" doc:"full_with_precision also keeps the width of integers and text. Default: full."`

	_ struct{} `ignored:"chunk_size|backend|backend_kwargs|defer_table_reflect|resolve_foreign_keys|engine_kwargs"`
}

// SQLTable is one resource of a database.
type SQLTable struct {
	Pos     Pos    `yaml:"-"`
	Name    string `yaml:"name" short:"true" key:"true" required:"true" doc:"The resource's name; by default also the table to read and to write."`
	SQLRead `yaml:",inline"`
}

// SQLRead says which rows and columns to read, and how to load them.
type SQLRead struct {
	Table           string   `yaml:"table" doc:"The table or view to read."`
	Query           string   `yaml:"query" doc:"A SELECT to read in place of a table."`
	IncludedColumns []string `yaml:"included_columns" doc:"Read only these columns."`
	ExcludedColumns []string `yaml:"excluded_columns" doc:"Leave these columns out."`
	Hints           `yaml:",inline"`
}
