// Package env holds what every part of a run is told about its surroundings.
package env

import (
	"log/slog"
	"runtime"
	"sync"

	"silt/manifest"
)

// Env is resolved once from the project and passed down.
type Env struct {
	Root     string // the project's folder
	Dir      string // .silt/<profile>; it may not exist yet, and may be deleted between runs
	Runtime  manifest.Runtime
	Log      *slog.Logger
	Progress Progress
	// Parallel is how many runs, with this one, a scheduler may have going at once while it lasts. 0 is as 1.
	Parallel int
	// Variables are what getvariable gives in DuckDB.
	Variables map[string]any
}

// New returns an Env that is silent and uses every core.
func New(root, dir string) Env {
	return Env{Root: root, Dir: dir, Log: slog.New(slog.DiscardHandler), Progress: Silent{}}
}

// Workers is the number of cores to keep busy.
func (e Env) Workers() int {
	if e.Runtime.Workers > 0 {
		return e.Runtime.Workers
	}
	return runtime.GOMAXPROCS(0)
}

// Begin announces a run, or a dataset that is open for queries, until end is called.
// It takes a share of the process's memory, and deletes the scratch folders of killed runs.
func (e Env) Begin() (end func()) {
	e.sweep()
	running.Add(1)
	return sync.OnceFunc(func() { running.Add(-1) })
}

// Progress shows long work to a user. Its methods may be called from any goroutine.
type Progress interface {
	// Start announces a task. totalBytes is 0 when it is not known.
	Start(label string, totalBytes int64) Task
}

// Task is work that has been announced.
type Task interface {
	Add(rows, bytes int64)
	Done()
}

// Silent is a Progress that shows nothing.
type Silent struct{}

// Start implements Progress.
func (Silent) Start(string, int64) Task { return Silent{} }

// Add implements Task.
func (Silent) Add(int64, int64) {}

// Done implements Task.
func (Silent) Done() {}
