package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"silt/internal/destination"
	"silt/internal/duck"
)

// findSkipped notes the cache's own flushes, and the writers that have none of
// its tables. Else two transformations in one dataset would keep each other busy.
func (in *input) findSkipped(own string) {
	in.skipped = []string{own}
	for _, name := range slices.Sorted(maps.Keys(in.head.Schemas)) {
		writes := func(t *Table) bool { return lists(in.head.Schemas[name], t.Def.Name) }
		if name != own && !slices.ContainsFunc(in.tables, writes) {
			in.skipped = append(in.skipped, name)
		}
	}
}

// relevant returns, in order, the ids of the loads that may have rows for this cache.
func (in *input) relevant(loads []destination.Load) (ids []string) {
	for _, l := range loads {
		if !slices.Contains(in.skipped, l.SchemaName) {
			ids = append(ids, l.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// list returns the ids of all relevant loads.
func (in *input) list(ctx context.Context) (_ []string, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.listed {
		if in.all, err = in.view.Loads(ctx); err != nil {
			return nil, fmt.Errorf("input %s: %w", in.name, err)
		}
		in.loads, in.listed = in.relevant(in.all), true
	}
	return in.loads, nil
}

// areAll reports whether the ids are known to be those of all relevant loads.
func (in *input) areAll(ids []string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.listed && slices.Equal(ids, in.loads)
}

// listLoads gives the plan all loads of every input, unless it has them.
func (s *Session) listLoads(ctx context.Context) (err error) {
	if s.plan.Loads != nil {
		return nil
	}
	s.plan.Loads = map[string][]string{}
	for _, in := range s.inputs {
		if s.plan.Loads[in.name], err = in.list(ctx); err != nil {
			return err
		}
	}
	return nil
}

// newLoads is what an input's history says about the loads that an output dataset lacks.
type newLoads struct {
	ids   []string
	known bool
}

// since asks an input what has come after the position that an output dataset has reached.
func (out *output) since(ctx context.Context, in *input) (newLoads, error) {
	if found, asked := out.lacks[in]; asked {
		return found, nil
	}
	reached := out.ledger.Inputs[in.name]
	// The earlier loads of a schema that was skipped have never been processed.
	skippedNoMore := slices.ContainsFunc(reached.Skipped, func(name string) bool { return !slices.Contains(in.skipped, name) })
	if reached.At == nil || skippedNoMore {
		return newLoads{}, nil
	}
	loads, known, err := in.view.LoadsSince(ctx, *reached.At)
	if err != nil {
		return newLoads{}, fmt.Errorf("input %s: %w", in.name, err)
	}
	out.lacks[in] = newLoads{in.relevant(loads), known}
	return out.lacks[in], nil
}

// continues reports whether some output dataset has processed loads that an input still has.
func (s *Session) continues(ctx context.Context) (bool, error) {
	for _, out := range s.outputs {
		for _, in := range s.inputs {
			if lacking, err := out.since(ctx, in); lacking.known || err != nil {
				return lacking.known, err
			}
		}
	}
	return false, nil
}

// pending lists the loads of an input that an output dataset has not received.
func (s *Session) pending(ctx context.Context, out *output, in *input) ([]string, error) {
	if lacking, err := out.since(ctx, in); lacking.known || err != nil {
		return append([]string{}, lacking.ids...), err // nil would stand for every load
	}
	all, err := in.list(ctx)
	if err != nil {
		return nil, err
	}
	processed, err := s.processed(ctx, out, in)
	return without(all, processed), err
}

// processed reads, in order, the loads of an input that an output dataset has received.
func (s *Session) processed(ctx context.Context, out *output, in *input) ([]string, error) {
	if out.ledger.Inputs[in.name].Last == "" {
		return nil, nil
	}
	query, err := s.read(ctx, out, processedTable)
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", out.name, processedTable, err)
	}
	return duck.Texts(ctx, s.DB, "SELECT DISTINCT load_id FROM ("+query+") WHERE transformation = "+duck.Literal(s.transformation)+
		" AND dataset = "+duck.Literal(in.name)+" ORDER BY 1")
}
