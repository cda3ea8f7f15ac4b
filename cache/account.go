package cache

import (
	"context"
	"maps"
	"slices"

	"silt/internal/lineage"
	"silt/internal/load"
)

// nextLedger is the ledger that a parcel is committed with.
func (s *Session) nextLedger(ctx context.Context, p *parcel) (ledger, error) {
	before, continues := p.out.ledger, !p.target.StartsOver()
	next := ledger{Inputs: map[string]progress{}, Outputs: map[string]*account{}, Reads: map[string]read{}, Tables: map[string]basis{}}
	if continues {
		maps.Copy(next.Inputs, before.Inputs)
	}
	for _, in := range s.inputs {
		reached := s.plan.Reached[in.name]
		reached.Last = slices.Max(append([]string{next.Inputs[in.name].Last}, s.plan.Active[in.name]...))
		if reached.Last != "" && s.transformation != "" {
			next.Inputs[in.name] = reached
		}
	}
	for _, sh := range p.outputs {
		f := sh.result.Flow
		if was := before.Outputs[sh.def.Name]; was != nil && p.target.rebuilds(sh.def.Name) == "" && was.unchanged(f) {
			f = lineage.Flow{Sources: was.Sources, New: was.New, Whole: slices.Collect(maps.Keys(was.Lookups))}.With(f) // code may not read the same on every run
		}
		now := &account{Config: configOf(sh.config), Sources: f.Sources, Holds: s.holds(ctx, sh.write, sh.result.Flow), New: f.New, Lookups: map[string]int64{}}
		now.Unfoldable = sh.unfoldable(p.out.naming)
		next.Outputs[sh.def.Name] = now
		if err := s.noteUpkeep(ctx, p, sh, &next); err != nil {
			return next, err
		}
		if err := s.noteReads(ctx, p, sh, &next); err != nil {
			return next, err
		}
		if err := s.noteLookups(ctx, sh, f, now); err != nil {
			return next, err
		}
	}
	return next, nil
}

// noteReads counts the rows that a table has taken from new.*, so that a rebuild can tell whether it would lose any.
func (s *Session) noteReads(ctx context.Context, p *parcel, sh *shape, next *ledger) error {
	before, now := p.out.ledger, next.Outputs[sh.def.Name]
	now.Unread = map[string]int64{}
	for _, name := range now.New {
		t := s.find(ctx, name)
		if t == nil {
			continue
		}
		if _, done := next.Reads[name]; !done {
			loads, earlier := s.LoadsOf(t, lineage.New), before.Reads[name].Rows
			if p.takesAnew(name) {
				loads, earlier = s.LoadsOf(t, lineage.Input), 0
			}
			rows, err := s.count(ctx, t, loads)
			if err != nil {
				return err
			}
			next.Reads[name] = read{earlier + rows, t.created()}
		}
		switch was := before.Outputs[sh.def.Name]; {
		case p.takesAnew(name):
		case p.target.rebuilds(sh.def.Name) != "":
			rows, err := s.count(ctx, t, s.LoadsOf(t, lineage.Input))
			if now.Unread[name] = next.Reads[name].Rows - rows; err != nil {
				return err
			}
		case was != nil && was.Unread[name] != 0:
			now.Unread[name] = was.Unread[name]
		}
	}
	return nil
}

// noteLookups counts the rows of the input.* tables that new rows were computed with.
func (s *Session) noteLookups(ctx context.Context, sh *shape, f lineage.Flow, now *account) (err error) {
	// A rebuild of any other merged table could not tell which of two rows with one key came later.
	now.FollowsLookups = sh.isAllFolded() && f.Changing == ""
	if !f.Incremental || sh.config.WriteDisposition.Disposition != "" && !now.FollowsLookups {
		return nil
	}
	for _, name := range f.Whole {
		if t := s.find(ctx, name); t != nil {
			if now.Lookups[name], err = s.count(ctx, t, s.LoadsOf(t, lineage.Input)); err != nil {
				return err
			}
		}
	}
	return nil
}

// takesAnew reports whether the tables that gather an input's rows from new.* are all made again.
func (p *parcel) takesAnew(input string) (anew bool) {
	for _, sh := range p.outputs {
		switch {
		case !slices.Contains(sh.result.Flow.New, input):
		case p.target.rebuilds(sh.def.Name) != "":
			anew = true
		case sh.write.Disposition != load.Replace:
			return false
		}
	}
	return anew || p.target.StartsOver()
}

func (a *account) unchanged(f lineage.Flow) bool {
	for name, fingerprint := range f.Sources {
		if before, ok := a.Sources[name]; ok && !SameFingerprint(before, fingerprint) {
			return false
		}
	}
	return true
}

// noteUpkeep records what a later run needs in order to tell whether a table is out of date, and by how much.
func (s *Session) noteUpkeep(ctx context.Context, p *parcel, sh *shape, next *ledger) (err error) {
	now, f := next.Outputs[sh.def.Name], sh.result.Flow
	now.Whole, now.Outside, now.Signature = f.Whole, f.Outside, sh.upkeep().Signature
	now.Files, now.Variables = s.fingerprintOutside(f.Outside)
	var before map[string]seal
	if was := p.out.ledger.Outputs[sh.def.Name]; was != nil {
		before = was.Seals
	}
	now.Seals = map[string]seal{}
	for _, part := range p.shapes {
		if sh.isMaintained() && (part == sh || part.partOf == sh) {
			if now.Seals[part.def.Name], err = s.nextSeal(ctx, p, part, before); err != nil {
				return err
			}
		}
	}
	for _, name := range f.Whole {
		// The separate stages may have read an older version than the one that this session sees.
		if t := s.find(ctx, name); t != nil && !f.Incremental && s.mode == InMemory {
			basis, err := s.basisOf(ctx, t)
			if next.Tables[name] = basis; err != nil {
				return err
			}
		}
	}
	return nil
}
