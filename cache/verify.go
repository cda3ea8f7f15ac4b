package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// Comparison sets a stored table against the same table computed from scratch.
type Comparison struct {
	Table       string    `json:"table"`
	Rows        int64     `json:"rows"`
	Skipped     string    `json:"skipped,omitempty"` // why it cannot be compared
	Differences []Finding `json:"differences,omitempty"`
}

// Replay plans a full refresh of one output over just the loads that it has
// received. The plan is nil if that is none. It also counts the others.
func (s *Session) Replay(ctx context.Context, index int) (plan *Plan, others int, err error) {
	plan, err = s.planAll(ctx)
	if err != nil {
		return nil, 0, err
	}
	out := s.outputs[index]
	for _, in := range s.inputs {
		pending, err := s.pending(ctx, out, in)
		if err != nil {
			return nil, 0, err
		}
		plan.Loads[in.name] = without(in.loads, pending)
		others += len(pending)
	}
	if s.behind = others > 0; plan.ActiveLoads() == 0 {
		return nil, others, nil
	}
	plan.Targets = []Target{{Output: index, Dataset: out.name, Base: out.head.State.ID(), Rebuild: "verify", Forced: true, Fresh: true}}
	return plan, others, nil
}

// Compare sets the results of a Replay against the stored tables.
func (s *Session) Compare(ctx context.Context, results map[string]*Result) ([]Comparison, error) {
	p, err := s.parcel(ctx, s.plan.Targets[0], results)
	if err != nil {
		return nil, err
	}
	p.local = true
	flush := &Flush{parcels: []*parcel{p}}
	if flush.dir, err = s.Scratch(); err != nil {
		return nil, err
	}
	if err := s.writeAll(ctx, flush); err != nil {
		return nil, err
	}
	var all []Comparison
	for _, sh := range p.shapes {
		c := Comparison{Table: p.out.name + "." + sh.def.Name, Skipped: s.incomparable(ctx, sh)}
		if c.Skipped == "" {
			if err := s.compare(ctx, p.out, sh, &c); err != nil {
				return nil, fmt.Errorf("output %s: %w", c.Table, err)
			}
		}
		all = append(all, c)
	}
	return all, nil
}

func (s *Session) incomparable(ctx context.Context, sh *shape) string {
	f, w := sh.result.Flow, sh.write
	changing := slices.ContainsFunc(slices.Concat(f.New, f.Whole), func(name string) bool {
		t := s.find(ctx, name)
		return t != nil && t.Disposition() != "append"
	})
	switch {
	case w.Disposition == load.Replace && f.Incremental:
		return "it holds only the last run's loads"
	case w.Disposition == load.Append && !f.Incremental:
		return "it holds a copy for each run"
	case w.Disposition == load.SCD2 && f.Incremental:
		return "its versions depend on which loads each run had"
	case s.behind && changing:
		return "an input has been merged or replaced since the last run"
	}
	return ""
}

func (s *Session) compare(ctx context.Context, out *output, sh *shape, c *Comparison) (err error) {
	computed := sh.settle(sh.incoming())
	stored := "FROM (" + computed + ") LIMIT 0"
	types := map[string]schema.Column{}
	for _, column := range sh.def.Columns {
		types[column.Name] = column
	}
	if sh.stored != nil {
		if stored, err = s.read(ctx, out, sh.def.Name); err != nil {
			return err
		}
		for _, column := range sh.stored.Columns {
			if now, ok := types[column.Name]; ok && !now.SameType(column) && now.Type != schema.Double {
				column.Type = schema.Text
			}
			types[column.Name] = column
		}
		if s.otherWriter(out, sh.def.Name) != "" {
			loads, err := out.view.Select(ctx, schema.LoadsTable, nil)
			if err != nil {
				return err
			}
			stored = "FROM (" + stored + ") WHERE " + schema.LoadID + " IN (SELECT load_id FROM (" + loads + ") WHERE schema_name = " + duck.Literal(s.writer()) + ")"
		}
	}
	delete(types, schema.LoadID)
	delete(types, schema.ID)
	if h := sh.write.History; h != nil {
		delete(types, h.ValidFrom)
		delete(types, h.ValidTo)
	}
	side := func(rows string, def *schema.Table) string {
		values := []string{"NULL AS _silt"}
		for _, name := range slices.Sorted(maps.Keys(types)) {
			values = append(values, rounded(types[name], def.Has(name))+" AS "+duck.Ident(name))
		}
		return "SELECT " + strings.Join(values[min(1, len(types)):], ", ") + " FROM (" + rows + ")"
	}
	computed, stored = side(computed, sh.def), side(sh.current(stored), sh.stored)
	if err := s.DB.QueryRowContext(ctx, "SELECT count(*) FROM ("+stored+")").Scan(&c.Rows); err != nil {
		return err
	}
	for _, r := range []rule{{"missing", computed + " EXCEPT ALL " + stored}, {"not in a full refresh", stored + " EXCEPT ALL " + computed}} {
		f, err := s.look(ctx, r.query)
		if err != nil {
			return err
		}
		if f.Table, f.Rule = c.Table, r.name; f.Rows > 0 {
			c.Differences = append(c.Differences, f)
		}
	}
	return nil
}

// rounded spells a value so that the order in which floats were summed does not show.
func rounded(c schema.Column, exists bool) string {
	value := "NULL"
	if exists {
		value = duck.Ident(c.Name)
	}
	switch c.Type {
	case schema.Double:
		return "printf('%.11g', " + value + "::DOUBLE)::DOUBLE"
	case schema.JSON:
		return "json(" + value + "::VARCHAR)::VARCHAR"
	}
	return "CAST(" + value + " AS " + duck.Type(c) + ")"
}
