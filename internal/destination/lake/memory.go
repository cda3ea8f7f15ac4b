package lake

import (
	"context"
	"database/sql"
	"fmt"

	"silt/internal/duck"
)

// columnMemory is what each of DuckDB's threads needs for a column that it writes to Parquet.
const columnMemory = 160 << 10

// checkWidth refuses a table that DuckDB cannot write as Parquet within the run's memory.
func (s *staging) checkWidth(t *table) error {
	if t.threadMemory() > s.env.Memory() {
		return duck.TooWide(len(t.fields), columnMemory, s.env.Memory())
	}
	return nil
}

func (t *table) threadMemory() int64 { return int64(len(t.fields)) * columnMemory }

// writers is how many of DuckDB's threads have room to write a table.
func (s *staging) writers(t *table) int64 {
	return min(max(s.env.EngineMemory()/t.threadMemory(), 1), int64(s.env.EngineThreads()))
}

// groupBytes is the size of a row group in memory. A thread holds several copies of one while it writes.
func (s *staging) groupBytes(t *table) int64 {
	return min(s.env.EngineMemory()/s.writers(t)/8, rowGroupBytes)
}

// copyTo runs a COPY of a table's rows with settings that suit it, and returns their number.
func (s *staging) copyTo(ctx context.Context, t *table, ordered bool, statement string) (rows int64, err error) {
	// DuckDB counts buffers that it never touches, so for a wide table its limit is raised to what one thread counts.
	limit := max(s.env.EngineMemory(), min(duck.BaseMemory+t.threadMemory(), s.env.Memory()))
	// Its caching operators would gather 2,048 rows of any size.
	const settings = "SET threads = %d; SET memory_limit = '%dB'; SET enable_caching_operators = %t"
	err = s.use(ctx, ordered, func(conn *sql.Conn) error {
		if _, err := conn.ExecContext(ctx, fmt.Sprintf(settings, s.writers(t), limit, false)); err != nil {
			return err
		}
		result, err := conn.ExecContext(ctx, statement)
		if err != nil {
			return err
		}
		if rows, err = result.RowsAffected(); err != nil {
			return err
		}
		_, err = conn.ExecContext(ctx, fmt.Sprintf(settings, s.env.EngineThreads(), s.env.EngineMemory(), true))
		return err
	})
	return rows, duck.ExplainMemory(err)
}
