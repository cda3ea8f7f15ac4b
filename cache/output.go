package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/schema"
	"silt/manifest"
)

type output struct {
	opened
	config  *manifest.CacheOutput
	head    *destination.Head
	ledger  ledger
	naming  schema.Naming
	lacks   map[*input]newLoads
	changes map[*Table]Changes
	selects map[string]string // by table
}

// writer is the name of the pipeline and of the schema that flushes are stored under.
func (s *Session) writer() string {
	if s.transformation == "" {
		return schema.Naming{}.Identifier("cache_" + s.Config.Name)
	}
	return writerOf(s.transformation)
}

const writerPrefix = "transformation_"

func writerOf(transformation string) string {
	return schema.Naming{}.Identifier(writerPrefix + transformation)
}

// departed reports whether a writer is a transformation that the project no longer has.
func (s *Session) departed(writer string) bool {
	return s.Declared != nil && strings.HasPrefix(writer, writerPrefix) &&
		!slices.ContainsFunc(s.Declared, func(name string) bool { return writerOf(name) == writer })
}

func (s *Session) openOutputs(ctx context.Context) error {
	for _, config := range s.Config.Outputs[len(s.outputs):] {
		dataset, err := s.OpenDataset(ctx, config.Dataset, config.Destination)
		if err != nil {
			return fmt.Errorf("output %s: %w", config.Dataset, err)
		}
		out := &output{name: config.Dataset, dataset: dataset, config: config, lacks: map[*input]newLoads{}, changes: map[*Table]Changes{}}
		out.naming.MaxLength = dataset.Properties().MaxIdentifier
		if out.head, err = dataset.Head(ctx, s.writer()); err == nil {
			out.ledger, err = ledgerOf(out.head)
		}
		if err == nil {
			err = s.validate(out)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("output %s: %w", out.name, err), dataset.Close())
		}
		s.outputs = append(s.outputs, out)
	}
	return nil
}

func (o *opened) sameAs(other *opened) bool {
	return o.dataset.Name() == other.dataset.Name() && o.dataset.Properties() == other.dataset.Properties()
}

func (s *Session) validate(out *output) error {
	if slices.ContainsFunc(s.outputs, func(other *output) bool { return out.sameAs(&other.opened) }) {
		return fault.WithHint(errors.New("it is listed twice"), "List all its tables under one output.")
	}
	seen := map[string]bool{}
	for _, config := range out.config.Tables {
		table := out.table(config)
		if seen[table] || table == processedTable || strings.HasPrefix(table, "_dlt_") {
			return fault.WithHint(fmt.Errorf("the name %s is taken", table), "Give step %s another table_name.", config.Name)
		}
		seen[table] = true
		for _, in := range s.inputs {
			if in.sameAs(&out.opened) && slices.ContainsFunc(in.tables, func(t *Table) bool { return t.Def.Name == table }) {
				return fault.WithHint(fmt.Errorf("table %s is also an input, so it would be fed its own rows", table),
					"Write it under another name, or to another dataset.")
			}
		}
	}
	return nil
}

func (o *output) table(config *manifest.OutputTable) string {
	return o.naming.Name(cmp.Or(config.TableName, config.Name))
}

// configOf hashes what decides a table's content, apart from its steps.
func configOf(t *manifest.OutputTable) string {
	var columns []any
	for _, c := range t.Columns {
		columns = append(columns, c.Name, c.DataType, c.Precision, c.Scale, c.Timezone, c.PrimaryKey, c.MergeKey, c.DedupSort, c.HardDelete, c.Partition)
	}
	d, fold := t.WriteDisposition, map[string]string{}
	for _, f := range t.Fold {
		fold[f.Column] = f.Function
	}
	if d.Disposition != "merge" && len(fold) == 0 {
		return Fingerprint(t.Name, columns) // the account's holding tells append from replace
	}
	return Fingerprint(t.Name, columns, d.Strategy, d.ValidityColumnNames, d.ActiveRecordTimestamp, d.RowVersionColumnName, t.PrimaryKey, t.MergeKey, fold)
}

// read spells the stored rows of a table of an output. Asking again fetches nothing again.
func (s *Session) read(ctx context.Context, out *output, table string) (query string, err error) {
	view, err := s.viewOf(ctx, out)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if out.selects[table] == "" {
		if query, err = view.Select(ctx, table, nil); err != nil {
			return "", err
		}
		out.selects[table] = query
	}
	return out.selects[table], nil
}

// viewOf opens an output as it was when the session planned.
func (s *Session) viewOf(ctx context.Context, out *output) (_ *datasets.View, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out.view == nil {
		if out.view, err = out.dataset.View(ctx, s.DB, s.writer()); err != nil {
			return nil, err
		}
		out.selects = map[string]string{}
	}
	if out.view.Head().State.ID() != out.head.State.ID() {
		return nil, destination.ErrConflict
	}
	return out.view, nil
}
