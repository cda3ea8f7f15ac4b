package env

import (
	"os"
	"strconv"
	"strings"
	"sync"
)

// memoryPerWorker sizes the default: DuckDB needs about this much to keep a core busy.
const memoryPerWorker = 512 << 20

// Memory is what the run should stay within, in bytes.
func (e Env) Memory() int64 {
	if e.Runtime.MemoryLimit > 0 {
		return int64(e.Runtime.MemoryLimit)
	}
	wanted := int64(max(e.Workers(), 2)) * memoryPerWorker
	if limit := containerMemory(); limit > 0 {
		return min(wanted, limit)
	}
	return wanted
}

// containerMemory is the control group's limit, or 0 if there is none.
var containerMemory = sync.OnceValue(func() int64 {
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			return limit
		}
	}
	return 0
})
