package manifest

// FileSource reads files from a folder, a bucket or a URL.
type FileSource struct {
	BucketURL   string          `yaml:"bucket_url" required:"true" doc:"A folder, or an s3://, http:// or https:// URL."`
	Credentials Credentials     `yaml:"credentials" doc:"Keys for S3."`
	Resources   []*FileResource `yaml:"resources" doc:"The tables to load. Default: one named after the source."`
	FileOptions `yaml:",inline"`
}

// FileResource is a set of files that fill one table. Options that it leaves
// out are the source's.
type FileResource struct {
	Pos         Pos    `yaml:"-"`
	Name        string `yaml:"name" short:"true" key:"true" required:"true" doc:"The resource's name, and its table's."`
	FileOptions `yaml:",inline"`
	Hints       `yaml:",inline"`
}

// FileOptions say which files to read, and how.
type FileOptions struct {
	FileGlob     string `yaml:"file_glob" doc:"Files to read; ** crosses folders. Default: *."`
	Format       string `yaml:"format" enum:"jsonl|json|csv|tsv|parquet|xlsx|delta" doc:"Default: by each file's extension."`
	OnlyNewFiles *bool  `yaml:"only_new_files" doc:"Skip files that were loaded and have not changed. Default: false."`
	Encoding     string `yaml:"encoding" doc:"The encoding of text files. Default: UTF-8, or as the byte-order mark says."`
	Delimiter    string `yaml:"delimiter" doc:"The CSV separator. Default: detected."`
	Decimal      string `yaml:"decimal" enum:".|," doc:"The decimal mark in CSV numbers. Default: detected."`
	DateOrder    string `yaml:"date_order" enum:"day_first|month_first" doc:"How to read a date such as 01/02/2024."`
	HeaderRow    int    `yaml:"header_row" doc:"The line (from 1) that holds the column names. Default: detected."`
	PadShortRows *bool  `yaml:"pad_short_rows" doc:"Fill the missing fields of a short CSV row with NULL. Default: false."`
	Sheet        string `yaml:"sheet" doc:"The xlsx sheet to read. Default: the only one that has data."`
}
