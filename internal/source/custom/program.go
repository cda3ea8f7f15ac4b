package custom

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"silt/internal/child"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/source"
	"silt/manifest"
)

// Program is a source that runs a command.
type Program struct {
	catalogue
	oneSplit
	env env.Env
}

// OpenProgram starts nothing yet.
func OpenProgram(e env.Env, config *manifest.Source) (*Program, error) {
	if command := config.Program.Command; len(command) == 0 || command[0] == "" {
		return nil, errors.New("command is empty")
	}
	return &Program{catalogue: newCatalogue(config, config.Program.Resources), env: e}, nil
}

// Resources implements source.Source.
func (p *Program) Resources(context.Context) ([]source.Resource, error) { return p.known, nil }

// Read implements source.Source.
func (p *Program) Read(ctx context.Context, run source.Run, _ source.Split, sink source.Sink) error {
	config := p.config.Program
	out, err := p.output(run, sink, config.Settings)
	if err != nil {
		return err
	}
	command := child.Command{Args: config.Command, Dir: p.env.Root, Log: p.env.Log}
	for name, value := range config.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	process, err := child.Start(ctx, command)
	if err != nil {
		if errors.Is(err, exec.ErrNotFound) || strings.Contains(config.Command[0], " ") {
			return fault.WithHint(err, "Write command as a list, such as [python3, export.py]. A program in the project starts with ./")
		}
		return err
	}
	defer process.Close()
	go func() { // a program need not read its input, so failing to send is no fault
		_ = process.SendJSON(out.request)
		_ = process.CloseInput()
	}()
	origin := "the output of " + config.Command[0]
	s := stream{output: out, origin: origin, lines: func(data []byte, line int64) record.Batch {
		return record.JSONLines(data, origin, line)
	}}
	return s.readAll(process)
}

// Close implements source.Source.
func (*Program) Close() error { return nil }
