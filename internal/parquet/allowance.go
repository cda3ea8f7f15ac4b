package parquet

import "silt/internal/pool"

// allowance is an allocator that stops a decoder before it takes too much.
// arrow-go's allocators cannot return an error, so it does that by a panic.
type allowance struct {
	pool.Arrow
	limit    int // 0 is none
	taken    int
	exceeded bool
}

// within calls next, and returns false if that was stopped at the limit.
func (a *allowance) within(limit int, next func() bool) (more bool) {
	a.limit, a.taken = limit, 0
	defer func() {
		if a.limit = 0; a.exceeded {
			_, more = recover(), false
		}
	}()
	return next()
}

func (a *allowance) take(bytes int) {
	if a.taken += bytes; a.limit > 0 && a.taken > a.limit {
		a.exceeded = true
		panic("over the allowance")
	}
}

func (a *allowance) Allocate(size int) []byte {
	a.take(size)
	return a.Arrow.Allocate(size)
}

func (a *allowance) Reallocate(size int, buffer []byte) []byte {
	a.take(size - len(buffer))
	return a.Arrow.Reallocate(size, buffer)
}
