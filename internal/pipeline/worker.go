package pipeline

import (
	"silt/internal/cursor"
	"silt/internal/normalize"
	"silt/internal/record"
	"silt/internal/source"
)

// piece is a chunk on its way from a source into the load, or a change of state.
type piece struct {
	source.Chunk
	resource *resource
	window   *cursor.Window
	ids      normalize.IDs
	patch    *Patch
	ready    chan struct{}
	lane     *lane
	weight   int // in the backlog
	result
}

// result is what a worker made of a chunk.
type result struct {
	out      *normalize.Output
	reach    cursor.Reach
	rows     int64
	excluded int64
	passed   map[string]int // rows of an earlier sample
	sampled  []any          // rows of this run's
	err      error
}

func (p *piece) release() {
	if p.out != nil {
		p.out.Release()
	}
	if p.Batch != nil {
		p.Batch.Release()
	}
	p.out, p.Batch = nil, nil
}

// worker takes a chunk's rows through the cursor to the normalizer.
type worker struct {
	normalizer *normalize.Worker
	tracker    cursor.Tracker
	row        record.Row
	hash       []byte

	limit    int64
	piece    *piece
	sampling bool
}

// keptTokens is how many a worker keeps room for from one piece to the next.
const keptTokens = 1 << 18

func (x *extraction) newWorker() *worker {
	row := record.Row{MaxValues: record.ValuesWithin(x.job.Env.Memory())}
	return &worker{normalizer: x.model.NewWorker(), row: row, limit: x.job.Limit}
}

func (w *worker) process(p *piece) {
	w.piece, w.sampling = p, w.limit > 0 || p.resource.sample.outstanding()
	if batch, ok := p.Batch.(record.Columnar); ok && p.window == nil && !w.sampling {
		done := false
		w.normalize(func() error {
			var rows int
			rows, done = w.normalizer.AddColumns(batch.Columns())
			p.rows = int64(rows)
			return nil
		})
		if done {
			return
		}
	}
	w.normalize(func() error { return p.Batch.Decode(&w.row, w) })
	if cap(w.row.Tokens) > keptTokens || record.Size(p.Batch) > record.LargeBatch {
		w.row = record.Row{MaxValues: w.row.MaxValues} // or it would keep that memory to the end
	}
}

// normalize replaces the piece's result with that of the rows that add gives the normalizer.
func (w *worker) normalize(add func() error) {
	p := w.piece
	if p.out != nil {
		p.out.Release()
	}
	p.result = result{}
	w.tracker.Reset(p.window)
	if p.err = w.normalizer.Begin(p.resource.rules, p.Batch, p.ids); p.err == nil {
		p.err = add()
	}
	p.out, p.reach = w.normalizer.End(), w.tracker.Reach()
}

// Row implements record.Visitor.
func (w *worker) Row(row *record.Row) error {
	p := w.piece
	if w.limit > 0 && p.resource.rows+p.rows >= w.limit {
		return source.ErrEnough
	}
	if p.window != nil {
		verdict, err := w.tracker.Judge(row)
		if err != nil {
			return w.Bad(&record.BadRow{Origin: p.Batch.Origin(), Line: row.Line, Raw: string(row.AppendJSON(nil, 0)), Err: err})
		}
		if verdict == cursor.Excluded {
			p.excluded++
		}
		if verdict != cursor.Admitted {
			return nil
		}
	}
	if w.sampling && w.sampledBefore(row) {
		return nil
	}
	if p.rows++; !p.resource.wanted {
		return nil
	}
	return w.normalizer.Add(row)
}

// Bad implements record.Visitor.
func (w *worker) Bad(bad *record.BadRow) error { return w.normalizer.Reject(bad) }

func (w *worker) sampledBefore(row *record.Row) bool {
	p := w.piece
	w.hash = appendRowHash(w.hash, row)
	if p.passed[string(w.hash)] < p.resource.sample.count(w.hash) {
		if p.passed == nil {
			p.passed = map[string]int{}
		}
		p.passed[string(w.hash)]++
		return true
	}
	if w.limit > 0 {
		p.sampled = append(p.sampled, string(w.hash))
	}
	return false
}
