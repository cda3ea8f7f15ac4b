package normalize

import (
	"sync"

	"silt/internal/parquet"
	"silt/internal/schema"
)

// Output is a normalized batch.
type Output struct {
	Epoch     int64
	Guesses   []Guess
	Tables    []Rows
	Marked    bool // some rows have a load.Mark
	Discarded map[Cause]*Tally

	columns []*parquet.Column // kept between uses, the first `lent` of them in this one
	lent    int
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
	return out
}

// Release gives the output's memory to a later batch.
func (o *Output) Release() { outputs.Put(o) }

func (o *Output) column(def schema.Column) *parquet.Column {
	if o.lent == len(o.columns) {
		o.columns = append(o.columns, new(parquet.Column))
	}
	c := o.columns[o.lent]
	o.lent++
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
