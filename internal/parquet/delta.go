package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// The sizes, in values, that the format's reference writer uses for DELTA_BINARY_PACKED.
const (
	blockValues = 128
	miniblocks  = 4
)

// appendDeltas encodes 64-bit integers as packed differences. That is smaller
// than what snappy makes of them, and several times quicker.
func appendDeltas(dst, data []byte) []byte {
	count := len(data) / 8
	dst = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(dst, blockValues), miniblocks), uint64(count))
	if count == 0 {
		return append(dst, 0)
	}
	previous := intAt(data, 0, 8)
	dst = binary.AppendVarint(dst, previous)
	var deltas [blockValues]uint64
	for data = data[8:]; len(data) > 0; {
		n, least := min(blockValues, len(data)/8), int64(math.MaxInt64)
		for i := range n {
			v := int64(binary.LittleEndian.Uint64(data[8*i:]))
			deltas[i], least, previous = uint64(v-previous), min(least, v-previous), v
		}
		data, dst = data[8*n:], binary.AppendVarint(dst, least)
		for i := range n {
			deltas[i] -= uint64(least)
		}
		clear(deltas[n:])
		widths := len(dst)
		dst = append(dst, make([]byte, miniblocks)...)
		for m := 0; m*blockValues/miniblocks < n; m++ {
			var all uint64
			mini := deltas[m*blockValues/miniblocks:][:blockValues/miniblocks]
			for _, delta := range mini {
				all |= delta
			}
			dst[widths+m] = byte(bits.Len64(all))
			dst = appendPacked(dst, mini, uint(bits.Len64(all)))
		}
	}
	return dst
}

// appendPacked adds values of so many bits each, in whole groups of eight.
func appendPacked[T uint16 | uint64](dst []byte, values []T, width uint) []byte {
	end := len(dst) + (len(values)+7)/8*int(width)
	var pending uint64
	var filled uint
	for _, v := range values {
		pending |= uint64(v) << filled
		if filled += width; filled >= 64 {
			filled -= 64
			dst, pending = binary.LittleEndian.AppendUint64(dst, pending), uint64(v)>>(width-filled)
		}
	}
	return append(binary.LittleEndian.AppendUint64(dst, pending), make([]byte, 16)...)[:end]
}
