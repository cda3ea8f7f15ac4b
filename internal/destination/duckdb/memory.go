package duckdb

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/parquet"
)

const (
	baseMemory = duck.BaseMemory
	cellBytes  = 8 // beside a value's own bytes, and for a NULL too
	// For each column a thread needs some blocks in memory, and more to do without spilling.
	pinnedBlocks, heldBlocks = 4, 12
	// columnMemory is what one thread really takes for a column, whatever the size of those blocks.
	columnMemory = 400 << 10
	// longRow is the size from which DuckDB's copies of single rows count for more than its row groups.
	longRow = 64 << 10
)

// fitMemory sets DuckDB's threads and memory for writing a package. A wide table
// gets no more threads than there is room for. An append gets no more memory than
// it takes, since DuckDB keeps each block that it writes until it reaches its limit.
func (d *Destination) fitMemory(ctx context.Context, s sqldb.Session, pkg *load.Package) (lowered bool, err error) {
	if err := d.checkWidths(ctx, s, pkg); err != nil {
		return false, err
	}
	// The caching operators of a merge would gather 2,048 rows of any size.
	if err := s.Exec(ctx, fmt.Sprint("SET enable_caching_operators = ", !hasLongRows(pkg))); err != nil {
		return false, err
	}
	columns := int64(widest(pkg))
	if pkg.Bytes() < baseMemory && columns <= wideTable {
		return false, nil
	}
	blockSize, err := s.Count(ctx, "SELECT max(block_size) FROM pragma_database_size()")
	if err != nil {
		return false, err
	}
	limit, pinned := d.env.EngineMemory(), pinnedBlocks*columns*blockSize
	threads := min(max((limit-baseMemory)/pinned, 1), int64(d.env.EngineThreads()))
	if values, known := groupBytes(pkg, int64(parquet.GroupRows(int(columns)))); known && !hasLongRows(pkg) {
		// The readers of a wide table's files take much that DuckDB does not count.
		enough := max(d.env.MemoryShare()/2, baseMemory+threads*pinned)
		limit = min(limit, enough, baseMemory+threads*(values+heldBlocks*columns*blockSize))
	}
	limit = max(limit, baseMemory+pinned) // DuckDB counts whole blocks, and touches only a part of each
	return limit < d.env.EngineMemory(), d.db.Run(ctx, fmt.Sprintf("SET threads = %d; SET memory_limit = '%dB'", threads, limit))
}

// checkWidths refuses a table whose columns need more than the run's memory.
// The default gives way to one that the file has at such a width, so that a pipeline which has worked goes on.
func (d *Destination) checkWidths(ctx context.Context, s sqldb.Session, pkg *load.Package) error {
	allowed := d.env.Memory() / columnMemory
	for t := range tablesOf(pkg) {
		if int64(len(t.Def.Columns)) <= allowed || len(t.Files) == 0 {
			continue
		}
		stored, err := s.Count(ctx, fmt.Sprintf(
			"SELECT coalesce(max(column_count), 0) FROM duckdb_tables() WHERE lower(schema_name) = %s AND table_name = %s",
			duck.Literal(d.dataset), duck.Literal(t.Def.Name)))
		if err != nil {
			return err
		}
		if stored <= allowed || d.env.Runtime.MemoryLimit > 0 {
			return fmt.Errorf("table %s: %w", t.Def.Name, duck.TooWide(len(t.Def.Columns), columnMemory, d.env.Memory()))
		}
	}
	return nil
}

func hasLongRows(pkg *load.Package) bool {
	for t := range tablesOf(pkg) {
		if slices.ContainsFunc(t.Files, func(f load.File) bool { return f.RowBytes > longRow }) {
			return true
		}
	}
	return false
}

// tablesOf yields the tables that a package does not drop.
func tablesOf(pkg *load.Package) iter.Seq[*load.Table] {
	return func(yield func(*load.Table) bool) {
		for _, family := range pkg.Families {
			for _, t := range family.Tables {
				if t.Def != nil && !yield(t) {
					return
				}
			}
		}
	}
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
