package lineage

import (
	"cmp"
	"maps"
	"slices"
)

// Flow says where the rows of a relation come from.
type Flow struct {
	// Sources maps each step and input that it depends on to a fingerprint.
	Sources map[string]string `json:",omitempty"`
	// New and Whole are the tables that it reads as new.* and as input.*.
	New, Whole []string `json:",omitempty"`
	// Families are the root tables of New. Tables of one family share their loads.
	Families []string `json:",omitempty"`
	// Incremental says that it depends on which loads are new.
	Incremental bool `json:",omitempty"`
	// Hazard says why its results, appended run after run, would differ from
	// one run over all loads. It is empty if they would not.
	Hazard string `json:",omitempty"`
	// Changing is the hazard of reading, as new.*, a table that is merged or replaced.
	Changing string `json:",omitempty"`
	// Unfoldable says why its results could not be combined by sum, min and max either, where that is certain.
	Unfoldable string `json:",omitempty"`
	// Totals names the columns of a query that are computed from a sum or a count. With does not pass them on.
	Totals  []string `json:",omitempty"`
	Outside Outside  `json:",omitzero"`
}

// With returns the flow of a relation that reads both f and others.
func (f Flow) With(others ...Flow) Flow {
	for _, g := range others {
		sources := map[string]string{}
		maps.Copy(sources, f.Sources)
		maps.Copy(sources, g.Sources)
		f = Flow{
			Sources: sources, New: union(f.New, g.New), Whole: union(f.Whole, g.Whole), Families: union(f.Families, g.Families),
			Incremental: f.Incremental || g.Incremental, Hazard: cmp.Or(f.Hazard, g.Hazard), Changing: cmp.Or(f.Changing, g.Changing),
			Unfoldable: cmp.Or(f.Unfoldable, g.Unfoldable), Outside: f.Outside.With(g.Outside),
		}
	}
	return f
}

// Through returns the flow with one more step in it.
func (f Flow) Through(step, fingerprint string) Flow {
	through := f.With(Flow{Sources: map[string]string{step: fingerprint}})
	through.Totals = f.Totals
	return through
}

// Opaque is the flow of code that silt cannot read, given what it reads.
// Such code is taken to work row by row, unless it combines unrelated tables.
func Opaque(step string, reads ...Flow) Flow {
	f := Flow{}.With(reads...)
	if len(f.Families) > 1 && !slices.ContainsFunc(reads, func(r Flow) bool { return len(r.Families) == len(f.Families) }) {
		return f.Risk(step + " reads unrelated new.* tables")
	}
	return f
}

func (f Flow) isNew() bool { return len(f.New) > 0 }

// Risk records a hazard, if the flow has new rows and no hazard yet.
func (f Flow) Risk(hazard string) Flow {
	if f.isNew() {
		f.Hazard = cmp.Or(f.Hazard, hazard)
	}
	return f
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
