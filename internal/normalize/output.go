package normalize

import (
	"sync"

	"silt/internal/parquet"
	"silt/internal/record"
	"silt/internal/schema"
)

// Output is a normalized batch.
type Output struct {
	Epoch     int64
	Guesses   []Guess
	Tables    []Rows
	Marked    bool // some rows have a load.Mark
	Discarded map[Cause]*Tally

	// columns are kept between uses. Each goes back to the column that it last
	// held, so that none grows to the size of the largest.
	columns map[[2]string]*parquet.Column
}

// Rows are a batch's rows for one table.
type Rows struct {
	Table   string
	Count   int
	Columns []*parquet.Column
}

// Cause is why something was left out of a table.
type Cause struct{ Table, Reason string }

// Tally counts what was left out.
type Tally struct{ Rows, Values int64 }

var outputs = sync.Pool{New: func() any { return new(Output) }}

func newOutput(epoch int64) *Output {
	out := outputs.Get().(*Output)
	*out = Output{Epoch: epoch, columns: out.columns}
	if out.columns == nil || len(out.columns) > 2*MaxColumns {
		out.columns = map[[2]string]*parquet.Column{}
	}
	return out
}

// Bytes is the size of the rows.
func (o *Output) Bytes() (size int) {
	for _, rows := range o.Tables {
		for _, c := range rows.Columns {
			size += c.Size()
		}
	}
	return size
}

// Release gives the output's memory to a later batch, unless that is more than batches need.
func (o *Output) Release() {
	if o.Bytes() > 2*record.LargeBatch {
		for _, c := range o.columns {
			*c = parquet.Column{} // workers may still point to it
		}
	}
	outputs.Put(o)
}

func (o *Output) column(table string, def schema.Column) *parquet.Column {
	id := [2]string{table, def.Name}
	c := o.columns[id]
	if c == nil {
		c = new(parquet.Column)
		o.columns[id] = c
	}
	c.Reset(def)
	return c
}

func (o *Output) discard(table, reason string) *Tally {
	if o.Discarded == nil {
		o.Discarded = map[Cause]*Tally{}
	}
	cause := Cause{table, reason}
	if o.Discarded[cause] == nil {
		o.Discarded[cause] = &Tally{}
	}
	return o.Discarded[cause]
}
