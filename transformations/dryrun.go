package transformations

import (
	"cmp"
	"context"
	"slices"

	"silt/cache"
	"silt/transformations/internal/plan"
)

// Planned is how a run would bring an output table up to date.
type Planned struct {
	Dataset string `json:"dataset"`
	Table   string `json:"table"`
	Method  string `json:"method"`
	Reason  string `json:"reason,omitempty"`
}

// foresee chooses the method for each table of the targets. It runs no step.
func foresee(ctx context.Context, s *cache.Session, e engine, targets []cache.Target) (all []Planned, err error) {
	tables := planUpkeep(ctx, s, e, targets)
	for _, target := range targets {
		for _, table := range s.Intended(target) {
			planned := Planned{Dataset: target.Dataset, Table: table.Name, Method: table.Disposition}
			index := slices.IndexFunc(tables, func(m *maintained) bool { return m.is(target.Output, table.Step) })
			switch {
			case table.Rebuild != "":
				planned.Method, planned.Reason = "rebuild", table.Rebuild
			case table.IsNew:
				planned.Method = "create"
			case planned.Method == "":
				m := tables[index]
				if _, err := m.choose(ctx); err != nil {
					return nil, err
				}
				planned.Method, planned.Reason = string(cmp.Or(m.method, plan.RecomputeAll)), m.reason
			}
			all = append(all, planned)
		}
	}
	return all, nil
}
