package manifest

// Source is an entry under `sources`. Exactly one of its inline kinds is set.
type Source struct {
	Pos      Pos      `yaml:"-"`
	Name     string   `yaml:"-" key:"true"`
	Type     string   `yaml:"type" required:"true" doc:"filesystem, rest_api, sql_database, program, or module.function in sources/."`
	WithArgs WithArgs `yaml:"with_args" doc:"Hints for every resource of the source, as in dlt+."`

	Files   *FileSource    `yaml:",inline" when:"filesystem|filesystem.readers"`
	REST    *RESTSource    `yaml:",inline" when:"rest_api|rest_api.rest_api"`
	SQL     *SQLSource     `yaml:",inline" when:"sql_database|sql_database.sql_database|sql_database.sql_table|sql_table"`
	Program *ProgramSource `yaml:",inline" when:"program"`
	Custom  *CustomSource  `yaml:",inline" when:"*"`
}

// WithArgs holds the hints that a resource gets unless it states its own.
type WithArgs struct {
	Hints `yaml:",inline"`
	Name  string `yaml:"name" doc:"The name of the source's schema and state. Default: its key."`
}
