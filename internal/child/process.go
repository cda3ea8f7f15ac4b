// Package child runs a program and talks with it over standard input and output.
//
// Both directions carry the same three kinds of frame, in any order:
//
//	#silt {"key": …}   a message, on one line
//	{"id": 1}          rows, as JSON Lines
//	FF FF FF FF …      an Arrow IPC stream, up to its end-of-stream marker
//
// No row can be taken for a message, whatever it holds.
package child

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Command says what to run.
type Command struct {
	Args []string // the program, then its arguments
	Dir  string
	Env  []string     // NAME=value, added to silt's own environment
	Log  *slog.Logger // receives each line of standard error
}

// Process is a running program. One goroutine may send while another receives.
type Process struct {
	ctx    context.Context
	cancel context.CancelFunc
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	frames *Reader
	stderr *stderrLog
	end    error // what Next returns once the program has ended
}

// Start runs a command. It is killed when ctx ends or at Close.
func Start(ctx context.Context, c Command) (*Process, error) {
	p := &Process{stderr: &stderrLog{log: c.Log}}
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.cmd = exec.CommandContext(p.ctx, c.Args[0], c.Args[1:]...)
	p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = c.Dir, p.stderr, time.Second
	p.cmd.Env = append(os.Environ(), c.Env...)
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		p.stdin, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		p.cancel()
		return nil, err
	}
	// A program that the child started may hold the pipe open after the child is killed.
	context.AfterFunc(p.ctx, func() { _ = stdout.Close() })
	p.frames = NewReader(stdout)
	return p, nil
}

// Send writes a message. If it fails, the program has stopped reading, and Next tells why.
func (p *Process) Send(message any) error {
	text, err := json.Marshal(message)
	if err == nil {
		_, err = fmt.Fprintf(p.stdin, "%s%s\n", messagePrefix, text)
	}
	return err
}

// SendJSON writes a value as one line of JSON.
func (p *Process) SendJSON(value any) error { return json.NewEncoder(p.stdin).Encode(value) }

// SendArrow writes all of a reader as one stream. If the reader fails the stream
// is left without its end: close the process.
func (p *Process) SendArrow(batches array.RecordReader) error {
	out := bufio.NewWriterSize(p.stdin, 64<<10)
	stream := ipc.NewWriter(out, ipc.WithSchema(batches.Schema()))
	for batches.Next() {
		if err := stream.Write(batches.RecordBatch()); err != nil {
			return err
		}
	}
	if err := batches.Err(); err != nil {
		return err
	}
	return errors.Join(stream.Close(), out.Flush())
}

// CloseInput tells the program that nothing more will be sent.
func (p *Process) CloseInput() error { return p.stdin.Close() }

// Next returns the program's next frame. At the end of its output it waits for
// the program, and returns io.EOF only if it exited with status 0. A message
// {"error": text} becomes an error.
func (p *Process) Next() (Frame, error) {
	if p.end != nil {
		return Frame{}, p.end
	}
	frame, err := p.frames.Next()
	if errors.Is(err, io.EOF) || err != nil && p.ctx.Err() != nil {
		p.end = p.wait()
		return Frame{}, p.end
	}
	var failure struct{ Error string }
	if frame.Message != nil && json.Unmarshal(frame.Message, &failure) == nil && failure.Error != "" {
		return Frame{}, errors.New(failure.Error)
	}
	return frame, err
}

func (p *Process) wait() error {
	_ = p.stdin.Close()
	err := p.cmd.Wait()
	tail := p.stderr.finish()
	switch {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return io.EOF
	case tail == "":
		return fmt.Errorf("%s: %w", p.cmd.Args[0], err)
	}
	return fmt.Errorf("%s: %w:\n%s", p.cmd.Args[0], err, tail)
}

// Close kills the program if it still runs. Call it from the goroutine that receives.
func (p *Process) Close() {
	p.cancel()
	if p.end == nil {
		p.end = p.wait()
	}
}
