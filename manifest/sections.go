package manifest

import "cmp"

// ProjectSettings is the `project` section. Each of its keys is a variable too.
type ProjectSettings struct {
	Name                   string         `yaml:"name" doc:"The project's name. Default: its folder's."`
	DefaultProfile         string         `yaml:"default_profile" doc:"The profile to use when none is chosen."`
	ProjectDir             string         `yaml:"project_dir" doc:"A variable. Default: the manifest's folder."`
	DataDir                string         `yaml:"data_dir" doc:"A variable. Default: _data/<profile>."`
	LocalDir               string         `yaml:"local_dir" path:"true" doc:"Where the relative paths of destinations start. Default: the project's folder; in dlt.yml, {data_dir}/local."`
	AllowUndefinedEntities bool           `yaml:"allow_undefined_entities" default:"true" doc:"Whether a pipeline may name a dataset or destination that is not declared."`
	Variables              map[string]any `yaml:",inline" doc:"A variable of your own."`
}

// Check tells a misspelt setting from a variable of the user's own.
func (s *ProjectSettings) Check(c *Checker) {
	for key := range s.Variables {
		for _, known := range []string{"name", "default_profile", "project_dir", "data_dir", "local_dir", "allow_undefined_entities"} {
			if len(key) < 100 && distance(key, known) <= 1+len(known)/12 {
				c.decoder.malformed(c.node.Get(key).KeyPos, c.path, "unknown key %q (did you mean %q?)", key, known)
			}
		}
	}
}

// DltSections are dlt's own sections. What has a meaning in silt is folded into Runtime.
type DltSections struct {
	Extract    ExtractSection   `yaml:"extract" doc:"dlt's section of that name."`
	Normalize  NormalizeSection `yaml:"normalize" doc:"dlt's section of that name."`
	Load       LoadSection      `yaml:"load" doc:"dlt's section of that name."`
	Schema     SchemaSection    `yaml:"schema" doc:"dlt's section of that name."`
	DataWriter DataWriter       `yaml:"data_writer" doc:"How files are written."`
}

// ExtractSection is dlt's `extract`.
type ExtractSection struct {
	_ struct{} `ignored:"workers|max_parallel_items|futures_poll_interval|copy_on_fork|next_item_mode|data_writer"`
}

// NormalizeSection is dlt's `normalize`.
type NormalizeSection struct {
	Workers    int        `yaml:"workers" doc:"Stands in for runtime.workers."`
	DataWriter DataWriter `yaml:"data_writer" doc:"How files are written."`

	_ struct{} `ignored:"pool_type|start_method|run_sleep|json_normalizer|parquet_normalizer|model_normalizer|loader_file_format|destination_capabilities"`
}

// LoadSection is dlt's `load`.
type LoadSection struct {
	_ struct{} `ignored:"workers|pool_type|start_method|run_sleep|parallelism_strategy|raise_on_failed_jobs|raise_on_max_retries|truncate_staging_dataset|delete_completed_jobs"`
}

// SchemaSection is dlt's `schema`.
type SchemaSection struct {
	JSONNormalizer JSONNormalizer `yaml:"json_normalizer" doc:"How nested values are unpacked."`

	_ struct{} `ignored:"naming|allow_identifier_change_on_table_with_data|use_break_path_on_normalize"`
}

// JSONNormalizer is dlt's `schema.json_normalizer`, in both its spellings.
type JSONNormalizer struct {
	Nesting `yaml:",inline"`
	Config  Nesting `yaml:"config" doc:"The same, as dlt's schemas spell it."`

	_ struct{} `ignored:"module"`
}

// Nesting limits the unpacking of every resource.
type Nesting struct {
	MaxNesting *int `yaml:"max_nesting" doc:"The max_table_nesting of resources that state none."`

	_ struct{} `ignored:"propagation|root_key_propagation"`
}

// DataWriter is dlt's `data_writer`.
type DataWriter struct {
	FileMaxItems       int64 `yaml:"file_max_items" doc:"The most rows in a file."`
	FileMaxBytes       Bytes `yaml:"file_max_bytes" doc:"About the largest size of a file."`
	DisableCompression bool  `yaml:"disable_compression" doc:"Write CSV and JSON Lines without gzip."`

	_ struct{} `ignored:"buffer_max_items|flavor|version|compression|data_page_size|row_group_size|timestamp_timezone|coerce_timestamps|allow_truncated_timestamps|use_compliant_nested_type|write_page_index|use_content_defined_chunking|delimiter|include_header|quoting|lineterminator|on_error_continue|encoding"`
}

func (s DltSections) foldInto(r *Runtime) {
	near, far := s.Normalize.DataWriter, s.DataWriter
	r.Workers = cmp.Or(r.Workers, s.Normalize.Workers)
	r.MaxNesting = cmp.Or(s.Schema.JSONNormalizer.MaxNesting, s.Schema.JSONNormalizer.Config.MaxNesting)
	r.FileMaxItems = cmp.Or(near.FileMaxItems, far.FileMaxItems)
	r.FileMaxBytes = cmp.Or(near.FileMaxBytes, far.FileMaxBytes)
	r.DisableCompression = near.DisableCompression || far.DisableCompression
}

// Check refuses limits that no run could keep.
func (r *Runtime) Check(c *Checker) {
	const leastMemory, mostWorkers = 64_000_000, 1024
	if r.MemoryLimit > 0 && r.MemoryLimit < leastMemory {
		c.Errorf("memory_limit", "must be at least 64MB")
	}
	if r.Workers < 0 || r.Workers > mostWorkers {
		c.Errorf("workers", "must be between 1 and %d", mostWorkers)
	}
	if r.RequestMaxAttempts < 1 {
		c.Errorf("request_max_attempts", "must be at least 1")
	}
	for key, seconds := range map[string]float64{
		"request_timeout": r.RequestTimeout, "request_backoff_factor": r.RequestBackoffFactor, "request_max_retry_delay": r.RequestMaxRetryDelay,
	} {
		if seconds < 0 {
			c.Errorf(key, "cannot be negative")
		}
	}
}
