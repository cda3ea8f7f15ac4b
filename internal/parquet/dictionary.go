package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

// These bound a dictionary, so that it stays in the processor's cache.
const (
	maxEntries         = 1 << 12
	maxDictionaryBytes = 256 << 10
)

// dictionary finds the distinct values of a column, if there are few.
type dictionary struct {
	data    []byte   // the entries, PLAIN
	ends    []uint32 // of each entry in data, after a leading 0
	indexes []uint16 // of each value of the column
	table   [4 * maxEntries]uint16
}

func (d *dictionary) entries() int { return len(d.ends) - 1 }

// build gives up as soon as the values look too varied to be worth it.
func (d *dictionary) build(c *Column) bool {
	if c.width == 1 || c.count < 16 {
		return false
	}
	d.data, d.ends, d.indexes = d.data[:0], append(d.ends[:0], 0), slices.Grow(d.indexes[:0], c.count)
	clear(d.table[:])
	seed, limit := maphash.MakeSeed(), min(maxEntries, c.count/2)
	var previous []byte
	var index uint16
	for data := c.data; len(data) > 0; {
		size := c.width
		if size == 0 {
			size = 4 + int(binary.LittleEndian.Uint32(data))
		}
		value := data[:size]
		if data = data[size:]; string(value) != string(previous) {
			slot := maphash.Bytes(seed, value) % uint64(len(d.table))
			for index = d.table[slot]; index != 0 && string(d.data[d.ends[index-1]:d.ends[index]]) != string(value); index = d.table[slot] {
				slot = (slot + 1) % uint64(len(d.table))
			}
			if index == 0 {
				n := d.entries()
				if n == limit || n == 512 && len(d.indexes) < 528 || len(d.data) > maxDictionaryBytes {
					return false
				}
				d.data = append(d.data, value...)
				d.ends, index = append(d.ends, uint32(len(d.data))), uint16(n+1)
				d.table[slot] = index
			}
			previous = value
		}
		d.indexes = append(d.indexes, index-1)
	}
	return true
}

// appendIndexes encodes indexes as Parquet's hybrid of runs and packed bits.
func (d *dictionary) appendIndexes(dst []byte, indexes []uint16) []byte {
	width := max(1, bits.Len(uint(d.entries()-1)))
	dst = append(dst, byte(width))
	if d.entries() == 1 || len(indexes) == 0 {
		return append(binary.AppendUvarint(dst, uint64(max(1, len(indexes)))<<1), make([]byte, (width+7)/8)...)
	}
	return appendPacked(binary.AppendUvarint(dst, uint64(len(indexes)+7)/8<<1|1), indexes, uint(width))
}

// appendPacked adds values of so many bits each, in whole groups of eight.
func appendPacked(dst []byte, values []uint16, width uint) []byte {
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
