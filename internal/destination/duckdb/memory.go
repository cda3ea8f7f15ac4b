package duckdb

import (
	"cmp"
	"context"
	"fmt"

	"silt/internal/destination/sqldb"
	"silt/internal/load"
)

const (
	baseMemory      = 64 << 20 // whatever the load
	cellBytes       = 8        // beside a value's own bytes, and for a NULL too
	blocksPerColumn = 3        // that a thread holds
)

// withLeastMemory holds DuckDB to what appending a package takes. It keeps each block
// that it writes until it reaches its limit, so its memory would grow with the load.
func (d *Destination) withLeastMemory(ctx context.Context, s sqldb.Session, pkg *load.Package, l layout, write func() error) error {
	if pkg.Bytes() < baseMemory {
		return write()
	}
	blockSize, err := s.Count(ctx, "SELECT max(block_size) FROM pragma_database_size()")
	if err != nil {
		return err
	}
	limit := func(bytes int64) error {
		return d.db.Run(context.WithoutCancel(ctx), fmt.Sprintf("SET memory_limit = '%dB'", bytes))
	}
	perThread, known := threadMemory(pkg, int64(l.groupRows), blockSize)
	needed := baseMemory + int64(d.env.Workers())*perThread
	if !known || needed >= d.env.EngineMemory() {
		return write()
	}
	if err := limit(needed); err != nil {
		return err
	}
	return cmp.Or(write(), limit(d.env.EngineMemory())) // a checkpoint also rewrites stored rows, of any size
}

// threadMemory is the size of one row group of the package's bulkiest table. That of a merge is not known.
func threadMemory(pkg *load.Package, groupRows, blockSize int64) (bytes int64, known bool) {
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			columns := int64(len(t.Def.Columns))
			for _, f := range t.Files {
				if f.RowBytes == 0 || family.Write.Disposition.Merges() {
					return 0, false
				}
				bytes = max(bytes, min(groupRows, t.Rows())*(f.RowBytes+cellBytes*columns)+blocksPerColumn*columns*blockSize)
			}
		}
	}
	return bytes, true
}
