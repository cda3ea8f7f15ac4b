package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/store"
)

const (
	commitsDir   = "_dlt_commits/"
	recordFormat = 1
	// Records are numbered down from here, so that the newest is listed first.
	lastNumber   = 999_999_999_999
	numberDigits = 12
)

// outcome is the extension of the empty marker that closes a record.
type outcome string

const (
	unfinished outcome = ""
	done       outcome = ".done"      // its owner knows that it is complete
	recovered  outcome = ".recovered" // someone else completed it
	void       outcome = ".void"      // another program's commit ruled it out, and it was undone
)

// record is a published commit: all that anyone needs to finish it.
type record struct {
	Format  int    `json:"format"`
	Seq     int64  `json:"seq"`
	Dataset string `json:"dataset"` // random, and the same in all records of a dataset
	Nonce   string `json:"nonce"`   // lets its owner recognise it after a lost reply

	Load *loadRef `json:"load,omitempty"` // nil for a compaction or a drop
	// LastLoad is the greatest completed load before this commit.
	LastLoad string `json:"last_load,omitempty"`
	// Unreported are earlier loads that their owners did not see through.
	Unreported []loadRef `json:"unreported,omitempty"`

	Tables []*change `json:"tables,omitempty"`
	// Bookkeeping is written after the tables, a group at a time; _dlt_loads comes last.
	Bookkeeping [][]document `json:"bookkeeping,omitempty"`
	Obsolete    []string     `json:"obsolete,omitempty"` // keys to delete at the end

	outcome outcome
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

	log *delta.Snapshot // as the owner last read it
}

type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type document struct {
	Key     string          `json:"key"`
	Content json.RawMessage `json:"content"`
}

func recordKey(seq int64, extension string) string {
	return fmt.Sprintf("%s%0*d%s", commitsDir, numberDigits, lastNumber-seq, extension)
}

// txn names the record in a Delta log. Its undoing is the version after.
func (r *record) txn() delta.Txn { return delta.Txn{App: "silt-" + r.Dataset, Version: 2 * r.Seq} }

// listed is a record as a listing shows it.
type listed struct {
	store.Object
	seq     int64
	outcome outcome
}

// listRecords returns the newest records first: at least this many if there are, or all for 0.
func (l *Lake) listRecords(ctx context.Context, count int) ([]listed, error) {
	const filesPerRecord = 4
	objects, err := l.store.List(ctx, store.Query{Prefix: commitsDir + "9", Limit: count * filesPerRecord})
	var records []listed
	outcomes := map[int64]outcome{}
	for _, o := range objects {
		number, extension, _ := strings.Cut(strings.TrimPrefix(o.Key, commitsDir), ".")
		n, err := strconv.ParseInt(number, 10, 64)
		switch seq, found := lastNumber-n, outcome("."+extension); {
		case err != nil:
		case extension == "json":
			records = append(records, listed{Object: o, seq: seq})
		case outcomes[seq] != done && (found == done || found == recovered || found == void):
			outcomes[seq] = found
		}
	}
	for i, r := range records {
		records[i].outcome = outcomes[r.seq]
	}
	return records, err
}

// newestRecord returns the newest record, or one numbered 0. A local listing
// reads the whole folder, so there it first looks whether anything has changed.
func (l *Lake) newestRecord(ctx context.Context) (listed, error) {
	if known := l.newest.Load(); known != nil && !l.remote() {
		same, _ := l.store.Stat(ctx, known.Key)
		if next, err := l.exists(ctx, recordKey(known.seq+1, ".json")); err == nil && !next && same.ETag == known.ETag {
			return *known, nil
		}
	}
	records, err := l.listRecords(ctx, 1)
	if err != nil || len(records) == 0 {
		return listed{outcome: done}, err
	}
	if records[0].outcome == done {
		l.newest.Store(&records[0])
	}
	return records[0], nil
}

func (l *Lake) readRecord(ctx context.Context, at listed) (*record, error) {
	content, err := l.readImmutable(ctx, at.Object)
	if err != nil {
		return nil, err
	}
	r := &record{outcome: at.outcome}
	if err := json.Unmarshal(content, r); err != nil {
		return nil, fmt.Errorf("commit record %s: %w", l.store.URL(at.Key), err)
	}
	if r.Format != recordFormat {
		return nil, fault.WithHint(fmt.Errorf("commit record %s has format %d", l.store.URL(at.Key), r.Format), "Use the version of silt that wrote it.")
	}
	return r, nil
}

// settle returns the newest record, after finishing it if need be. Without
// records it returns an empty one, numbered 0.
func (l *Lake) settle(ctx context.Context) (*record, error) {
	newest, err := l.newestRecord(ctx)
	if err != nil || newest.seq == 0 {
		return &record{outcome: done}, err
	}
	r, err := l.readRecord(ctx, newest)
	if err != nil || r.outcome != unfinished {
		return r, err
	}
	l.env.Log.Debug("finishing a published commit", "record", l.store.URL(newest.Key))
	if r.outcome, err = l.finish(ctx, r, recovered); err != nil {
		return nil, fmt.Errorf("finish commit %s: %w", l.store.URL(newest.Key), err)
	}
	return r, nil
}

// recordsAfter returns the records newer than seq.
func (l *Lake) recordsAfter(ctx context.Context, seq int64) ([]*record, error) {
	newest, err := l.newestRecord(ctx)
	found := []listed{newest}
	if err == nil && newest.seq > seq+1 {
		found, err = l.listRecords(ctx, 0)
	}
	var records []*record
	for i := 0; err == nil && i < len(found) && found[i].seq > seq; i++ {
		var r *record
		r, err = l.readRecord(ctx, found[i])
		records = append(records, r)
	}
	return records, err
}

func (l *Lake) closedAs(ctx context.Context, seq int64, o outcome) (bool, error) {
	return l.exists(ctx, recordKey(seq, string(o)))
}

func (l *Lake) exists(ctx context.Context, key string) (bool, error) {
	_, err := l.store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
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
