package cache

import (
	"encoding/json"
	"slices"
	"strings"

	"silt/internal/destination"
	"silt/internal/lineage"
	"silt/internal/load"
	"silt/internal/schema"
)

// ledgerKey is where a ledger lies in the transformation's state.
const ledgerKey = "silt_transformation"

// ledger says what the tables of one output dataset were made from. It is
// committed with them, so it is never ahead of them or behind.
type ledger struct {
	Inputs  map[string]progress `json:"inputs"`
	Outputs map[string]*account `json:"outputs"`          // by table
	Reads   map[string]read     `json:"reads"`            // the tables read as new.*, by their name in the cache
	Tables  map[string]basis    `json:"tables,omitempty"` // those read as input.*
}

func ledgerOf(head *destination.Head) (l ledger, err error) {
	err = json.Unmarshal(schema.SortedJSON(head.State.Get(ledgerKey)), &l)
	return l, err
}

// progress says how far an input has been processed, so that a run need not
// read processed_load_ids unless the dataset cannot tell what has come since.
type progress struct {
	Last string `json:"last"` // the greatest id of a processed load
	// At is where the input stood. Every load up to there is processed, but for those of the Skipped schemas.
	At      *destination.Position `json:"at,omitempty"`
	Skipped []string              `json:"skipped,omitempty"`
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
	// FollowsLookups says that it does so although it states a disposition.
	FollowsLookups bool `json:"follows_lookups,omitempty"`
	// Unread counts, of the rows in the ledger's Reads, those that had left the input when this table was made.
	Unread map[string]int64 `json:"unread,omitempty"`
	// Unfoldable says why a table with a fold must be made from all loads each time.
	Unfoldable string `json:"unfoldable,omitempty"`

	Whole     []string          `json:"whole,omitempty"` // the tables read as input.*
	Outside   lineage.Outside   `json:"outside,omitzero"`
	Files     map[string]string `json:"files,omitempty"`     // the fingerprints of Outside.Files
	Variables map[string]string `json:"variables,omitempty"` // and those of Outside.Variables
	// These are for a table that is kept up to date from changes.
	Signature string          `json:"signature,omitempty"`
	Seals     map[string]seal `json:"seals,omitempty"` // of the table and its partial results
}

type read struct {
	Rows    int64  `json:"rows"`
	Created string `json:"created"`
}

// readBy says what one table has taken from an input.
func (l ledger) readBy(a *account, input string) read {
	r := l.Reads[input]
	r.Rows -= a.Unread[input]
	return r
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
