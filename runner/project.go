// Package runner is silt's Go API: it opens a project under a profile, runs its
// entities and reads its datasets. No error or log line of it holds a secret.
package runner

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"silt/internal/env"
	"silt/internal/fault"
	"silt/manifest"
	"silt/profiles"
)

// localFolder holds caches, packages and traces. It can always be deleted.
const localFolder = ".silt"

// Project is a manifest resolved under one profile. It is safe for concurrent use.
type Project struct {
	manifest *manifest.Project
	config   *profiles.Config
	env      env.Env

	profile         string
	temporalAddress string
	environ         []string
	log             slog.Handler
	progress        Progress
	goSteps         map[string]map[string]GoStep // by transformation and name

	goSources map[string]SourceFunc
	unpack    func(path string) (dir string, err error)
}

// Progress shows long work to a user.
type Progress = env.Progress

// Task is work that has been announced to a Progress.
type Task = env.Task

// Option changes how a project is opened.
type Option func(*Project)

// WithProfile chooses a profile. "" leaves the choice to SILT_PROFILE, the pin and the manifest.
func WithProfile(name string) Option {
	return func(p *Project) {
		if name != "" {
			p.profile = name
		}
	}
}

// WithEnviron takes settings and {env.X} from these variables in place of the process's.
func WithEnviron(environ []string) Option { return func(p *Project) { p.environ = environ } }

// WithLog sends messages at runtime.log_level and above to a handler. By default they are dropped.
func WithLog(handler slog.Handler) Option { return func(p *Project) { p.log = handler } }

// WithProgress announces long work.
func WithProgress(progress Progress) Option { return func(p *Project) { p.progress = progress } }

// Open reads the project in a folder or a manifest file; "" searches upwards
// from the working directory. Mistakes in it come back as manifest.Problems. A
// missing setting fails only the calls that need its source or destination.
func Open(path string, options ...Option) (*Project, error) {
	p, err := read(path, options)
	if err != nil {
		return nil, err
	}
	fatal := p.config.Problems.Where(func(problem manifest.Problem) bool {
		return problem.Class != manifest.Absent || !problem.Within("sources") && !problem.Within("destinations")
	})
	if len(fatal) > 0 {
		return nil, p.config.Problems
	}
	return p, nil
}

// read opens a project whatever its problems.
func read(path string, options []Option) (*Project, error) {
	p := &Project{environ: os.Environ(), log: slog.DiscardHandler, progress: env.Silent{}}
	for _, option := range options {
		option(p)
	}
	if p.unpack != nil {
		var err error
		if path, err = p.unpack(path); err != nil {
			return nil, err
		}
	}
	file, err := profiles.Find(path)
	if err != nil {
		return nil, err
	}
	config, err := profiles.Load(file, p.profile, p.environ)
	if err != nil {
		return nil, err
	}
	return p.under(config), nil
}

// under returns a copy of the project with another configuration.
func (p *Project) under(config *profiles.Config) *Project {
	q := *p
	q.config, q.manifest = config, config.Project
	q.env = env.New(config.Root, filepath.Join(config.Root, localFolder, q.manifest.ProfileDir()))
	q.env.Runtime, q.env.Progress, q.env.Parallel = q.manifest.Runtime, p.progress, p.env.Parallel
	q.env.Log = slog.New(leveled{config.Secrets.Handler(p.log), logLevels[q.manifest.Runtime.LogLevel]})
	return &q
}

// forPipeline returns the project with the settings that are given under a pipeline's name.
func (p *Project) forPipeline(name string) *Project {
	if config := p.config.ForPipeline(name); config != p.config {
		return p.under(config)
	}
	return p
}

// Manifest returns the resolved manifest. Do not change it.
func (p *Project) Manifest() *manifest.Project { return p.manifest }

// Redact masks the project's secrets in text.
func (p *Project) Redact(text string) string { return p.config.Secrets.Text(text) }

func (p *Project) redact(err error) error { return p.config.Secrets.Error(err) }

// Hint returns the user's next step after an error, or "".
func Hint(err error) string { return fault.Hint(err) }

var logLevels = map[string]slog.Level{
	"DEBUG": slog.LevelDebug, "WARNING": slog.LevelWarn, "ERROR": slog.LevelError, "CRITICAL": slog.LevelError + 4,
}

type leveled struct {
	slog.Handler
	least slog.Level
}

func (l leveled) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= l.least && l.Handler.Enabled(ctx, level)
}

func (l leveled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return leveled{l.Handler.WithAttrs(attrs), l.least}
}

func (l leveled) WithGroup(name string) slog.Handler {
	return leveled{l.Handler.WithGroup(name), l.least}
}
