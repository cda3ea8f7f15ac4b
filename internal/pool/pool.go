// Package pool reuses byte buffers. Fresh memory costs a page fault for every
// 4 KB, which for data that only passes through is more than the work on it.
package pool

import (
	"math/bits"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"
)

// Capacities are the powers of two between these.
const (
	smallest = 8
	largest  = 25
)

var classes [largest + 1]sync.Pool

// Get returns an empty buffer with room for size bytes.
func Get(size int) []byte {
	class := max(bits.Len(uint(max(size, 1)-1)), smallest)
	if class > largest {
		return make([]byte, 0, size)
	}
	if start, ok := classes[class].Get().(*byte); ok {
		return unsafe.Slice(start, 1<<class)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Put takes over a buffer, to which nothing may refer any more.
func Put(buffer []byte) {
	if class := bits.Len(uint(cap(buffer))) - 1; class >= smallest && class <= largest && cap(buffer) == 1<<class {
		classes[class].Put(unsafe.SliceData(buffer)) // a pointer, since a slice would be allocated
	}
}

// Grow makes room for more bytes, and takes over the buffer if it must move.
func Grow(buffer []byte, more int) []byte {
	if len(buffer)+more <= cap(buffer) {
		return buffer
	}
	defer Put(buffer)
	return append(Get(max(len(buffer)+more, 2*cap(buffer))), buffer...)
}

// Drain gives all idle memory back to the system.
func Drain() {
	runtime.GC() // a sync.Pool outlives one collection
	debug.FreeOSMemory()
}

// Arrow is an allocator for arrow-go. Its arrays are not valid after their release.
type Arrow struct{}

// Allocate returns zeros.
func (a Arrow) Allocate(size int) []byte { return a.Reallocate(size, Get(size)) }

// Reallocate cuts a buffer, or extends it with zeros.
func (Arrow) Reallocate(size int, buffer []byte) []byte {
	kept := min(size, len(buffer))
	buffer = Grow(buffer, size-len(buffer))[:size]
	clear(buffer[kept:])
	return buffer
}

// Free takes a buffer back.
func (Arrow) Free(buffer []byte) { Put(buffer) }
