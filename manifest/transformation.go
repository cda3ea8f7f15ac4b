package manifest

// Cache is a local DuckDB workspace between input and output datasets.
type Cache struct {
	Pos     Pos            `yaml:"-"`
	Name    string         `yaml:"-" key:"true"`
	Inputs  []*CacheInput  `yaml:"inputs" doc:"The datasets to read."`
	Outputs []*CacheOutput `yaml:"outputs" doc:"The datasets to write."`

	_ struct{} `ignored:"type|location|pipeline_name|dataset_name"`
}

// CacheInput is a dataset that a cache reads.
type CacheInput struct {
	Pos         Pos           `yaml:"-"`
	Dataset     string        `yaml:"dataset" short:"true" required:"true" doc:"The dataset."`
	Destination string        `yaml:"destination" doc:"Where it is stored. Default: the dataset's first destination."`
	Tables      []*InputTable `yaml:"tables" doc:"Name in the dataset: name in the cache. Child tables come along. Default: every table."`
}

// InputTable is a table of an input, or a subset of it.
type InputTable struct {
	Pos       Pos      `yaml:"-"`
	Name      string   `yaml:"-" key:"true"`
	TableName string   `yaml:"table_name" alias:"name" short:"true" doc:"Its name in the cache. Default: the same."`
	Columns   []string `yaml:"columns" doc:"The columns to take. Default: all."`
	Where     string   `yaml:"where" doc:"A SQL condition on the rows to take."`
}

// CacheOutput is a dataset that a cache writes.
type CacheOutput struct {
	Pos         Pos            `yaml:"-"`
	Dataset     string         `yaml:"dataset" required:"true" doc:"The dataset."`
	Destination string         `yaml:"destination" doc:"Where it is stored. Default: the dataset's first destination."`
	Tables      []*OutputTable `yaml:"tables" required:"true" doc:"Name of the step: name in the dataset, or a mapping."`
}

// OutputTable says how the result of a step is written. Its Name is the step's.
type OutputTable struct {
	Pos              Pos         `yaml:"-"`
	Name             string      `yaml:"-" key:"true"`
	TableName        string      `yaml:"table_name" alias:"name" short:"true" doc:"Its name in the dataset. Default: the step's."`
	WriteDisposition Disposition `yaml:"write_disposition" doc:"Default: append if the step depends on new.*, else replace."`
	PrimaryKey       []string    `yaml:"primary_key" doc:"Columns that identify a row."`
	MergeKey         []string    `yaml:"merge_key" doc:"Under merge: columns whose values name a batch to replace."`
	Fold             []*Fold     `yaml:"fold" doc:"Under merge: column: sum, min or max, to combine a partial aggregate with the stored row."`
	Columns          []*Column   `yaml:"columns" doc:"Types and roles of columns."`
	Checks           []*Check    `yaml:"checks" doc:"What must hold before the table is written."`
}

// Fold combines a column of a partial aggregate with the stored row of its key.
type Fold struct {
	Column   string `yaml:"-" key:"true"`
	Function string `yaml:"function" short:"true" required:"true" enum:"sum|min|max" doc:"How the values combine."`
}

// Check is one or more rules for an output table, with one severity.
type Check struct {
	Pos            Pos               `yaml:"-"`
	Name           string            `yaml:"name" doc:"What to call it in reports."`
	NotNull        []string          `yaml:"not_null" doc:"Columns that must have a value."`
	Unique         []string          `yaml:"unique" doc:"Columns that together identify a row, stored rows included."`
	AcceptedValues []*AcceptedValues `yaml:"accepted_values" doc:"Column: the values it may have, besides NULL."`
	Condition      string            `yaml:"condition" doc:"A SQL condition that no row may make false."`
	SQL            string            `yaml:"sql" doc:"A query that must give no rows. It sees the table as the flush would leave it."`
	Severity       string            `yaml:"severity" enum:"error|warn" default:"error" doc:"Stop the flush, or only report."`
}

// AcceptedValues lists the values that a column may have.
type AcceptedValues struct {
	Column string `yaml:"-" key:"true"`
	Values []any  `yaml:"values" short:"true" required:"true" doc:"The values."`
}

// Transformation is the folder of steps transformations/<name>/, run in a cache.
type Transformation struct {
	Pos      Pos    `yaml:"-"`
	Name     string `yaml:"-" key:"true"`
	Engine   string `yaml:"engine" enum:"arrow|dbt|spark" default:"arrow" doc:"What runs the steps."`
	Cache    string `yaml:"cache" required:"true" doc:"The cache to run in."`
	OnChange string `yaml:"on_change" enum:"rebuild|keep" default:"rebuild" doc:"After a change to a step or an output: rebuild the outputs, or apply it to new loads only."`
	Location string `yaml:"location" path:"true" doc:"The folder of steps, or the dbt project. Default: transformations/<name>."`
	Python   string `yaml:"python" doc:"The interpreter of Python steps. Default: the project's .venv, else python3."`
	DBT      string `yaml:"dbt" doc:"For dbt: the program. Default: dbt in the project's .venv, else on the PATH."`
	Remote   Secret `yaml:"remote" doc:"For spark: the Spark Connect server, as sc://HOST:PORT."`
	Staging  string `yaml:"staging" path:"true" doc:"For spark: a folder or s3:// URL that Spark and silt both reach. Default: beside the output's files."`

	_ struct{} `ignored:"package_name"`
}
