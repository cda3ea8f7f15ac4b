package manifest

import (
	"cmp"
	"time"
)

// Destination is a place that holds datasets. Local paths are absolute once loaded.
type Destination struct {
	Pos              Pos         `yaml:"-"`
	Name             string      `yaml:"-" key:"true"`
	Type             string      `yaml:"type" short:"true" required:"true" enum:"delta|filesystem|duckdb|postgres" doc:"The kind of destination."`
	BucketURL        string      `yaml:"bucket_url" doc:"For delta and filesystem: a folder or an s3:// URL."`
	Credentials      Credentials `yaml:"credentials" doc:"A DuckDB file, a Postgres URL, or fields."`
	LoaderFileFormat string      `yaml:"loader_file_format" enum:"parquet|csv|jsonl" doc:"For filesystem: the format of its files. Default: jsonl, as in dlt."`
	Layout           string      `yaml:"layout" doc:"For filesystem: the path of a file in its dataset. Default: {table_name}/{load_id}.{file_id}.{ext}."`
	Staging          Staging     `yaml:"staging" doc:"For duckdb and postgres under Temporal: where workers leave their files."`

	Kwargs                  any `yaml:"kwargs" doc:"dlt's options for s3fs. Only those for server-side encryption have an effect."`
	DeltalakeStorageOptions any `yaml:"deltalake_storage_options" doc:"dlt's options for delta-rs. Only those for server-side encryption have an effect."`

	_ struct{} `ignored:"destination_type|destination_name|environment|replace_strategy|staging_dataset_name_layout|create_indexes|enable_dataset_name_normalization|always_refresh_views|max_state_files|client_kwargs|deltalake_configuration"`
}

// Credentials open a database or a bucket, with dlt's field names.
type Credentials struct {
	URL Secret `yaml:"connection_string" short:"true" doc:"A connection URL, or the path of a database file."`

	Drivername string            `yaml:"drivername" doc:"The kind of database, as in a SQLAlchemy URL."`
	Host       string            `yaml:"host" doc:"The database server."`
	Port       int               `yaml:"port" doc:"Its port."`
	Database   string            `yaml:"database" doc:"The database, or its file."`
	Username   string            `yaml:"username" doc:"The user to log in as."`
	Password   Secret            `yaml:"password" doc:"That user's password."`
	Query      map[string]string `yaml:"query" doc:"Further connection parameters."`

	ConnectTimeout int `yaml:"connect_timeout" doc:"Seconds to wait for a database connection. Default: 15."`
	StallTimeout   int `yaml:"stall_timeout" doc:"Seconds to wait on a silent connection to S3, or to a database that is not working for it. Default: 60."`

	AWSAccessKeyID     Secret `yaml:"aws_access_key_id" doc:"Default: the AWS SDK's credential chain."`
	AWSSecretAccessKey Secret `yaml:"aws_secret_access_key" doc:"The secret of that key."`
	AWSSessionToken    Secret `yaml:"aws_session_token" doc:"The token of a temporary key."`
	ProfileName        string `yaml:"profile_name" doc:"A profile in the AWS configuration files."`
	RegionName         string `yaml:"region_name" doc:"The bucket's region."`
	EndpointURL        string `yaml:"endpoint_url" doc:"The address of an S3-compatible store."`
	S3URLStyle         string `yaml:"s3_url_style" enum:"auto|path|virtual" doc:"How buckets are addressed. Default: path with endpoint_url."`

	// Encryption comes from the destination's storage options.
	Encryption Encryption `yaml:"-"`
}

// StallLimit is stall_timeout, or its default.
func (cr Credentials) StallLimit() time.Duration {
	return time.Duration(cmp.Or(cr.StallTimeout, 60)) * time.Second
}

// Check refuses time limits that would end every connection.
func (cr *Credentials) Check(c *Checker) {
	if cr.ConnectTimeout < 0 {
		c.Errorf("connect_timeout", "cannot be negative")
	}
	if cr.StallTimeout < 0 {
		c.Errorf("stall_timeout", "cannot be negative")
	}
}
