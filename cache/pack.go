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
		if len(sh.files) > 0 && !sh.remote {
			flush.files[sh.step().Name] = load.Paths(sh.files)
		}
		if !sh.result.Nothing || sh.anew || sh.stored != nil && sh.write.Disposition == load.Replace {
			family := &load.Family{Write: sh.write, Fresh: sh.anew, Tables: []*load.Table{{Def: sh.def, Files: sh.files}}}
			if sh.result.Nothing && sh.anew {
				family.Write = load.Write{Disposition: load.Drop}
			}
			p.pkg.Families = append(p.pkg.Families, family)
		}
	}
	if err := s.packProcessed(ctx, flush, p); err != nil {
		return err
	}
	next, err := s.nextLedger(ctx, p)
	if err != nil {
		return err
	}
	p.pkg.State, err = s.stateWith(p.out, next, p.pkg.ID)
	return err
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
	if p.target.Rebuild != "" && p.target.Base != "" {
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
	before, continues := p.out.ledger, p.target.Rebuild == ""
	next := ledger{Inputs: map[string]progress{}, Outputs: map[string]*account{}, Reads: map[string]read{}}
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
	for _, sh := range p.shapes {
		f := sh.result.Flow
		if was := before.Outputs[sh.def.Name]; was != nil && continues && was.unchanged(f) {
			f = lineage.Flow{Sources: was.Sources, New: was.New, Whole: slices.Collect(maps.Keys(was.Lookups))}.With(f) // code may not read the same on every run
		}
		now := &account{Config: configOf(sh.config), Sources: f.Sources, Holds: s.holds(ctx, sh.write, sh.result.Flow), New: f.New, Lookups: map[string]int64{}}
		next.Outputs[sh.def.Name] = now
		for _, name := range f.New {
			t := s.find(ctx, name)
			if _, done := next.Reads[name]; done || t == nil {
				continue
			}
			rows, err := s.count(ctx, t, s.LoadsOf(t, lineage.New))
			if err != nil {
				return next, err
			}
			if continues {
				rows += before.Reads[name].Rows
			}
			next.Reads[name] = read{rows, t.created()}
		}
		for _, name := range f.Whole {
			if t := s.find(ctx, name); t != nil && f.Incremental && sh.config.WriteDisposition.Disposition == "" {
				rows, err := s.count(ctx, t, s.LoadsOf(t, lineage.Input))
				if now.Lookups[name] = rows; err != nil {
					return next, err
				}
			}
		}
	}
	return next, nil
}

func (a *account) unchanged(f lineage.Flow) bool {
	for name, fingerprint := range f.Sources {
		if before, ok := a.Sources[name]; ok && !SameFingerprint(before, fingerprint) {
			return false
		}
	}
	return true
}
