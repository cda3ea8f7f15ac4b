package transformations

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/cache"
	"silt/internal/lineage"
)

// GoStep is a step written as a Go function.
type GoStep struct {
	// Reads names its tables, such as new.events or another step.
	Reads []string
	// Version stands for the code: a new value rebuilds the outputs.
	Version string
	// Run gets a reader for each of Reads, under that name, and passes its
	// result to emit, from one goroutine at a time. silt releases the readers.
	// emit is done with a batch when it returns.
	Run func(ctx context.Context, tables map[string]array.RecordReader, emit func(arrow.RecordBatch) error) error
}

func (code GoStep) step(name string) *step {
	st := &step{name: strings.ToLower(name), kind: goKind, file: "Go step " + name, fingerprint: cache.Fingerprint(code.Reads, code.Version)}
	for _, table := range code.Reads {
		st.uses = append(st.uses, lineage.Use{Ref: lineage.RefOf(table)})
	}
	st.make = func(ctx context.Context, g *graph, tables map[lineage.Ref]lineage.Flow) (*cache.Result, error) {
		out, err := newSink(g.session)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(code.call(ctx, g.session, out), out.close()); err != nil {
			return nil, st.errorAt(-1, err)
		}
		result, err := g.defineFiles(ctx, st, out.paths, out.untyped())
		if err != nil {
			return nil, err
		}
		var flows []lineage.Flow
		for _, use := range st.uses {
			flows = append(flows, tables[use.Ref])
		}
		result.Flow = lineage.Opaque(st.file, flows...)
		return result, nil
	}
	return st
}

func (code GoStep) call(ctx context.Context, s *cache.Session, out *sink) (err error) {
	readers := map[string]array.RecordReader{}
	var failed error // of emit, in case Run does not look
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v", problem)
		}
		for name, reader := range readers {
			if err == nil && reader.Err() != nil { // to Run it may have looked like the end
				err = fmt.Errorf("%s: %w", name, reader.Err())
			}
			reader.Release()
		}
		if err == nil {
			err = failed
		}
	}()
	for _, name := range code.Reads {
		if readers[name] != nil {
			continue
		}
		reader, err := s.DB.Arrow(ctx, "FROM "+lineage.RefOf(name).SQL())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		readers[name] = reader
	}
	return code.Run(ctx, readers, func(batch arrow.RecordBatch) error {
		if failed == nil {
			failed = out.write(batch)
		}
		return failed
	})
}
