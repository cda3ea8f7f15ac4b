package transformations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/record"
	"silt/internal/rowstep"
	"silt/internal/schema"
	"silt/manifest"
)

// keptColumn says in a step's files whether a row passed the filter.
const keptColumn = "kept"

// evaluation is one run of an Arrow step. Only the columns that expressions read
// are decoded; those that pass through stay in Arrow.
type evaluation struct {
	*arrowStep
	read     []duck.Described // what expressions read
	passed   []duck.Described
	computed []*computed
	outputs  []output
}

// output is a column of the result: one of passed, or else computed.
type output struct {
	name     string
	passed   int
	computed *computed
}

func (a *arrowStep) run(ctx context.Context, g *graph, tables map[lineage.Ref]lineage.Flow) (*cache.Result, error) {
	available, err := g.session.DB.Describe(ctx, "FROM "+a.from.SQL())
	if err != nil {
		return nil, a.errorAt(-1, err)
	}
	e := &evaluation{arrowStep: a}
	if err := e.lay(available); err != nil {
		return nil, err
	}
	result, from := &cache.Result{Flow: tables[a.from]}, "("+e.query()+")"
	if len(e.computed) > 0 || a.filter != nil {
		out, err := newSink(g.session)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(e.stream(ctx, g.session, out), out.close()); err != nil {
			if cause := g.blameUses(ctx, a.uses, map[*step]bool{}); cause != nil {
				return nil, cause
			}
			return nil, err
		}
		from = duck.Parquet(out.paths) + " WHERE " + keptColumn
	}
	columns := duck.List(e.outputs, func(o output) string {
		if o.computed == nil {
			return fmt.Sprintf("CAST(p%d AS %s) AS %s", o.passed, e.passed[o.passed].Type, duck.Ident(o.name))
		}
		if !o.computed.seen {
			result.Untyped = append(result.Untyped, o.name)
		}
		return fmt.Sprintf("CAST(%s AS %s) AS %s", o.computed.field, duck.Type(schema.Column{Type: o.computed.finalType()}), duck.Ident(o.name))
	})
	if err := g.define(ctx, a.step, "SELECT "+columns+" FROM "+from); err != nil {
		return nil, a.errorAt(-1, err)
	}
	return result, nil
}

// lay decides which columns are read, passed on and computed.
func (e *evaluation) lay(available []duck.Described) error {
	byName, names := map[string]duck.Described{}, []string{}
	pass := func(name string, c duck.Described) output {
		e.passed = append(e.passed, c)
		return output{name: name, passed: len(e.passed) - 1}
	}
	for _, c := range available {
		if byName[c.Name], names = c, append(names, c.Name); e.keep {
			e.outputs = append(e.outputs, pass(c.Name, c))
		}
	}
	for _, f := range e.formulas() {
		for _, name := range f.reads {
			c, ok := byName[name]
			if !ok {
				return e.errorAt(f.offset, fmt.Errorf("%s has no column %s%s", e.from, name, manifest.Suggest(name, names)))
			}
			if (f == e.filter || !f.passes()) && !slices.Contains(e.read, c) {
				e.read = append(e.read, c)
			}
		}
	}
	for _, f := range e.columns {
		o := output{name: f.name}
		if f.passes() {
			o = pass(f.name, byName[f.reads[0]])
		} else {
			o.computed = newComputed(f, "c"+strconv.Itoa(len(e.computed)), byName)
			e.computed = append(e.computed, o.computed)
		}
		if i := slices.IndexFunc(e.outputs, func(other output) bool { return strings.EqualFold(other.name, o.name) }); i >= 0 {
			e.outputs[i] = o
		} else {
			e.outputs = append(e.outputs, o)
		}
	}
	return nil
}

