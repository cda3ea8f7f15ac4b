package cache

import (
	"context"
	"fmt"
	"maps"

	"silt/internal/duck"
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
