package transformations

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/cache"
	"silt/internal/child"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/python"
)

//go:embed step_shim.py
var stepShim string

// partValues bounds what Python is sent at a time.
const partValues = 1 << 20

// request is a message from step_shim.py.
type request struct {
	Table   string
	Columns []string
	SQL     string
	Next    *int

	Done     bool
	Files    []string
	Untyped  []string
	Combines string // a call in the code that combines rows
}

// pythonRun serves one run of a Python step, and learns from it what the step reads.
type pythonRun struct {
	*step
	graph   *graph
	process *child.Process
	readers []array.RecordReader
	flows   []lineage.Flow
	failed  error // of a step that it read
}

func (st *step) readPython() {
	st.fingerprint = cache.Fingerprint(st.text, st.fingerprint)
	st.make = func(ctx context.Context, g *graph, _ map[lineage.Ref]lineage.Flow) (*cache.Result, error) {
		r := &pythonRun{step: st, graph: g}
		done, err := r.run(ctx)
		if r.failed != nil {
			return nil, r.failed
		} else if err != nil {
			return nil, st.errorAt(-1, err)
		}
		result, err := g.defineFiles(ctx, st, done.Files, done.Untyped)
		if err != nil {
			return nil, err
		}
		if result.Flow = lineage.Opaque(st.file, r.flows...); done.Combines != "" {
			result.Flow = result.Flow.Risk(st.file + " combines rows with " + done.Combines)
		}
		return result, nil
	}
}

func (r *pythonRun) run(ctx context.Context) (done request, err error) {
	folder, err := r.graph.session.Scratch()
	if err != nil {
		return done, err
	}
	if r.process, err = python.Start(ctx, r.graph.session.Env, r.graph.t.Config.Python, stepShim); err != nil {
		return done, err
	}
	defer func() {
		r.process.Close()
		for _, reader := range r.readers {
			if reader != nil {
				reader.Release()
			}
		}
	}()
	_ = r.process.Send(map[string]string{"path": r.path, "folder": folder}) // Next tells why a send fails
	for {
		frame, err := r.process.Next()
		if errors.Is(err, io.EOF) {
			if !done.Done {
				return done, errors.New("the step exited before it had finished")
			}
			return done, nil
		}
		var req request
		if err == nil {
			err = json.Unmarshal(frame.Message, &req)
		}
		if err != nil {
			return done, err
		}
		if req.Done {
			done = req
		} else if err := r.answer(ctx, req); err != nil {
			if failed, ok := errors.AsType[failedStep](err); ok {
				r.failed = failed
				return done, err
			}
			message := err.Error()
			if hint := fault.Hint(err); hint != "" {
				message += ". " + hint
			}
			_ = r.process.Send(map[string]string{"failed": message})
		}
	}
}

func (r *pythonRun) answer(ctx context.Context, req request) error {
	if req.Next != nil {
		return r.sendPart(*req.Next)
	}
	db, text := r.graph.session.DB, req.SQL
	if req.Table != "" && len(req.Columns) > 0 {
		text = "SELECT " + duck.Idents(req.Columns)
	}
	if req.Table != "" {
		text += " FROM " + lineage.RefOf(req.Table).SQL()
	}
	q, err := lineage.Parse(ctx, db, text)
	if err != nil {
		return err
	}
	tables, err := r.graph.readAll(ctx, r.step, usesOf(q), func(_ int, err error) error { return err })
	if err != nil {
		return err
	}
	reader, err := db.Arrow(ctx, text)
	if err != nil {
		return err
	}
	r.readers, r.flows = append(r.readers, reader), append(r.flows, q.Flow(ctx, db, r.file, tables))
	_ = r.process.Send(map[string]int{"reader": len(r.readers) - 1})
	return nil
}

func (r *pythonRun) sendPart(index int) error {
	if index < 0 || index >= len(r.readers) || r.readers[index] == nil {
		return errors.New("the table has been read to its end")
	}
	reader := r.readers[index]
	var batches []arrow.RecordBatch
	more := true
	for values := int64(0); values < partValues; {
		if more = reader.Next(); !more {
			break
		}
		batch := reader.RecordBatch()
		batch.Retain()
		defer batch.Release()
		batches, values = append(batches, batch), values+batch.NumRows()*batch.NumCols()
	}
	if reader.Err() != nil {
		return reader.Err()
	}
	part, err := array.NewRecordReader(reader.Schema(), batches)
	if err != nil {
		return err
	}
	defer part.Release()
	if !more {
		r.readers[index] = nil
		defer reader.Release()
	}
	_ = r.process.Send(map[string]bool{"more": more})
	_ = r.process.SendArrow(part)
	return nil
}
