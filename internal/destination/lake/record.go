package lake

import (
	"context"
	"encoding/json"
	"time"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/load"
)

// recordFormat is that of new records. Those of format 1 have no summary, commit or tally.
const recordFormat = 2

// outcome is the extension of the empty marker that closes a record.
type outcome string

const (
	unfinished outcome = ""
	done       outcome = ".done"      // its owner knows that it is complete
	recovered  outcome = ".recovered" // someone else completed it
	void       outcome = ".void"      // another program's commit ruled it out, and it was undone
)

// outcomes are in the order in which they count, where a record has several markers.
var outcomes = []outcome{done, void, recovered}

// record is a published commit: all that anyone needs to finish it.
type record struct {
	Format  int    `json:"format"`
	Seq     int64  `json:"seq"`
	Dataset string `json:"dataset"` // random, and the same in all records of a dataset
	Nonce   string `json:"nonce"`   // lets its owner recognise it after a lost reply

	Load *loadRef `json:"load,omitempty"` // nil for a compaction or a drop
	// LastLoad is the greatest completed load before this commit.
	LastLoad string `json:"last_load,omitempty"`
	// LastStamp is the newest time in the name of a schema's file at the last drop.
	LastStamp string `json:"last_stamp,omitempty"`
	// Summary and Tally describe the dataset before this commit.
	Summary   destination.Summary `json:"summary"`
	Tally     tally               `json:"tally,omitzero"`
	LoadsTime int64               `json:"loads_time,omitempty"` // see tally.go
	Commit    *destination.Commit `json:"commit,omitempty"`     // nil if no row changes
	// Unreported are earlier loads that their owners did not see through.
	Unreported []loadRef `json:"unreported,omitempty"`

	Tables []*change `json:"tables,omitempty"`
	// Bookkeeping is written after the tables, a group at a time; _dlt_loads comes last.
	Bookkeeping [][]document `json:"bookkeeping,omitempty"`
	Obsolete    []string     `json:"obsolete,omitempty"` // keys to delete at the end

	outcome outcome
	counted *time.Time // for its owner on disk: the time of _dlt_loads when the tally was made
}

type loadRef struct {
	Seq      int64        `json:"seq"`
	ID       string       `json:"id"`
	Pipeline string       `json:"pipeline"`
	Receipt  load.Receipt `json:"receipt,omitempty"`
}

// change is what a commit does to one table.
type change struct {
	Table  string        `json:"table"`
	Delta  *delta.Change `json:"delta,omitempty"`
	Moves  []move        `json:"moves,omitempty"`
	Delete []string      `json:"delete,omitempty"`
	// Kept says where copies of the deleted files are, for readers of the table's changes.
	Kept map[string]string `json:"kept,omitempty"`

	// These are known only to the owner, which moves the last two to the record.
	log      *delta.Snapshot // as it last read it
	effect   destination.Effect
	obsolete []string
}

type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type document struct {
	Key     string          `json:"key"`
	Content json.RawMessage `json:"content"`
}

// txn names the record in a Delta log. Its undoing is the version after.
func (r *record) txn() delta.Txn { return delta.Txn{App: "silt-" + r.Dataset, Version: 2 * r.Seq} }

// commit returns the record as an entry of the commit log.
func (r *record) commit() *destination.Commit {
	commit := &destination.Commit{Number: r.Seq}
	if r.Commit != nil && r.outcome != void {
		commit = new(*r.Commit)
	}
	commit.ID, commit.Parent = r.Nonce, r.Summary.CommitID
	for i := 0; r.outcome == void && i < len(r.Tables); i++ {
		commit.Record(r.Tables[i].Table, destination.Unknown)
	}
	return commit
}

// summaryAfter describes the dataset once the record is finished.
func (r *record) summaryAfter() destination.Summary {
	if r.Seq == 0 {
		return destination.Summary{}
	}
	summary := r.Summary
	summary.Dataset, summary.LastLoad = r.Dataset, r.LastLoad
	if r.Load != nil { // the id of a void load is not free either, as some of its rows may lie in tables
		summary.LastLoad = max(r.LastLoad, r.Load.ID)
	}
	return summary.After(r.commit())
}

// changeOf returns what the record does to a table, or nil.
func (r *record) changeOf(table string) *change {
	for _, c := range r.Tables {
		if c.Table == table {
			return c
		}
	}
	return nil
}

// unreported lists the loads up to and with r that may not have been reported.
func (r *record) unreported() []loadRef {
	if r.Load != nil && r.outcome == recovered {
		return append(r.Unreported[:len(r.Unreported):len(r.Unreported)], *r.Load)
	}
	return r.Unreported
}

// recoveredLoads asks again after each, because an owner that was only slow closes its record too.
func (l *Lake) recoveredLoads(ctx context.Context, r *record, pipeline string) (loads []destination.Recovered, err error) {
	for _, ref := range r.unreported() {
		if ref.Pipeline != pipeline {
			continue
		}
		reported, err := l.closedAs(ctx, ref.Seq, done)
		if err != nil {
			return nil, err
		}
		if !reported {
			loads = append(loads, destination.Recovered{LoadID: ref.ID, Receipt: ref.Receipt})
		}
	}
	return loads, nil
}
