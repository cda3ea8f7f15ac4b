package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"silt/internal/pool"
)

// smallBytes is where a buffer starts, so that thousands of small inputs do not each hold a large one.
const smallBytes = 32 << 10

// Cutter reads a text stream in pieces that end where a record ends.
type Cutter struct {
	Data   []byte // read, and not yet taken
	Line   int64  // of the start of Data
	AtEnd  bool   // Data is all that is left
	origin string
	r      io.Reader
}

// NewCutter starts at line 1.
func NewCutter(r io.Reader, origin string) *Cutter {
	return &Cutter{Data: pool.Get(smallBytes), Line: 1, origin: origin, r: r}
}

// Fill reads up to a batch's worth, or some more if Data has that much. It reads
// little past the end of a large record, since all that it reads joins that record's batch.
func (c *Cutter) Fill() error {
	wanted := BatchBytes
	if len(c.Data) >= BatchBytes {
		wanted = len(c.Data) + max(BatchBytes, len(c.Data)/4)
	}
	for !c.AtEnd {
		if len(c.Data) == cap(c.Data) {
			if len(c.Data) >= MaxBytes {
				return fmt.Errorf("%s:%d: a record is over the limit of %d MB, or a quote or bracket is not closed", c.origin, c.Line, MaxBytes>>20)
			}
			old := c.Data
			c.Data = append(pool.Get(max(BatchBytes, 2*len(old))), old...)
			pool.Put(old)
		}
		for end := min(wanted, cap(c.Data)); len(c.Data) < end && !c.AtEnd; {
			n, err := c.r.Read(c.Data[len(c.Data):end])
			c.Data, c.AtEnd = c.Data[:len(c.Data)+n], errors.Is(err, io.EOF)
			if err != nil && !c.AtEnd {
				return fmt.Errorf("%s:%d: %w", c.origin, c.Line+int64(bytes.Count(c.Data, []byte{'\n'})), err)
			}
		}
		if len(c.Data) >= BatchBytes {
			break
		}
	}
	return nil
}

// Take hands over the first n bytes, for pool.Put, and the number of their first line.
func (c *Cutter) Take(n int) (data []byte, line int64) {
	data, line = c.Data[:n], c.Line
	c.Line += int64(bytes.Count(data, []byte{'\n'}))
	rest := c.Data[n:]
	if c.Data = nil; !c.AtEnd {
		c.Data = pool.Get(max(BatchBytes, len(rest)))
	}
	c.Data = append(c.Data, rest...)
	return data, line
}

// Skip drops the first n bytes.
func (c *Cutter) Skip(n int) {
	c.Line += int64(bytes.Count(c.Data[:n], []byte{'\n'}))
	c.Data = c.Data[:copy(c.Data, c.Data[n:])]
}
