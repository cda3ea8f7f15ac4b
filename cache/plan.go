package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Request is what a run brings to its plan.
type Request struct {
	Steps map[string]string // the fingerprint of each step
	// Plain has the steps that are known not to depend on which loads are new.
	Plain map[string]bool
	// Twice says that the engine can compute steps over all loads, and then others over the new ones.
	Twice       bool
	FullRefresh bool
	Keep        bool         // apply changes to new loads only
	Done        map[int]bool // the outputs, by index, that this run has flushed
}

// Plan is one pass over the steps, for the output datasets that lack the same loads.
type Plan struct {
	// Loads holds all loads of each input, in order. It is nil if the plan could be made without listing them.
	Loads   map[string][]string
	Active  map[string][]string // those that new.* has
	Reached map[string]progress // how far each input is processed after the pass
	Targets []Target
	More    bool // other output datasets need a pass of their own
	// External says that an input has a table of another program, which has rows without any load.
	External bool `json:",omitempty"`
}

// Target is an output dataset that a plan writes to.
type Target struct {
	Output  int    // its index in the cache's outputs
	Dataset string // its name
	Base    string // the state that it was planned from
	Rebuild string // why tables of it are made again; empty if none is
	Forced  bool   // by --full-refresh, whatever is lost
	Fresh   bool   // it lacks some load
	// Only has the reason for each table that is made again. If it is nil, all are.
	Only map[string]string `json:",omitempty"`
	// Continues says that new.* has only the new loads, in spite of a rebuild.
	Continues bool `json:",omitempty"`
	// Replayed are then the steps that must be computed over all loads.
	Replayed []string `json:"-"`
	// Stale says why it is written although it lacks no load and is not rebuilt.
	Stale string `json:",omitempty"`
	// Results stand in for those of the steps, for this target alone.
	Results map[string]*Result `json:"-"`
}

// rebuilds says why a table is made again, if it is.
func (t Target) rebuilds(table string) string {
	if t.Only == nil {
		return t.Rebuild
	}
	return t.Only[table]
}

// StartsOver reports whether new.* has every load, also those that the dataset has received.
func (t Target) StartsOver() bool { return t.Rebuild != "" && !t.Continues }

// ActiveLoads counts the loads in new.*.
func (p *Plan) ActiveLoads() (count int) {
	for _, loads := range p.Active {
		count += len(loads)
	}
	return count
}

// NoData reports whether the inputs have no loads at all.
func (p *Plan) NoData() bool {
	for _, loads := range p.Loads {
		if len(loads) > 0 {
			return false
		}
	}
	return p.Loads != nil && !p.External
}

// Plan decides what the session's new.* holds. If there are outputs and the plan
// has no targets, there is nothing to do.
func (s *Session) Plan(ctx context.Context, req Request) (*Plan, error) {
	plan, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	if continues, err := s.continues(ctx); err != nil {
		return nil, err
	} else if !continues {
		if err := s.activateAll(ctx); err != nil || len(s.outputs) == 0 || plan.NoData() {
			return plan, err
		}
	}
	plan.Active = nil
	for i, out := range s.outputs {
		if req.Done[i] {
			continue
		}
		target, active, err := s.target(ctx, i, req)
		switch {
		case err != nil:
			return nil, fmt.Errorf("output %s: %w", out.name, err)
		case target.Rebuild == "" && !target.Fresh && target.Stale == "":
		case plan.Active == nil || maps.EqualFunc(plan.Active, active, slices.Equal):
			plan.Active, plan.Targets = active, append(plan.Targets, target)
		default:
			plan.More = true
		}
	}
	return plan, nil
}

// begin opens the datasets and starts an empty plan.
func (s *Session) begin(ctx context.Context) (*Plan, error) {
	if err := s.openInputs(ctx); err != nil {
		return nil, err
	}
	s.plan = &Plan{Reached: map[string]progress{}, External: s.readsExternal()}
	for _, in := range s.inputs {
		s.plan.Reached[in.name] = progress{At: &in.at, Skipped: in.skipped}
	}
	return s.plan, s.openOutputs(ctx)
}

// planAll makes every load active.
func (s *Session) planAll(ctx context.Context) (*Plan, error) {
	plan, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	return plan, s.activateAll(ctx)
}

func (s *Session) activateAll(ctx context.Context) error {
	err := s.listLoads(ctx)
	s.plan.Active = s.plan.Loads
	return err
}

// Preview makes the loads active that some output lacks, whatever has changed.
func (s *Session) Preview(ctx context.Context) (*Plan, error) {
	plan, err := s.planAll(ctx)
	if err != nil || len(s.outputs) == 0 {
		return plan, err
	}
	plan.Active = map[string][]string{}
	for _, in := range s.inputs {
		var active []string
		for _, out := range s.outputs {
			pending, err := s.pending(ctx, out, in)
			if err != nil {
				return nil, err
			}
			active = append(active, pending...)
		}
		slices.Sort(active)
		plan.Active[in.name] = slices.Compact(active)
	}
	return plan, nil
}

func (s *Session) target(ctx context.Context, index int, req Request) (t Target, pending map[string][]string, err error) {
	out := s.outputs[index]
	t, pending = Target{Output: index, Dataset: out.name, Base: out.head.State.ID()}, map[string][]string{}
	if req.FullRefresh {
		t.Rebuild, t.Forced, t.Fresh = "--full-refresh", true, true
		if err := s.listLoads(ctx); err != nil {
			return t, nil, err
		}
		return t, s.plan.Loads, s.refuseShared(out, t)
	}
	for _, in := range s.inputs {
		if pending[in.name], err = s.pending(ctx, out, in); err != nil {
			return t, nil, err
		}
		t.Fresh = t.Fresh || len(pending[in.name]) > 0
	}
	if !t.Fresh {
		if t.Stale, err = s.stale(ctx, out); err != nil {
			return t, nil, err
		}
	}
	if t.Base == "" {
		return t, pending, nil
	}
	if err := s.findRebuilds(ctx, out, &t, req, pending); err != nil || t.Rebuild == "" {
		return t, pending, err
	}
	if err := s.refuseShared(out, t); err != nil {
		return t, nil, err
	}
	if err := s.listLoads(ctx); err != nil {
		return t, nil, err
	}
	if err := s.refuseLoss(ctx, out, t, pending); err != nil || t.Continues {
		return t, pending, err
	}
	return t, s.plan.Loads, nil
}

// OverAllLoads lets work compute steps with every load in new.*. All that it defines is forgotten afterwards.
func (s *Session) OverAllLoads(ctx context.Context, work func() error) error {
	active := s.plan.Active
	defer func() { s.plan.Active = active }()
	s.plan.Active = s.plan.Loads
	if err := work(); err != nil {
		return err
	}
	return s.undefine(ctx)
}
