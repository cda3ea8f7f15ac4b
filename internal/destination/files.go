package destination

import (
	"context"
	"time"
)

// FileLister is a Snapshot of tables that are kept as Parquet files.
type FileLister interface {
	// Files lists what Scan would read, and fetches nothing. As with a Scan that
	// is not Exact, a file may also hold rows of other loads.
	Files(ctx context.Context, table string, loads []string) ([]DataFile, error)
}

// DataFile is a Parquet file of a table. It may lack some of the table's columns.
type DataFile struct {
	URL       string // an absolute path or an s3:// URL
	Rows      int64
	Partition map[string]*string // the values of columns that are not in the file
	Exact     bool               // it holds only rows of wanted, completed loads
}

// How long a dataset keeps what it needs only for readers of its past.
const (
	DefaultRetention = 7 * 24 * time.Hour  // rows and files that left a table
	CommitRetention  = 30 * 24 * time.Hour // entries of the commit log
	CommitsKept      = 100                 // the newest entries stay, however old they are
)

// OptimizeOptions adjust an Optimize.
type OptimizeOptions struct {
	// Retain is how long removed files and rows stay for readers of older versions. Nil
	// is each table's own setting, or 7 days.
	Retain *time.Duration
	DryRun bool // report, and change nothing
}

// Optimized is what Optimize did to a table.
type Optimized struct {
	Table        string `json:"table"`
	FilesBefore  int    `json:"files_before"`
	FilesAfter   int    `json:"files_after"`
	DeletedFiles int    `json:"deleted_files"`
	DeletedBytes int64  `json:"deleted_bytes"`
}
