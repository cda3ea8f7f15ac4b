package duck

import (
	"fmt"
	"strings"

	"silt/internal/fault"
)

// BaseMemory is what DuckDB needs for any write.
const BaseMemory = 64 << 20

// TooWide is the error for a table whose columns need more memory than a run has.
func TooWide(columns int, columnBytes, memory int64) error {
	const gigabyte = 1_000_000_000
	return fault.WithHint(fmt.Errorf("it has %d columns, and at this runtime.memory_limit the limit is %d", columns, memory/columnBytes),
		"Set runtime.memory_limit to %dGB. Or, if keys hold data, keep their object whole with a `json` column hint or max_table_nesting.",
		int64(columns)*columnBytes/gigabyte+1)
}

// ExplainMemory gives a hint to DuckDB's error for running out of memory, which another try would repeat.
func ExplainMemory(err error) error {
	if err == nil || fault.Hint(err) != "" {
		return err
	}
	if text := err.Error(); !strings.Contains(text, "Out of Memory Error") && !strings.Contains(text, "block of size") {
		return err
	}
	return fault.WithHint(err, "Raise runtime.memory_limit, and run again.")
}
