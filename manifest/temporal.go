package manifest

// Temporal says where pipelines run when they do not run in this process.
type Temporal struct {
	Address   string       `yaml:"address" short:"true" doc:"HOST:PORT of the Temporal server. With it, pipelines run on silt workers."`
	Namespace string       `yaml:"namespace" doc:"Default: default."`
	TaskQueue string       `yaml:"task_queue" doc:"Default: silt, followed by the profile's name."`
	APIKey    Secret       `yaml:"api_key" doc:"A key for Temporal Cloud. It turns TLS on."`
	TLS       *TemporalTLS `yaml:"tls" doc:"true, or the files of a private authority or a client certificate."`
	Parts     int          `yaml:"parts" doc:"Into how many parts a source is divided, at least, if it can be. Default: 16."`
}

// TemporalTLS secures the connection to Temporal.
type TemporalTLS struct {
	Enabled    bool   `yaml:"enabled" short:"true" default:"true" doc:"Whether to use TLS."`
	CAFile     string `yaml:"ca_file" path:"true" doc:"The authority that signed the server's certificate. Default: the system's."`
	CertFile   string `yaml:"cert_file" path:"true" doc:"A client certificate."`
	KeyFile    string `yaml:"key_file" path:"true" doc:"Its private key."`
	ServerName string `yaml:"server_name" doc:"The name in the server's certificate. Default: the address's host."`
}

// Staging is where workers leave files for a database to load.
type Staging struct {
	BucketURL   string      `yaml:"bucket_url" short:"true" path:"true" doc:"An s3:// URL, or a folder that every worker sees."`
	Credentials Credentials `yaml:"credentials" doc:"Keys for S3."`
}
