package child

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"silt/internal/record"
)

const (
	messagePrefix = "#silt "
	arrowStart    = 0xFF // the first byte of an IPC stream, and of no UTF-8 text

	// patience is how long rows are held back to fill a frame.
	patience = 200 * time.Millisecond
)

// Frame is one part of a stream. Exactly one of Message, Lines and Arrow is set.
type Frame struct {
	Message json.RawMessage
	// Lines are whole lines of JSON, which the receiver may keep. Line is the number of the first.
	Lines []byte
	Line  int64
	// Arrow must be read to its end, and released, before the next frame is asked for.
	Arrow *ipc.Reader
}

// Reader cuts a stream into frames.
type Reader struct {
	in    *bufio.Reader
	lines int64
}

// NewReader reads frames from r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, 64<<10)} }

// Next returns the next frame, or io.EOF after the last.
func (r *Reader) Next() (Frame, error) {
	first, err := r.in.Peek(1)
	if err != nil {
		return Frame{}, err
	}
	switch first[0] {
	case arrowStart:
		stream, err := ipc.NewReader(r.in)
		if err != nil {
			return Frame{}, fmt.Errorf("an Arrow stream after line %d: %w", r.lines, err)
		}
		return Frame{Arrow: stream}, nil
	case messagePrefix[0]:
		line, err := r.appendLine(nil)
		if err != nil {
			return Frame{}, err
		}
		message, ok := bytes.CutPrefix(line, []byte(messagePrefix))
		if !ok || !json.Valid(message) {
			return Frame{}, fmt.Errorf("line %d: a line that starts with # must be %q and a JSON object", r.lines, messagePrefix)
		}
		return Frame{Message: message}, nil
	}
	return r.nextLines()
}

func (r *Reader) nextLines() (frame Frame, err error) {
	frame.Line = r.lines + 1
	for started := time.Now(); ; {
		if frame.Lines, err = r.appendLine(frame.Lines); err != nil {
			return Frame{}, err
		}
		if bytes.HasPrefix(frame.Lines, []byte("ARROW1")) {
			return Frame{}, errors.New("the output is an Arrow file; write Arrow's stream format")
		}
		if len(frame.Lines) >= record.BatchBytes/2 || r.in.Buffered() == 0 && time.Since(started) > patience {
			return frame, nil
		}
		if next, _ := r.in.Peek(1); len(next) == 0 || next[0] == arrowStart || next[0] == messagePrefix[0] {
			return frame, nil
		}
	}
}

func (r *Reader) appendLine(dst []byte) ([]byte, error) {
	r.lines++
	for start := len(dst); ; {
		part, err := r.in.ReadSlice('\n')
		if dst = append(dst, part...); len(dst)-start > record.MaxBytes {
			return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", r.lines, record.MaxBytes>>20)
		}
		if err == nil || errors.Is(err, io.EOF) {
			return dst, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}
