package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/load"
	"silt/internal/schema"
)

// pack completes a parcel's package with its families and the new ledger.
func (s *Session) pack(ctx context.Context, flush *Flush, p *parcel) (err error) {
	for _, sh := range p.shapes {
		if len(sh.files) > 0 && !sh.remote && sh.partOf == nil && sh.edit == nil {
			flush.files[sh.step().Name] = load.Paths(sh.files)
		}
		if err := s.refuseTwin(ctx, p, sh); err != nil {
			return err
		}
		if family := sh.family(); family != nil {
			p.pkg.Families = append(p.pkg.Families, family)
		}
	}
	for _, def := range s.unusedPartials(p) {
		p.pkg.Families = append(p.pkg.Families, &load.Family{Write: load.Write{Disposition: load.Drop}, Tables: []*load.Table{{Def: def}}})
	}
	if err := s.packProcessed(ctx, flush, p); err != nil {
		return err
	}
	next, err := s.nextLedger(ctx, p)
	if err != nil {
		return err
	}
	p.empty = p.target.Stale != "" && p.target.Rebuild == "" && len(p.pkg.Families) == 0 && next.sameResults(p.out.ledger)
	p.pkg.State, err = s.stateWith(p.out, next, p.pkg.ID)
	return err
}

// family returns what a package must hold for a shape, or nil if that is nothing.
func (sh *shape) family() *load.Family {
	switch {
	case sh.edit != nil:
		return sh.edit.family(sh)
	case sh.idle && !sh.anew:
		return nil
	case sh.result.Nothing && !sh.anew && (sh.stored == nil || sh.write.Disposition != load.Replace):
		return nil
	}
	family := &load.Family{Write: sh.write, Fresh: sh.anew, Tables: []*load.Table{{Def: sh.def, Files: sh.files}}}
	if sh.result.Nothing && sh.anew {
		family.Write = load.Write{Disposition: load.Drop}
	}
	return family
}

// sameResults reports whether two ledgers differ in nothing that would start a run.
func (l ledger) sameResults(other ledger) bool {
	sameLog := func(a, b basis) bool { return a.Version.Log == b.Version.Log }
	return Fingerprint(l.Outputs) == Fingerprint(other.Outputs) && maps.EqualFunc(l.Tables, other.Tables, sameLog)
}

// noteUpkeep records what a later run needs in order to tell whether a table is out of date, and by how much.
func (s *Session) noteUpkeep(ctx context.Context, p *parcel, sh *shape, next *ledger) (err error) {
	now, f := next.Outputs[sh.def.Name], sh.result.Flow
	now.Whole, now.Outside, now.Files, now.Signature = f.Whole, f.Outside, map[string]string{}, sh.upkeep().Signature
	for _, pattern := range f.Outside.Files {
		now.Files[pattern] = s.fingerprintFiles(pattern)
	}
	now.Variables = map[string]string{}
	for _, name := range f.Outside.Variables {
		now.Variables[name] = s.fingerprintVariable(name)
	}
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

// packProcessed adds the active loads to processed_load_ids, which the dataset's transformations share.
func (s *Session) packProcessed(ctx context.Context, flush *Flush, p *parcel) error {
	if s.plan.ActiveLoads() == 0 {
		return nil
	}
	text := func(name string) schema.Column { return schema.Column{Name: name, Type: schema.Text, NotNull: true} }
	loadID, _ := schema.Own(schema.LoadID)
	id, _ := schema.Own(schema.ID)
	def := schema.NewTable(processedTable, "", text("load_id"), text("dataset"), text("transformation"),
		schema.Column{Name: "processed_at", Type: schema.Timestamp}, loadID, id)
	write := load.Write{Disposition: load.Append}
	write.Describe(def)
	if p.target.StartsOver() && p.target.Base != "" {
		write = load.Write{Disposition: load.DeleteInsert, MergeKey: []string{"transformation"}}
	}
	active, err := s.BookkeepingQuery(ctx, activeTable, duck.Literal, "")
	if err != nil {
		return err
	}
	query := fmt.Sprintf("SELECT *, now() AS processed_at, %s AS %s, %s AS %s FROM (%s)",
		duck.Literal(p.pkg.ID), schema.LoadID, randomID, schema.ID, active)
	files, err := s.copyOut(ctx, query, len(def.Columns), true, flush.dir, p.pkg.ID)
	p.pkg.Families = append(p.pkg.Families, &load.Family{Write: write, Tables: []*load.Table{{Def: def, Files: files}}})
	return err
}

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
		for _, name := range f.New {
			t := s.find(ctx, name)
			if _, done := next.Reads[name]; done || t == nil {
				continue
			}
			loads, earlier := s.LoadsOf(t, lineage.New), before.Reads[name].Rows
			if p.takesAnew(name) {
				loads, earlier = s.LoadsOf(t, lineage.Input), 0
			}
			rows, err := s.count(ctx, t, loads)
			if err != nil {
				return next, err
			}
			next.Reads[name] = read{earlier + rows, t.created()}
		}
		for _, name := range f.Whole {
			// A merged step that reads one table in both ways picks the keys to compute again by itself.
			byHand := sh.write.Disposition.Merges() && slices.Contains(f.New, name)
			if t := s.find(ctx, name); t != nil && f.Incremental && equalsItsStep(sh.config) && !byHand {
				rows, err := s.count(ctx, t, s.LoadsOf(t, lineage.Input))
				if now.Lookups[name] = rows; err != nil {
					return next, err
				}
			}
		}
	}
	return next, nil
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
