package custom

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/child"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/python"
	"silt/internal/record"
	"silt/internal/source"
	"silt/manifest"
)

//go:embed silt_source.py
var pythonModule string

// Python is a source that calls a function in the project's sources folder.
type Python struct {
	catalogue
	oneSplit
	env      env.Env
	call     pythonCall
	process  *child.Process
	shutdown context.CancelCauseFunc
}

// pythonCall is the first message to the shim.
type pythonCall struct {
	File      string         `json:"file"`
	Module    string         `json:"module"`
	Function  string         `json:"function"`
	Arguments map[string]any `json:"arguments"`
	Settings  map[string]any `json:"settings"`
	Mark      string         `json:"mark"`
}

// OpenPython finds the file that the source's type names. settings are the
// values that the function's parameters may take besides the manifest's.
func OpenPython(e env.Env, config *manifest.Source, settings map[string]any) (*Python, error) {
	name := strings.TrimPrefix(config.Type, "sources.")
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 {
		return nil, fault.WithHint(fmt.Errorf("unknown type %q", config.Type),
			"Use filesystem, rest_api, sql_database, program, or module.function for a function in sources/module.py.")
	}
	stem := filepath.Join("sources", strings.ReplaceAll(name[:dot], ".", "/"))
	for _, file := range []string{stem + ".py", filepath.Join(stem, "__init__.py")} {
		if _, err := os.Stat(filepath.Join(e.Root, file)); err == nil {
			return &Python{catalogue: newCatalogue(config, config.Custom.Resources), env: e, call: pythonCall{
				File: file, Module: "sources." + name[:dot], Function: name[dot+1:],
				Arguments: config.Custom.Arguments, Settings: settings, Mark: rand.Text()[:12],
			}}, nil
		}
	}
	return nil, fmt.Errorf("type %s needs the file %s.py", config.Type, stem)
}

// Resources implements source.Source. It starts the interpreter, which Read goes on to use.
func (p *Python) Resources(ctx context.Context) (_ []source.Resource, err error) {
	var life context.Context
	life, p.shutdown = context.WithCancelCause(context.WithoutCancel(ctx))
	defer p.watch(ctx)()
	if p.process, err = python.Start(life, p.env, p.config.Custom.Python, pythonModule, "RUNTIME__DLTHUB_TELEMETRY=false"); err != nil {
		return nil, err
	}
	_ = p.process.Send(p.call) // Next tells why, if it failed
	frame, err := p.process.Next()
	if err != nil {
		return nil, unfinished(err)
	}
	var described struct {
		Resources []struct {
			Name     string
			Hints    json.RawMessage
			Selected bool
		}
	}
	if err := json.Unmarshal(frame.Message, &described); err != nil || described.Resources == nil { // a plain function
		return p.known, err
	}
	p.known, p.open = nil, true
	var names []string
	for _, r := range described.Resources {
		hints, err := manifest.ParseHints(r.Hints)
		if err != nil {
			return nil, fmt.Errorf("resource %s: %w", r.Name, err)
		}
		isListed := slices.ContainsFunc(p.listed, func(l *manifest.CustomResource) bool { return l.Name == r.Name })
		p.known = append(p.known, source.Resource{Name: r.Name, Hints: p.hints(r.Name, hints), Unselected: !r.Selected && !isListed, Stateful: true})
		names = append(names, r.Name)
	}
	for _, r := range p.listed {
		if !slices.Contains(names, r.Name) {
			return nil, fmt.Errorf("%s has no resource %q%s", p.config.Type, r.Name, manifest.Suggest(r.Name, names))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no resources", p.config.Type)
	}
	return p.known, nil
}

// watch ends the interpreter if ctx ends before the result is called.
func (p *Python) watch(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() { p.shutdown(context.Cause(ctx)) })
}

// unfinished keeps a sys.exit(0) halfway from passing for a complete source.
func unfinished(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return errors.New("the interpreter exited before the source was finished")
	}
	return err
}

// Read implements source.Source.
func (p *Python) Read(ctx context.Context, run source.Run, _ source.Split, sink source.Sink) error {
	defer p.watch(ctx)()
	out, err := p.output(run, sink, nil)
	if err != nil {
		return err
	}
	if out.request.State[""], err = copyState(run.State("")); err != nil {
		return err
	}
	delete(out.request.State[""], "resources")
	_ = p.process.Send(out.request)
	s := stream{output: out, origin: p.call.File, trusted: true}
	s.lines = func(data []byte, line int64) record.Batch {
		return newTypedBatch(data, p.call.File+", resource "+s.current, p.call.Mark, line)
	}
	if err := s.readAll(p.process); err != nil || !s.ended {
		return unfinished(err)
	}
	return nil
}

// Close implements source.Source.
func (p *Python) Close() error {
	if p.process != nil {
		p.process.Close()
	}
	return nil
}
