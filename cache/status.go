package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
)

// InputStatus describes an input dataset.
type InputStatus struct {
	Dataset  string   `json:"dataset"`
	Location string   `json:"location"`
	Loads    int      `json:"loads"`
	Tables   []string `json:"tables"`            // by their names in the cache
	Missing  []string `json:"missing,omitempty"` // listed in the manifest, but not in the dataset
}

// OutputStatus describes an output dataset.
type OutputStatus struct {
	Dataset   string   `json:"dataset"`
	Location  string   `json:"location"`
	Tables    []string `json:"tables"`
	Processed int      `json:"processed_loads"`
	Pending   int      `json:"pending_loads"`
	LastFlush string   `json:"last_flush,omitempty"`
	Changed   string   `json:"changed,omitempty"` // what differs from the last flush
}

// Inputs describes the inputs.
func (s *Session) Inputs(ctx context.Context) ([]InputStatus, error) {
	err := s.openInputs(ctx)
	all := []InputStatus{}
	for _, in := range s.inputs {
		if _, err := in.list(ctx); err != nil {
			return nil, err
		}
		status := InputStatus{Dataset: in.name, Location: in.dataset.Properties().Location, Loads: len(in.loads), Tables: []string{}}
		for _, t := range in.tables {
			status.Tables = append(status.Tables, t.Name)
		}
		for _, wanted := range in.config.Tables {
			if in.head.Tables[in.stored(wanted.Name)] == nil {
				status.Missing = append(status.Missing, wanted.Name)
			}
		}
		all = append(all, status)
	}
	return all, err
}

// Outputs describes the outputs, given the fingerprints of the steps.
func (s *Session) Outputs(ctx context.Context, steps map[string]string) ([]OutputStatus, error) {
	if _, err := s.planAll(ctx); err != nil {
		return nil, err
	}
	all := []OutputStatus{}
	for _, out := range s.outputs {
		status := OutputStatus{Dataset: out.name, Location: out.dataset.Properties().Location, LastFlush: out.head.State.ID()}
		for _, config := range out.config.Tables {
			status.Tables = append(status.Tables, out.table(config))
		}
		for _, in := range s.inputs {
			pending, err := s.pending(ctx, out, in)
			if err != nil {
				return nil, err
			}
			status.Pending, status.Processed = status.Pending+len(pending), status.Processed+len(in.loads)-len(pending)
		}
		for config := range out.written {
			if status.LastFlush != "" && status.Changed == "" {
				status.Changed = s.change(ctx, out, config, steps)
			}
		}
		all = append(all, status)
	}
	return all, nil
}

// VerifyInputs fails unless every input has data, every listed table, and the columns of its subset.
func (s *Session) VerifyInputs(ctx context.Context) ([]InputStatus, error) {
	all, err := s.Inputs(ctx)
	if err != nil {
		return nil, err
	}
	for i, status := range all {
		if len(s.inputs[i].all) == 0 {
			return all, fault.WithHint(fmt.Errorf("input %s has no data yet", status.Dataset), "Run the pipeline that loads it.")
		}
		if len(status.Missing) > 0 {
			return all, fault.WithHint(fmt.Errorf("input %s has no table %s", status.Dataset, status.Missing[0]), "It has: %v.", s.inputs[i].head.Tables.Names())
		}
		for _, t := range s.inputs[i].tables {
			query, err := t.query(ctx, []string{})
			if err == nil {
				_, err = s.look(ctx, query)
			}
			if err != nil {
				return all, fmt.Errorf("input %s.%s: %w", t.Dataset, t.Def.Name, err)
			}
		}
	}
	return all, nil
}

// Rehearse plans a flush of no loads to every output, and checks that the
// results that build then gives could be written. It writes nothing.
func (s *Session) Rehearse(ctx context.Context, build func() (map[string]*Result, error)) error {
	plan, err := s.planAll(ctx)
	if err != nil || plan.ActiveLoads() == 0 {
		return err
	}
	clear(plan.Loads)
	results, err := build()
	for i, out := range s.outputs {
		if err == nil {
			_, err = s.parcel(ctx, Target{Output: i, Dataset: out.name, Base: out.head.State.ID()}, results)
		}
	}
	return err
}

// FlushTables writes the tables that a user has made in a cache with no transformation.
func (s *Session) FlushTables(ctx context.Context) ([]Flushed, []Finding, error) {
	plan, err := s.planAll(ctx)
	if err != nil {
		return nil, nil, err
	}
	plan.Active = nil
	results := map[string]*Result{}
	for i, out := range s.outputs {
		plan.Targets = append(plan.Targets, Target{Output: i, Dataset: out.name, Base: out.head.State.ID(), Fresh: true})
		for _, config := range out.config.Tables {
			if ref := (lineage.Ref{Name: strings.ToLower(config.Name)}); s.Has(ref) {
				results[ref.Name] = &Result{Ordered: true}
			}
		}
	}
	flush, err := s.Prepare(ctx, results, s.Provide)
	if err != nil {
		return nil, nil, err
	}
	flushed, err := s.Commit(ctx, flush)
	return flushed, flush.Warnings, err
}

// CopyInputs puts every input table in a Staged cache, as input.*.
func (s *Session) CopyInputs(ctx context.Context) error {
	tables, err := s.Tables(ctx)
	for _, t := range tables {
		if err == nil {
			err = s.Provide(ctx, lineage.Ref{Schema: lineage.Input, Name: t.Name})
		}
	}
	return err
}

// Expose lets a query read an input table by its bare name, unless the cache has another of that name.
func (s *Session) Expose(ctx context.Context, ref lineage.Ref) error {
	input := lineage.Ref{Schema: lineage.Input, Name: ref.Name}
	if ref.Schema != "" || slices.Contains(Bookkeeping(), ref) {
		return s.Provide(ctx, ref)
	}
	if err := s.Provide(ctx, input); err != nil {
		return err
	}
	return s.Define(ctx, ref, "FROM "+duck.Ident(input.Schema, input.Name), false)
}

// Intended is what is known of an output table before its step has run.
type Intended struct {
	Name, Step string
	IsNew      bool
	Rebuild    string // why it is made again
	// Disposition is empty if the table is kept equal to its step, by a method that silt chooses.
	Disposition string
}

// Intended describes the tables of a target.
func (s *Session) Intended(target Target) (tables []Intended) {
	out := s.outputs[target.Output]
	for config := range out.written {
		name := out.table(config)
		was := out.ledger.Outputs[name]
		table := Intended{Name: name, Step: strings.ToLower(config.Name), IsNew: was == nil, Rebuild: target.rebuilds(name)}
		switch table.Disposition = config.WriteDisposition.Disposition; {
		case !target.Fresh && was != nil && len(was.New) > 0:
			table.Disposition = "unchanged"
		case len(config.Fold) > 0:
			table.Disposition = "merge"
		case table.Disposition == "" && was != nil && was.Holds != holdsLatest:
			table.Disposition = "append"
		}
		tables = append(tables, table)
	}
	return tables
}
