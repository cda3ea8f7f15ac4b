package duck

/*
#include <stdint.h>
#include <stdlib.h>

// The Go bindings offer these two functions of DuckDB's C API only under a build tag.
void *duckdb_to_arrow_schema(void *options, void *types, const char **names, uint64_t count, void *out);
void *duckdb_data_chunk_to_arrow(void *options, void *chunk, void *out);
*/
import "C"

import (
	"context"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	api "github.com/duckdb/duckdb-go-bindings"
)

// Arrow streams the result of one query, in batches of up to 2,048 rows that
// stay valid while they are retained. It does not see temporary tables.
// Release the reader before the instance is closed.
func (db *DB) Arrow(ctx context.Context, query string) (array.RecordReader, error) {
	s := &stream{ctx: ctx}
	s.refs.Store(1)
	if api.Connect(db.handle, &s.conn) == api.StateError {
		return nil, errors.New("DuckDB refused a connection")
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { api.Interrupt(s.conn); close(interrupted) })
	s.stopWatching = func() {
		if !stop() {
			<-interrupted
		}
	}
	if err := s.start(db.setup(), query); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

type stream struct {
	ctx          context.Context
	refs         atomic.Int64
	stopWatching func()

	conn      api.Connection
	statement api.PreparedStatement
	result    *api.Result
	options   api.ArrowOptions
	schema    *arrow.Schema
	batch     arrow.RecordBatch
	err       error
}

func (s *stream) start(setup, query string) error {
	s.result = new(api.Result)
	if api.Query(s.conn, setup, s.result) == api.StateError {
		return s.failure()
	}
	api.DestroyResult(s.result)
	if api.Prepare(s.conn, query, &s.statement) == api.StateError {
		return errors.New(api.PrepareError(s.statement))
	}
	if api.ExecutePreparedStreaming(s.statement, s.result) == api.StateError {
		return s.failure()
	}
	api.ConnectionGetArrowOptions(s.conn, &s.options)

	count := int(api.ColumnCount(s.result))
	types, names := make([]api.LogicalType, count+1), make([]*C.char, count+1)
	for i := range count {
		types[i], names[i] = api.ColumnLogicalType(s.result, api.IdxT(i)), C.CString(api.ColumnName(s.result, api.IdxT(i)))
	}
	defer func() {
		for i := range count {
			api.DestroyLogicalType(&types[i])
			C.free(unsafe.Pointer(names[i]))
		}
	}()
	var exported cdata.CArrowSchema
	err := errorOf(C.duckdb_to_arrow_schema(s.options.Ptr, unsafe.Pointer(&types[0]), &names[0], C.uint64_t(count), unsafe.Pointer(&exported)))
	if err == nil {
		s.schema, err = cdata.ImportCArrowSchema(&exported)
	}
	return err
}

func (s *stream) Next() bool {
	if s.batch != nil {
		s.batch.Release()
		s.batch = nil
	}
	if s.err != nil {
		return false
	}
	chunk := api.FetchChunk(*s.result)
	if chunk.Ptr == nil {
		s.err = s.failure()
		return false
	}
	defer api.DestroyDataChunk(&chunk)
	var exported cdata.CArrowArray
	if s.err = errorOf(C.duckdb_data_chunk_to_arrow(s.options.Ptr, chunk.Ptr, unsafe.Pointer(&exported))); s.err == nil {
		s.batch, s.err = cdata.ImportCRecordBatchWithSchema(&exported, s.schema)
	}
	return s.err == nil
}

// failure returns what ended the result, or nil at its normal end.
func (s *stream) failure() error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	if text := api.ResultError(s.result); text != "" {
		return errors.New(text)
	}
	return nil
}

func errorOf(ptr unsafe.Pointer) error {
	if ptr == nil {
		return nil
	}
	data := api.ErrorData{Ptr: ptr}
	defer api.DestroyErrorData(&data)
	return errors.New(api.ErrorDataMessage(data))
}

func (s *stream) Schema() *arrow.Schema          { return s.schema }
func (s *stream) RecordBatch() arrow.RecordBatch { return s.batch }
func (s *stream) Record() arrow.RecordBatch      { return s.batch }
func (s *stream) Err() error                     { return s.err }
func (s *stream) Retain()                        { s.refs.Add(1) }

func (s *stream) Release() {
	if s.refs.Add(-1) != 0 {
		return
	}
	if s.batch != nil {
		s.batch.Release()
	}
	s.stopWatching()
	api.DestroyArrowOptions(&s.options)
	api.DestroyResult(s.result)
	api.DestroyPrepare(&s.statement)
	api.Disconnect(&s.conn)
}
