package manifest

// Cache is a local DuckDB workspace between input and output datasets.
type Cache struct {
	Pos     Pos            `yaml:"-"`
	Name    string         `yaml:"-" key:"true"`
	Inputs  []*CacheInput  `yaml:"inputs" doc:"The datasets to read."`
	Outputs []*CacheOutput `yaml:"outputs" doc:"The datasets to write."`
}

// CacheInput is a dataset that a cache reads.
type CacheInput struct {
	Dataset string `yaml:"dataset" required:"true" doc:"The dataset."`
}

// CacheOutput is a dataset that a cache writes.
type CacheOutput struct {
	Dataset string `yaml:"dataset" required:"true" doc:"The dataset."`
}

// Transformation is the folder of steps transformations/<name>/, run in a cache.
type Transformation struct {
	Pos    Pos    `yaml:"-"`
	Name   string `yaml:"-" key:"true"`
	Engine string `yaml:"engine" enum:"arrow|dbt" default:"arrow" doc:"What runs the steps."`
	Cache  string `yaml:"cache" required:"true" doc:"The cache to run in."`
}
