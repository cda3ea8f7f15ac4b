// Package cli is the silt command: arguments in, text and exit codes out. It is
// public so that a program can embed it with a project, sources and steps of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"silt/internal/env"
	"silt/manifest"
	"silt/profiles"
	"silt/runner"
)

// The exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1   // a run, a check or a query failed
	ExitUsage       = 2   // the command line is wrong
	ExitProject     = 3   // the manifest or its settings are wrong or missing
	ExitInterrupted = 130 // Ctrl-C or SIGTERM
)

// App is the command with its surroundings.
type App struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Options apply to the project that a command opens.
	Options []runner.Option

	// ownsProcess lets the project's runtime settings limit the whole process.
	ownsProcess bool
}

// Main runs the command line of this process, and exits.
func Main(options ...runner.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	exitAfterSIGTERM()
	app := App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Options: options, ownsProcess: true}
	os.Exit(app.Run(ctx, os.Args[1:]))
}

// Run runs one command, such as ["pipeline", "p", "run"], and returns its exit code.
func (a App) Run(ctx context.Context, args []string) int {
	c := &call{ctx: ctx, app: a, stdin: a.Stdin, stdout: a.Stdout, stderr: a.Stderr, console: newConsole(a.Stderr)}
	if c.console.terminal && isTerminal(a.Stdout) {
		c.stdout = aboveBars{c.console, a.Stdout}
	}
	err := c.dispatch(args)
	c.console.close()
	if err == nil {
		return ExitOK
	}
	code := exitCode(err)
	if ctx.Err() != nil {
		code, err = ExitInterrupted, errors.New("interrupted")
	}
	c.printError(err, code)
	return code
}

// usageError is a mistake on the command line.
type usageError struct{ message, hint string }

func (u usageError) Error() string { return u.message }

func usagef(hint, format string, args ...any) error {
	return usageError{fmt.Sprintf(format, args...), hint}
}

func exitCode(err error) int {
	if _, ok := errors.AsType[usageError](err); ok || errors.Is(err, runner.ErrUnknownName) {
		return ExitUsage
	}
	if _, ok := errors.AsType[manifest.Problems](err); ok || errors.Is(err, profiles.ErrNoProject) {
		return ExitProject
	}
	return ExitFailed
}

func (c *call) printError(err error, code int) {
	message, hint := err.Error(), runner.Hint(err)
	if usage, ok := errors.AsType[usageError](err); ok {
		hint = usage.hint
	}
	if c.project != nil {
		message, hint = c.project.Redact(message), c.project.Redact(hint)
	}
	if c.json && !c.printedJSON {
		_ = c.printJSON(map[string]any{"error": message, "hint": hint, "exit_code": code})
	}
	// Problems start with their positions, which editors follow.
	if problems, ok := errors.AsType[manifest.Problems](err); ok && problems.Error() == err.Error() {
		c.console.line(escapeLines(message))
		message = "the project has " + count(int64(len(problems)), "problem")
	}
	c.console.failure(message, hint)
}

// limitProcess holds the Go runtime to the project's cores and memory.
func limitProcess(settings manifest.Runtime) {
	if settings.Workers > 0 {
		runtime.GOMAXPROCS(min(settings.Workers, runtime.GOMAXPROCS(0)))
	}
	if settings.MemoryLimit > 0 {
		// DuckDB's memory is not Go's, and has a share of its own.
		debug.SetMemoryLimit(int64(settings.MemoryLimit) / 2)
	} else {
		// Large records leave garbage, which must be collected before the heap has doubled.
		debug.SetMemoryLimit(min(env.Env{Runtime: settings}.Memory()*3/4, debug.SetMemoryLimit(-1)))
	}
}

// version is set by `make dist`.
var version string

// Version is the release, or else the commit, that this program was built from.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
