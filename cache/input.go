package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/schema"
	"silt/manifest"
)

// opened is a dataset and, once something has been read, a view of it.
type opened struct {
	name    string
	dataset *datasets.Dataset
	view    *datasets.View
}

func (o *opened) closeView() error {
	view := o.view
	if o.view = nil; view == nil {
		return nil
	}
	return view.Close()
}

type input struct {
	opened
	config *manifest.CacheInput
	head   *destination.Head
	at     destination.Position
	tables []*Table
	// skipped lists the schemas whose loads have no rows for this cache.
	skipped []string

	mu      sync.Mutex
	selects map[string]string
	// Listing all loads costs more with each, so only a run that needs them does it.
	listed bool
	all    []destination.Load
	loads  []string // the ids, in order, of those that are not skipped
}

// openInputs takes a snapshot of every input, once.
func (s *Session) openInputs(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, config := range s.Config.Inputs[len(s.inputs):] {
		if slices.ContainsFunc(s.inputs, func(in *input) bool { return in.name == config.Dataset }) {
			return fault.WithHint(fmt.Errorf("input %s is listed twice", config.Dataset), "List all its tables under one input.")
		}
		dataset, err := s.OpenDataset(ctx, config.Dataset, config.Destination)
		if err != nil {
			return fmt.Errorf("input %s: %w", config.Dataset, err)
		}
		in := &input{name: config.Dataset, dataset: dataset, config: config, selects: map[string]string{}}
		if in.view, err = dataset.View(ctx, s.DB, ""); err == nil {
			in.at, err = in.view.Position(ctx)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("input %s: %w", in.name, err), in.closeView(), dataset.Close())
		}
		in.head = in.view.Head()
		in.listTables(s.writer())
		in.findSkipped(s.writer())
		s.inputs = append(s.inputs, in)
		if s.plan != nil && s.plan.Loads != nil { // a resumed plan is compared with the loads of now
			if _, err := in.list(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *input) listTables(own string) {
	wanted := in.config.Tables
	if len(wanted) == 0 {
		for _, name := range in.head.Tables.Names() {
			if in.head.Tables[name].Parent == "" && name != processedTable && !strings.HasPrefix(name, partialPrefix) && !lists(in.head.Schemas[own], name) {
				wanted = append(wanted, &manifest.InputTable{Name: name})
			}
		}
	}
	var children []*Table
	for _, w := range wanted {
		alias, byName := strings.ToLower(cmp.Or(w.TableName, w.Name)), map[string]*Table{}
		for i, def := range in.head.Tables.Family(in.stored(w.Name)) {
			t := &Table{Name: alias + strings.TrimPrefix(def.Name, in.stored(w.Name)), Dataset: in.name, Def: def, Parent: byName[def.Parent], input: in}
			if byName[def.Name] = t; i == 0 {
				t.Subset = *w
				in.tables = append(in.tables, t)
			} else {
				children = append(children, t)
			}
		}
	}
	for _, child := range children { // one that is listed by itself keeps its own subset
		if i := slices.IndexFunc(in.tables, func(t *Table) bool { return t.Name == child.Name }); i < 0 {
			in.tables = append(in.tables, child)
		} else if in.tables[i].Def == child.Def {
			in.tables[i].Parent = child.Parent
		}
	}
}

// stored is the dataset's name for a table, which the manifest may give in the source's spelling.
func (in *input) stored(name string) string {
	if in.head.Tables[name] != nil {
		return name
	}
	return schema.Naming{MaxLength: in.dataset.Properties().MaxIdentifier}.Name(name)
}

// lists reports whether the writer of a schema has written a table.
func lists(s *schema.Schema, table string) bool {
	return s != nil && s.Tables[table] != nil && s.Tables[table].Seen()
}

// Loaded reports whether some input has a table, be it one that the cache does not list.
func (s *Session) Loaded() bool {
	return slices.ContainsFunc(s.inputs, func(in *input) bool { return len(in.head.Tables) > 0 })
}

// Tables lists what the inputs offer, parents before their children.
func (s *Session) Tables(ctx context.Context) ([]*Table, error) {
	err := s.openInputs(ctx)
	var tables []*Table
	for _, in := range s.inputs {
		tables = append(tables, in.tables...)
	}
	return tables, err
}

// Table finds the input table behind new.x or input.x.
func (s *Session) Table(ctx context.Context, ref lineage.Ref) (*Table, error) {
	tables, err := s.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var found *Table
	var names []string
	for _, t := range tables {
		if names = append(names, t.Name); t.Name != ref.Name || ref.Schema != lineage.New && ref.Schema != lineage.Input {
			continue
		}
		if found != nil {
			return nil, fault.WithHint(fmt.Errorf("%s is both %s.%s and %s.%s", ref, found.Dataset, found.Def.Name, t.Dataset, t.Def.Name),
				"Give one of them another name under the input's tables.")
		}
		found = t
	}
	if found != nil {
		return found, nil
	}
	for _, in := range s.inputs {
		for _, w := range in.config.Tables {
			if has := in.head.Tables.Names(); strings.EqualFold(cmp.Or(w.TableName, w.Name), ref.Name) && len(has) > 0 && in.head.Tables[in.stored(w.Name)] == nil {
				return nil, fault.WithHint(fmt.Errorf("input %s has no table %s%s", in.name, w.Name, manifest.Suggest(w.Name, has)), "Its tables are: %s.", strings.Join(has, ", "))
			}
		}
	}
	switch {
	case slices.Contains(names, ref.Name):
		return nil, fault.WithHint(fmt.Errorf("there is no step or table %s", ref), "Read new.%s for its new rows, or input.%[1]s for all.", ref.Name)
	case len(names) == 0:
		return nil, fault.WithHint(fmt.Errorf("there is no table %s: the inputs have no data yet", ref), "Run the pipelines that load them.")
	}
	return nil, fault.WithHint(fmt.Errorf("there is no step or table %s", ref), "Under new and input, the cache has: %s.", strings.Join(names, ", "))
}
