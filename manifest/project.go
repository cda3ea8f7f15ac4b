// Package manifest is the typed form of dlt_project.yml.
//
// A field is described once, by its tags; decoding, validation, the reference
// page and the JSON Schema all read them:
//
//	yaml:"name"      the key; ",inline" embeds a struct's keys
//	doc:"…"          one line for users
//	enum:"a|b"       the allowed values
//	default:"…"      the value when the key is absent
//	required:"true"  the key must be given
//	short:"true"     a scalar or list in place of the mapping sets this field
//	key:"true"       a slice of this struct may be written as a mapping, whose keys set this field
//	when:"a|b"       an inline struct that is decoded only for these values of `type`; "*" is any other
//	alias:"a|b"      other spellings of the key
//	ignored:"a|b"    on a blank field: keys of dlt's that are accepted and have no effect
//	path:"true"      a local path, which is made absolute
//
// An inline map takes every key that no field has. A struct adds checks of its
// own with a method; see Checker.
//
// A list of text may be written as one text. In a field of type any, numbers
// are json.Number, mappings are map[string]any and dates stay text. A field of
// type Pos receives the position of its mapping.
package manifest

// Project is a manifest with its profile, variables and settings applied.
type Project struct {
	Root    string `yaml:"-"` // absolute folder of the manifest
	Profile string `yaml:"-"` // empty when none is active

	Settings        ProjectSettings   `yaml:"project" doc:"The project's name, default profile and variables."`
	Sources         []*Source         `yaml:"sources" doc:"Where rows come from."`
	Destinations    []*Destination    `yaml:"destinations" doc:"Where datasets are stored."`
	Datasets        []*Dataset        `yaml:"datasets" doc:"Sets of tables on a destination."`
	Pipelines       []*Pipeline       `yaml:"pipelines" doc:"Loads from a source into a dataset."`
	Caches          []*Cache          `yaml:"caches" doc:"Local DuckDB workspaces between datasets."`
	Transformations []*Transformation `yaml:"transformations" doc:"Steps that run in a cache."`
	Runtime         Runtime           `yaml:"runtime" doc:"Logging, resources and HTTP retries."`
	Temporal        Temporal          `yaml:"temporal" doc:"The Temporal server on which pipelines run. Default: none."`
	Dlt             DltSections       `yaml:",inline"`
}

// Runtime holds the settings that apply to every run. dlt's other sections
// (extract, normalize, load, schema) are folded into it where they have a meaning.
type Runtime struct {
	LogLevel    string `yaml:"log_level" enum:"DEBUG|INFO|WARNING|ERROR|CRITICAL" default:"INFO" doc:"The least severe messages to print."`
	Workers     int    `yaml:"workers" doc:"Cores to use. Default: all that the process may use."`
	MemoryLimit Bytes  `yaml:"memory_limit" doc:"Memory to stay within, such as 2GB; larger work spills to disk."`

	RequestTimeout       float64 `yaml:"request_timeout" default:"60" doc:"Seconds to wait for an HTTP response."`
	RequestMaxAttempts   int     `yaml:"request_max_attempts" default:"5" doc:"Tries for each HTTP request."`
	RequestBackoffFactor float64 `yaml:"request_backoff_factor" default:"1" doc:"Seconds before the first retry; doubles each time."`
	RequestMaxRetryDelay float64 `yaml:"request_max_retry_delay" default:"300" doc:"The longest wait between tries, in seconds."`

	MaxNesting         *int  `yaml:"-"` // schema.json_normalizer.max_nesting
	FileMaxItems       int64 `yaml:"-"` // data_writer.file_max_items
	FileMaxBytes       Bytes `yaml:"-"` // data_writer.file_max_bytes
	DisableCompression bool  `yaml:"-"` // data_writer.disable_compression

	_ struct{} `ignored:"pipeline_name|log_format|sentry_dsn|slack_incoming_hook|dlthub_telemetry|dlthub_telemetry_endpoint|dlthub_telemetry_segment_write_key|dlthub_dsn|config_files_storage_path|http_show_error_body|http_max_error_body_length|license|run_id"`
}

// Dataset names a set of tables and the destinations that may hold it.
type Dataset struct {
	Pos         Pos      `yaml:"-"`
	Name        string   `yaml:"-" key:"true"`
	Destination []string `yaml:"destination" doc:"The destinations that may hold it; the first is the default."`
	Contract    Contract `yaml:"contract" doc:"The schema contract of resources that state none."`
}

// Pipeline loads one source into one dataset.
type Pipeline struct {
	Pos         Pos       `yaml:"-"`
	Name        string    `yaml:"-" key:"true"`
	Source      string    `yaml:"source" required:"true" doc:"The source to read."`
	Destination string    `yaml:"destination" doc:"The destination. Default: the dataset's first."`
	DatasetName string    `yaml:"dataset_name" doc:"The dataset to write. Default: <pipeline>_dataset."`
	RunConfig   RunConfig `yaml:"run_config" doc:"How the pipeline is run."`

	_ struct{} `ignored:"progress|pipelines_dir|pipeline_salt|staging|import_schema_path|export_schema_path|restore_from_destination|enable_runtime_trace"`
}

// RunConfig is dlt+'s section of that name.
type RunConfig struct {
	RetryPolicy RetryPolicy `yaml:"retry_policy" doc:"Retries after a passing fault."`

	_ struct{} `ignored:"store_trace_info|run_from_clean_folder|retry_pipeline_steps"`
}

// RetryPolicy says how often a run is tried again after a passing fault.
type RetryPolicy struct {
	Type        string  `yaml:"type" short:"true" enum:"none|fixed|backoff" default:"none" doc:"No retry, retries at once, or retries with growing waits."`
	MaxAttempts int     `yaml:"max_attempts" default:"5" doc:"Tries in all."`
	Multiplier  float64 `yaml:"multiplier" default:"1" doc:"With backoff: seconds before the first retry; doubles each time."`
	Min         float64 `yaml:"min" doc:"The shortest wait, in seconds."`
	Max         float64 `yaml:"max" default:"60" doc:"The longest wait, in seconds."`
}

// Bytes is a size, written as a number or as text such as "512MB".
type Bytes int64
