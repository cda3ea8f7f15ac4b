package duckdb

import (
	"context"
	"fmt"

	"silt/internal/destination/sqldb"
	"silt/internal/load"
	"silt/internal/parquet"
)

const (
	baseMemory = 64 << 20 // whatever the load
	cellBytes  = 8        // beside a value's own bytes, and for a NULL too
	// For each column a thread needs some blocks in memory, and more to do without spilling.
	pinnedBlocks, heldBlocks = 4, 12
)

// fitMemory sets DuckDB's threads and memory for writing a package. A wide table
// gets no more threads than there is room for. An append gets no more memory than
// it takes, since DuckDB keeps each block that it writes until it reaches its limit.
func (d *Destination) fitMemory(ctx context.Context, s sqldb.Session, pkg *load.Package) (lowered bool, err error) {
	columns := int64(widest(pkg))
	if pkg.Bytes() < baseMemory && columns <= wideTable {
		return false, nil
	}
	blockSize, err := s.Count(ctx, "SELECT max(block_size) FROM pragma_database_size()")
	if err != nil {
		return false, err
	}
	limit, pinned := d.env.EngineMemory(), pinnedBlocks*columns*blockSize
	threads := min(max((limit-baseMemory)/pinned, 1), int64(d.env.Workers()))
	if values, known := groupBytes(pkg, int64(parquet.GroupRows(int(columns)))); known {
		// The readers of a wide table's files take much that DuckDB does not count.
		enough := max(d.env.Memory()/2, baseMemory+threads*pinned)
		limit = min(limit, enough, baseMemory+threads*(values+heldBlocks*columns*blockSize))
	}
	if d.env.Runtime.MemoryLimit == 0 { // the default gives way to a table that cannot be written within it
		limit = max(limit, baseMemory+pinned)
	}
	return limit < d.env.EngineMemory(), d.db.Run(ctx, fmt.Sprintf("SET threads = %d; SET memory_limit = '%dB'", threads, limit))
}

func (d *Destination) restoreMemory(ctx context.Context) error {

	return d.db.Run(context.WithoutCancel(ctx), fmt.Sprintf("SET memory_limit = '%dB'", d.env.EngineMemory()))
}

// groupBytes is the size of the package's bulkiest row group. What a merge takes is not known.
func groupBytes(pkg *load.Package, groupRows int64) (bytes int64, known bool) {
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			for _, f := range t.Files {
				if f.RowBytes == 0 || family.Write.Disposition.Merges() {
					return 0, false
				}
				bytes = max(bytes, min(groupRows, t.Rows())*(f.RowBytes+cellBytes*int64(len(t.Def.Columns))))
			}
		}
	}
	return bytes, true
}