// query selects a constant, then what expressions read, then what passes through.
func (e *evaluation) query() string {
	columns := []string{"true AS " + keptColumn}
	for i, c := range e.read {
		columns = append(columns, fmt.Sprintf("CAST(%s AS %s) AS r%d", duck.Ident(c.Name), duck.Type(duck.Column(c.Name, c.Type)), i))
	}
	for i, c := range e.passed {
		value := duck.Ident(c.Name)
		if stored := duck.Column(c.Name, c.Type); stored.Type != schema.JSON { // Parquet has no enum or interval
			value = "CAST(" + value + " AS " + duck.Type(stored) + ")"
		}
		columns = append(columns, fmt.Sprintf("%s AS p%d", value, i))
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + e.from.SQL()
}

// evaluated is a batch with the values that were computed for it.
type evaluated struct {
	batch  arrow.RecordBatch
	kept   []bool
	values [][]any
	err    error
	done   chan struct{}
}

// stream evaluates batches on every core and writes them in their order.
func (e *evaluation) stream(ctx context.Context, s *cache.Session, out *sink) error {
	group, ctx := errgroup.WithContext(ctx)
	reader, err := s.DB.Arrow(ctx, e.query())
	if err != nil {
		return e.errorAt(-1, err)
	}
	defer reader.Release()
	queue := make(chan *evaluated, s.Env.Workers())
	enqueue := func(batch arrow.RecordBatch, first int64) {
		work := &evaluated{batch: batch, done: make(chan struct{})}
		queue <- work
		go func() {
			work.err = e.evaluate(work, first)
			close(work.done)
		}()
	}
	group.Go(func() error {
		defer close(queue)
		rows := int64(0)
		for ; reader.Next(); rows += reader.RecordBatch().NumRows() {
			reader.RecordBatch().Retain()
			enqueue(reader.RecordBatch(), rows+1)
		}
		if reader.Err() != nil {
			return e.errorAt(-1, reader.Err())
		}
		if rows == 0 { // the columns must exist all the same
			builder := array.NewRecordBuilder(memory.DefaultAllocator, reader.Schema())
			defer builder.Release()
			enqueue(builder.NewRecordBatch(), 1)
		}
		return nil
	})
	failed := false
	for work := range queue {
		if <-work.done; !failed && work.err == nil {
			work.err = e.write(work, out)
		}
		if work.batch.Release(); !failed && work.err != nil {
			failed = true
			group.Go(func() error { return work.err })
		}
	}
	return group.Wait()
}

func (e *evaluation) evaluate(work *evaluated, first int64) error {
	rows := work.batch.NumRows()
	work.kept, work.values = make([]bool, 0, rows), make([][]any, len(e.computed))
	for i := range work.values {
		work.values[i] = make([]any, rows)
	}
	fields := work.batch.Schema().Fields()[:1+len(e.read)]
	keys, documents := map[string]string{}, map[string]bool{}
	for i, c := range e.read {
		keys[c.Name], documents[c.Name] = fields[1+i].Name, duck.Column(c.Name, c.Type).Type == schema.JSON
	}
	wanted := array.NewRecordBatch(arrow.NewSchema(fields, nil), work.batch.Columns()[:len(fields)], rows)
	defer wanted.Release()
	batch := record.Arrow(e.file, first, wanted)
	defer batch.Release()
	var row record.Row
	lookup := func(name string) any {
		i := row.Member(0, keys[name])
		if i < 0 {
			return nil
		}
		if documents[name] && row.Tokens[i].Kind != record.Null {
			row.Tokens[i].Kind = record.JSON
		}
		return rowstep.Value(&row, i)
	}
	return batch.Decode(&row, record.VisitFunc(func(*record.Row) (err error) {
		fail := func(f *formula, err error) error {
			return e.errorAt(f.offset, fmt.Errorf("row %d of %s: %w", row.Line, e.from, err))
		}
		kept := true
		if e.filter != nil {
			if kept, err = e.filter.expr.Test(lookup); err != nil {
				return fail(e.filter, err)
			}
		}
		for i := 0; kept && i < len(e.computed); i++ {
			value, err := e.computed[i].expr.Eval(lookup)
			if err == nil {
				work.values[i][len(work.kept)], err = storable(value)
			}
			if err != nil {
				return fail(e.computed[i].formula, err)
			}
		}
		work.kept = append(work.kept, kept)
		return nil
	}))
}

func (e *evaluation) write(work *evaluated, out *sink) error {
	kept := array.NewBooleanBuilder(memory.DefaultAllocator)
	defer kept.Release()
	kept.AppendValues(work.kept, nil)
	fields, columns := []arrow.Field{{Name: keptColumn, Type: arrow.FixedWidthTypes.Boolean}}, []arrow.Array{kept.NewArray()}
	defer columns[0].Release()
	for i, c := range e.computed {
		column, err := c.array(work.values[i])
		if err != nil {
			return e.errorAt(c.offset, err)
		}
		defer column.Release()
		fields, columns = append(fields, arrow.Field{Name: c.field, Type: column.DataType(), Nullable: true}), append(columns, column)
	}
	passed := 1 + len(e.read)
	fields, columns = append(fields, work.batch.Schema().Fields()[passed:]...), append(columns, work.batch.Columns()[passed:]...)
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, work.batch.NumRows())
	defer batch.Release()
	return out.write(batch)
}
