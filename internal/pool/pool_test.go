package pool

import (
	"bytes"
	"testing"
)

func TestReusedMemoryKeepsWhatWasWrittenAndHidesTheRest(t *testing.T) {
	for _, size := range []int{0, 1, 256, 257, 5000, 1<<largest + 1} {
		Put(append(Get(2*size), bytes.Repeat([]byte{0xff}, 2*size)...))
		buffer := Arrow{}.Allocate(size)
		copy(buffer, bytes.Repeat([]byte{1}, size))
		buffer = Arrow{}.Reallocate(2*size, buffer)
		if ones, zeros := bytes.Count(buffer[:size], []byte{1}), bytes.Count(buffer[size:], []byte{0}); ones != size || zeros != size {
			t.Errorf("size %d: %d bytes kept and %d cleared", size, ones, zeros)
		}
	}
}
