package env

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// memoryPerWorker sizes the default: DuckDB needs about this much to keep a core busy.
	memoryPerWorker = 512 << 20
	// memoryPerSharedThread is what a DuckDB thread makes do with when runs share the memory.
	memoryPerSharedThread = 128 << 20
	// leastUnplannedShare keeps many open datasets, most of them idle, from starving the next run.
	leastUnplannedShare = 256 << 20
	// leastShare is what DuckDB needs to do anything.
	leastShare = 64_000_000
)

// running counts the runs of this process that have begun and not ended.
var running atomic.Int64

// Memory is what the process should stay within, in bytes.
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

// MemoryShare is this run's part of Memory, as things stand.
func (e Env) MemoryShare() int64 {
	total := e.Memory()
	planned := max(total/int64(max(e.Parallel, 1)), leastShare)
	actual := max(total/max(running.Load(), 1), leastUnplannedShare)
	return min(total, planned, actual)
}

// EngineMemory is what one DuckDB instance may use, in bytes, before it spills
// to disk. The rest of the run's share is for silt and for what DuckDB does not count.
func (e Env) EngineMemory() int64 { return e.MemoryShare() * 6 / 10 }

// EngineThreads is how many threads a DuckDB instance gets. Each needs memory, so a small share gets fewer.
func (e Env) EngineThreads() int {
	share := e.MemoryShare()
	if share == e.Memory() {
		return e.Workers()
	}
	return min(e.Workers(), max(int(share/memoryPerSharedThread), 1))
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
