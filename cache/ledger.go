package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// ledgerKey is where a ledger lies in the transformation's state.
const ledgerKey = "silt_transformation"

// ledger says what the tables of one output dataset were made from. It is
// committed with them, so it is never ahead of them or behind.
type ledger struct {
	Inputs  map[string]digest   `json:"inputs"`
	Outputs map[string]*account `json:"outputs"` // by table
	Reads   map[string]read     `json:"reads"`   // the tables read as new.*, by their name in the cache
}

// digest stands for a set of processed loads, so that a run need not read
// processed_load_ids unless a load finished out of order or left the input.
type digest struct {
	Last string `json:"last"`
	Hash string `json:"hash"`
}

func digestOf(loads []string) digest {
	if len(loads) == 0 {
		return digest{}
	}
	return digest{loads[len(loads)-1], Fingerprint(loads)}
}

// holding says what would be lost if a table were made again.
type holding string

const (
	holdsLatest   holding = "latest"   // nothing: each run replaces it
	holdsRows     holding = "rows"     // the rows of loads that have left the input
	holdsCurrent  holding = "current"  // the same, but merged rows of the input may have been superseded
	holdsHistory  holding = "history"  // earlier states of input.*
	holdsVersions holding = "versions" // scd2 versions of new.*
)

type account struct {
	Config  string            `json:"config"`
	Sources map[string]string `json:"sources"`
	Holds   holding           `json:"holds"`
	New     []string          `json:"new,omitempty"`
	// Lookups counts the rows of the input.* tables that appended rows were
	// computed with. When one changes, those rows are out of date.
	Lookups map[string]int64 `json:"lookups,omitempty"`
}

type read struct {
	Rows    int64  `json:"rows"`
	Created string `json:"created"`
}

// madeByKey is the property that names the transformation which writes a table.
const madeByKey = "x-silt-transformation"

func (t *Table) created() string {
	id, _ := t.Root().Props[destination.CreatedBy].(string)
	return id
}

// Fingerprint hashes values that JSON can spell.
func Fingerprint(values ...any) string { return schema.Digest(schema.SortedJSON(values), 12) }

// Fingerprints joins alternatives, of which one must stay the same for a step to be unchanged.
func Fingerprints(alternatives ...string) string { return strings.Join(alternatives, " ") }

// SameFingerprint reports whether two results of Fingerprints stand for the same step.
func SameFingerprint(a, b string) bool {
	return slices.ContainsFunc(strings.Fields(a), func(one string) bool { return slices.Contains(strings.Fields(b), one) })
}

// processed reads, in order, the loads of an input that an output dataset has received.
func (s *Session) processed(ctx context.Context, out *output, in *input) ([]string, error) {
	if out.ledger.Inputs[in.name].Last == "" {
		return nil, nil
	}
	query, err := s.read(ctx, out, processedTable)
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", out.name, processedTable, err)
	}
	return duck.Texts(ctx, s.DB, "SELECT DISTINCT load_id FROM ("+query+") WHERE transformation = "+duck.Literal(s.transformation)+
		" AND dataset = "+duck.Literal(in.name)+" ORDER BY 1")
}

// pending lists the loads of an input that an output dataset has not received.
func (s *Session) pending(ctx context.Context, out *output, in *input) ([]string, error) {
	known := out.ledger.Inputs[in.name]
	if end, found := slices.BinarySearch(in.loads, known.Last); found && digestOf(in.loads[:end+1]) == known {
		return in.loads[end+1:], nil
	}
	processed, err := s.processed(ctx, out, in)
	return without(in.loads, processed), err
}

// stateWith returns the output's state with a new ledger. It always differs
// from the old one, so that of two overlapping runs only one commits.
func (s *Session) stateWith(out *output, l ledger, loadID string) (*load.State, error) {
	state := load.NewState(s.writer(), out.dataset.Name(), out.dataset.Properties().DltType)
	if out.head.State != nil {
		state = out.head.State.Clone()
	}
	var doc map[string]any
	if err := schema.Unmarshal(schema.SortedJSON(l), &doc); err != nil {
		return nil, err
	}
	doc["flush"] = loadID
	state.Set(doc, ledgerKey)
	return state, nil
}
