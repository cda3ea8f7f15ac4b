package custom

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/internal/child"
	"silt/internal/record"
	"silt/manifest"
)

// message is what a program may say between its rows.
type message struct {
	// Resource names where the rows and the state that follow belong.
	Resource *string                    `json:"resource"`
	Hints    json.RawMessage            `json:"hints"`
	State    map[string]json.RawMessage `json:"state"`
	// Of names the resource that feeds this one, for a table that is chosen by its rows.
	Of string `json:"of"`
}

// stream reads the frames of a program.
type stream struct {
	*output
	lines   func(data []byte, line int64) record.Batch
	origin  string
	current string
	trusted bool // the Python shim, which runs only what is selected and what feeds it
	ended   bool // the shim's last message has come
}

func (s *stream) readAll(process *child.Process) error {
	s.current = s.known[0].Name
	for {
		frame, err := process.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case frame.Message != nil:
			err = s.obey(frame.Message)
		case frame.Arrow != nil:
			err = s.emitArrow(s.current, s.origin, frame.Arrow)
			frame.Arrow.Release()
		default:
			err = s.emit(s.current, s.lines(frame.Lines, frame.Line))
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) obey(text []byte) error {
	var m message
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		return fmt.Errorf("a #silt message: %w", err)
	}
	if m.Resource != nil {
		s.current = *m.Resource
	}
	if s.current == "" && !s.trusted {
		return errors.New("a #silt message names an empty resource")
	}
	if s.current == "" { // the source's own state, which marks the end of a Python source
		s.ended = true
		return s.setState("", m.State)
	}
	var hints *manifest.Hints
	if m.Hints != nil {
		parsed, err := manifest.ParseHints(m.Hints)
		if err != nil {
			return fmt.Errorf("resource %s: %w", s.current, err)
		}
		if hints = &parsed; m.Of != "" {
			table := parsed.TableName
			parsed = s.hints(m.Of, parsed)
			parsed.TableName = table
		}
	}
	if err := s.declare(s.current, hints); err != nil {
		return err
	}
	if m.State == nil {
		return nil
	}
	if s.trusted {
		return s.setState(s.current, m.State)
	}
	return s.setOwnState(s.current, m.State)
}

func (o *output) emitArrow(name, origin string, batches array.RecordReader) error {
	return record.ReadArrow(batches, origin, func(batch record.Batch) error { return o.emit(name, batch) })
}
