package runner

import (
	"context"
	"maps"

	"silt/internal/source"
	"silt/internal/source/custom"
	"silt/internal/source/deltatable"
	"silt/internal/source/files"
	"silt/internal/source/rest"
	"silt/internal/source/sqldb"
	"silt/manifest"
)

// SourceFunc is a source written in Go. If it returns an error, nothing is loaded.
type SourceFunc = custom.Func

// SourceRequest tells a SourceFunc its settings, its state and what the run wants.
type SourceRequest = custom.Request

// SourceBounds are the ends of a cursor's range.
type SourceBounds = custom.Bounds

// SourceWriter takes the rows and the new state of a SourceFunc.
type SourceWriter = custom.Writer

// WithSource lets the manifest name a Go function as a source's type. The
// source's other keys become its settings.
func WithSource(typeName string, function SourceFunc) Option {
	return func(p *Project) {
		if p.goSources == nil {
			p.goSources = map[string]SourceFunc{}
		}
		p.goSources[typeName] = function
	}
}

// openSource lists every kind of source. Only that of files connects at once.
func (p *Project) openSource(ctx context.Context, config *manifest.Source) (source.Source, error) {
	switch {
	case config.Files != nil && deltatable.Handles(ctx, config):
		return deltatable.Open(ctx, p.env, config)
	case config.Files != nil:
		return files.Open(ctx, p.env, config)
	case config.REST != nil:
		return asSource(rest.Open(p.env, config))
	case config.SQL != nil:
		return asSource(sqldb.Open(p.env, config))
	case config.Program != nil:
		return asSource(custom.OpenProgram(p.env, config))
	}
	settings := p.config.SourceSettings(config)
	if function := p.goSources[config.Type]; function != nil {
		maps.Copy(settings, config.Custom.Arguments)
		return custom.OpenGo(config, function, settings), nil
	}
	return asSource(custom.OpenPython(p.env, config, settings))
}

// asSource keeps a nil pointer from becoming a source that is not nil.
func asSource[S source.Source](s S, err error) (source.Source, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// sourceProblems finds what only a source's own kind can see, without connecting.
func (p *Project) sourceProblems(ctx context.Context) (problems manifest.Problems) {
	reported := p.expressionProblems(ctx)
	for _, config := range p.manifest.Sources {
		path, q := "sources."+config.Name, p.forSource(config.Name)
		config, err := q.source(config.Name)
		if err != nil || len(reported.Where(func(r manifest.Problem) bool { return r.Within(path) })) > 0 {
			continue
		}
		if config.REST == nil && config.SQL == nil && config.Program == nil && config.Custom == nil { // files, or a type that was refused
			continue
		}
		opened, err := q.openSource(ctx, config)
		if err == nil {
			err = opened.Close()
		}
		problems = append(problems, problemAt(config.Pos, path, err)...)
	}
	return problems
}
