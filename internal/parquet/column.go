// Package parquet writes the flat Parquet files of a load package. Values are
// gathered in their final encoding, and arrow-go frames the pages and the
// footer: its column writers take over three times as long.
package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"silt/internal/pool"
	"silt/internal/schema"
)

// Column gathers the values of one column. Rows come in rising order, and
// those that are skipped are NULL at no cost.
type Column struct {
	Def   schema.Column
	width int    // of a value in bytes; 0 for text, which has a length in front
	data  []byte // the values, in Parquet's PLAIN encoding (but a byte for a boolean)
	valid []byte // a bit for each row, without trailing zeros
	count int
}

// Reset empties the column, keeps its memory and gives it a definition.
func (c *Column) Reset(def schema.Column) {
	*c = Column{Def: def, width: widthOf(def), data: c.data[:0], valid: c.valid[:0]}
}

// Count is the number of values that are not NULL.
func (c *Column) Count() int { return c.count }

// Bytes is the size of the values.
func (c *Column) Bytes() int { return len(c.data) }

// Size is that of the values and of the bits that place them.
func (c *Column) Size() int { return len(c.data) + len(c.valid) }

func (c *Column) mark(row int) {
	for len(c.valid) <= row>>3 {
		c.valid = append(c.valid, 0)
	}
	c.valid[row>>3] |= 1 << (row & 7)
	c.count++
}

// AddInt adds an integer, a boolean, or a date or time as an integer.
func (c *Column) AddInt(row int, v int64) {
	c.mark(row)
	c.data = binary.LittleEndian.AppendUint64(c.data, uint64(v))[:len(c.data)+c.width]
}

// AddFloat adds a double.
func (c *Column) AddFloat(row int, v float64) { c.AddInt(row, int64(math.Float64bits(v))) }

// AddText adds text or bytes.
func (c *Column) AddText(row int, v string) {
	c.mark(row)
	c.data = append(binary.LittleEndian.AppendUint32(c.data, uint32(len(v))), v...)
}

// AddDecimal adds the digits of a decimal that fits the column.
func (c *Column) AddDecimal(row int, v decimal128.Num) {
	if c.width < 16 {
		c.AddInt(row, int64(v.LowBits()))
		return
	}
	c.mark(row)
	c.data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(c.data, uint64(v.HighBits())), v.LowBits())
}

// Undo takes back the values from a row on, given Bytes before they were added.
func (c *Column) Undo(row, bytes int) {
	if row>>3 < len(c.valid) {
		c.data, c.count = c.data[:bytes], c.count-c.values(row, 8*len(c.valid))
		c.valid = c.valid[:row>>3+1]
		c.valid[row>>3] &= 1<<(row&7) - 1
	}
}

// values counts the values in a range of rows.
func (c *Column) values(from, to int) (count int) {
	to = min(to, 8*len(c.valid))
	for row := from; row < to; {
		if row&7 == 0 && row+8 <= to {
			count, row = count+bits.OnesCount8(c.valid[row>>3]), row+8
		} else {
			count, row = count+int(c.valid[row>>3]>>(row&7)&1), row+1
		}
	}
	return count
}

// skip returns the offset that lies count values after offset.
func (c *Column) skip(offset, count int) int {
	if c.width > 0 {
		return offset + count*c.width
	}
	for range count {
		offset += 4 + int(binary.LittleEndian.Uint32(c.data[offset:]))
	}
	return offset
}

// extend adds a range of src's rows, the first of them as row `at`.
func (c *Column) extend(at int, src *Column, from, to int) {
	start, end, count := 0, len(src.data), src.count
	if from > 0 || to < 8*len(src.valid) {
		count = src.values(from, to)
		if count < src.count {
			start = src.skip(0, src.values(0, from))
			end = src.skip(start, count)
		}
	}
	c.data, c.count = append(pool.Grow(c.data, end-start), src.data[start:end]...), c.count+count

	to = min(to, 8*len(src.valid))
	if to <= from {
		return
	}
	c.valid = append(c.valid, make([]byte, max(0, (at+to-from+7)/8+1-len(c.valid)))...)
	for row := from; row < to; {
		n := min(8-row&7, to-row)
		place := at + row - from
		moved := uint16(src.valid[row>>3]>>(row&7)) & (1<<n - 1) << (place & 7)
		c.valid[place>>3] |= byte(moved)
		c.valid[place>>3+1] |= byte(moved >> 8)
		row += n
	}
}
