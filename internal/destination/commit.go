package destination

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"

	"silt/internal/load"
)

// Effect is what a commit did to a table.
type Effect string

// The effects. A commit that leaves a table's rows as they were has none.
const (
	Added    Effect = "added"    // rows came, and none left
	Removed  Effect = "removed"  // rows left or were updated, and others may have come
	Replaced Effect = "replaced" // all rows left
	Created  Effect = "created"  // the table is new, or was made anew
	Dropped  Effect = "dropped"
	Unknown  Effect = "unknown" // the commit was undone or given up
)

// EffectOf is the effect of a planned family on one of its tables, given
// whether writing it added rows and whether it removed any.
func EffectOf(family *load.Family, t *load.Table, added, removed bool) Effect {
	switch {
	case t.Def == nil:
		return Dropped
	case t.Stored == nil || family.Fresh:
		return Created
	case family.Write.Disposition == load.Replace:
		return Replaced
	case removed:
		return Removed
	case added:
		return Added
	}
	return ""
}

// Commit is an entry of a dataset's commit log. Numbers start at 1 and are
// never used twice, also after a drop.
type Commit struct {
	Number int64 `json:"number"`
	// ID is random, and Parent is that of the commit before. They show when a dataset was restored from a backup.
	ID     string `json:"id,omitempty"`
	Parent string `json:"parent,omitempty"`
	// Load is nil for a drop, and for a commit that only moves rows between files.
	Load     *Load             `json:"load,omitempty"`
	Pipeline string            `json:"pipeline,omitempty"`
	Nonce    string            `json:"nonce,omitempty"` // of the load's package
	Drop     bool              `json:"drop,omitempty"`  // of the whole dataset
	Effects  map[string]Effect `json:"effects,omitempty"`
}

// Record notes the commit's effect on a table, if it has one.
func (c *Commit) Record(table string, effect Effect) {
	if effect == "" {
		return
	}
	if c.Effects == nil {
		c.Effects = map[string]Effect{}
	}
	c.Effects[table] = effect
}

// Summary is all that a commit needs to know of those before it. Its size does
// not depend on their number.
type Summary struct {
	// Dataset is a random id. It tells a dataset from one that was deleted by hand in the same place.
	Dataset  string `json:"dataset"`
	Commit   int64  `json:"commit"` // the newest
	CommitID string `json:"commit_id,omitempty"`
	Loaded   int64  `json:"loaded"`              // commits with a load since the last drop
	LastLoad string `json:"last_load,omitempty"` // the greatest load id ever seen
	// Drop is the last drop of the dataset, with the greatest load id before it.
	Drop Stamp `json:"drop,omitzero"`
	// Versions holds, for each table, the last commit that had an effect on it.
	Versions map[string]Stamp `json:"versions,omitempty"`
	// Pipelines holds each pipeline's last load.
	Pipelines map[string]Stamp `json:"pipelines,omitempty"`
}

// Stamp is a commit's number with a load id.
type Stamp struct {
	Commit int64  `json:"commit"`
	LoadID string `json:"load_id"`
}

// After returns the summary that follows a commit.
func (s Summary) After(c *Commit) Summary {
	s.Dataset, s.Commit, s.CommitID = cmp.Or(s.Dataset, rand.Text()), c.Number, c.ID
	if c.Drop {
		return Summary{Dataset: s.Dataset, Commit: c.Number, CommitID: c.ID, LastLoad: s.LastLoad, Drop: Stamp{c.Number, s.LastLoad}}
	}
	s.Versions, s.Pipelines = cloned(s.Versions), cloned(s.Pipelines)
	stamp := Stamp{Commit: c.Number}
	if c.Load != nil {
		stamp.LoadID = c.Load.ID
	}
	for table, effect := range c.Effects {
		s.Versions[table] = stamp
		if effect == Dropped {
			delete(s.Versions, table)
		}
	}
	if c.Load != nil {
		s.Loaded++
		s.LastLoad = max(s.LastLoad, c.Load.ID)
		s.Pipelines[c.Pipeline] = stamp
	}
	return s
}

func cloned[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m)+1)
	maps.Copy(clone, m)
	return clone
}

// admit fails with ErrConflict if a commit that the package's run did not see makes it wrong.
func (s Summary) admit(pkg *load.Package) error {
	start := pkg.Start
	// A package without a Start can be placed by its load id alone.
	unseen := func(stamp Stamp) bool {
		return stamp.LoadID >= pkg.ID || start.Nonce != "" && stamp.Commit > start.Commit
	}
	replaced := start.Dataset != "" && start.Dataset != s.Dataset || start.Commit > s.Commit
	if unseen(s.Drop) || replaced {
		return fmt.Errorf("%w: it was dropped after load %s began", ErrConflict, pkg.ID)
	}
	for _, family := range pkg.Families {
		table, disposition := family.Root().Def.Name, family.Write.Disposition
		// Otherwise the run that read its source first could commit last, and bring old rows back.
		overwrites := disposition != load.Append || family.Fresh
		if last := s.Pipelines[pkg.Pipeline]; overwrites && unseen(last) {
			return fmt.Errorf("%w: %s has moved on to load %s", ErrConflict, pkg.Pipeline, last.LoadID)
		}
		// The load's time would lie before the start of versions that it retires.
		if disposition == load.SCD2 && unseen(s.Versions[table]) {
			return fmt.Errorf("%w: table %s has newer history than load %s", ErrConflict, table, pkg.ID)
		}
	}
	return nil
}
