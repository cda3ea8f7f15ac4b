package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/schema"
	"silt/manifest"
)

// Result is a step that has been defined under its name in the session.
type Result struct {
	Flow    lineage.Flow
	Ordered bool     // the order of its rows was asked for
	Untyped []string // columns that had no value to tell their type by
	Nothing bool     // it gave neither rows nor columns, and is not defined
	Remote  Remote   `json:"-"` // set if another engine has it instead
	Upkeep  *Upkeep  `json:"-"`
	// Rows, if set, is a SELECT that stands in for the step.
	Rows string `json:"-"`
}

// Remote is a result that another engine computes.
type Remote interface {
	// Columns gives its columns with the DuckDB types that hold them.
	Columns() []duck.Described
	// Stage writes the rows as files of a load to an output. from names the
	// result's column for each of def's that is not generated.
	Stage(ctx context.Context, out *manifest.CacheOutput, def *schema.Table, from map[string]string, loadID string) ([]load.File, error)
	// Fetch defines the result in the session after all.
	Fetch(ctx context.Context, out *manifest.CacheOutput) error
}

// shape is how a result becomes a table of an output.
type shape struct {
	config *manifest.OutputTable
	result *Result
	write  load.Write
	anew   bool // the table is dropped first
	idle   bool // it has nothing to add
	remote bool // its files were written by another engine
	stored *schema.Table
	def    *schema.Table
	from   map[string]duck.Described // the result's column for each of def's
	files  []load.File

	edit     *edit  // set if stored rows stay, though the table is not appended to or merged
	computed string // a SELECT of the result, once that has been computed
	partOf   *shape // of a partial result, the output that it serves
}

func (sh *shape) upkeep() *Upkeep { return cmp.Or(sh.result.Upkeep, &Upkeep{}) }

// isMaintained reports whether the table is to equal its step's result, in whichever way is cheapest.
func (sh *shape) isMaintained() bool {
	return sh.result.Upkeep != nil && sh.write.Disposition == load.Replace && !sh.result.Ordered && sh.result.Remote == nil
}

// rows is the relation that has the result.
func (sh *shape) rows() string {
	if rows := cmp.Or(sh.computed, sh.upkeep().Rows, sh.result.Rows); rows != "" {
		return "(" + rows + ")"
	}
	return sh.step().SQL()
}

func (sh *shape) step() lineage.Ref { return lineage.Ref{Name: strings.ToLower(sh.config.Name)} }

// disposition is how an output table is written when its step has the given flow.
func disposition(config *manifest.OutputTable, f lineage.Flow) (string, error) {
	stated := config.WriteDisposition.Disposition
	switch {
	case len(config.Fold) > 0:
		if !f.Incremental {
			return "", fault.WithHint(errors.New("fold would count rows twice, because the step does not read new.*"), "Read new.* in the step, or remove fold.")
		}
		if stated == "" && f.Changing != "" {
			break
		}
		return "merge", nil
	case stated != "":
		return stated, nil
	case !f.Incremental:
		return "replace", nil
	case f.Hazard == "" && f.Changing == "":
		return "append", nil
	}
	return "", fault.WithHint(fmt.Errorf("appending to it run after run would not equal a full refresh: %s", cmp.Or(f.Changing, f.Hazard)),
		"Choose one: read input.* in place of new.*, and silt keeps the table exact; "+
			"or give the output `write_disposition: merge` and a primary_key, with `fold: {column: sum|min|max}` for partial aggregates; "+
			"or state `write_disposition: append` if each run's rows stand by themselves.")
}

// writeOf reads how a table is to be written.
func (o *output) writeOf(config *manifest.OutputTable, f lineage.Flow, loadID string) (w load.Write, err error) {
	hints := manifest.Hints{WriteDisposition: config.WriteDisposition, PrimaryKey: config.PrimaryKey, MergeKey: config.MergeKey, Columns: config.Columns}
	if hints.WriteDisposition.Disposition, err = disposition(config, f); err != nil {
		return w, err
	}
	if w, err = load.WriteOf(hints, o.naming.Name, loadID); err != nil {
		return w, err
	}
	for _, fold := range config.Fold {
		if w.Fold == nil {
			w.Fold = map[string]string{}
		}
		w.Fold[o.naming.Name(fold.Column)] = fold.Function
	}
	return w, nil
}

// unfoldable says why folding new rows into the table would not equal its step's result over all loads, where that is certain.
func (sh *shape) unfoldable(naming schema.Naming) string {
	f := sh.result.Flow
	if sh.write.Fold == nil {
		return ""
	}
	for _, column := range f.Totals {
		if name := naming.Name(column); f.Unfoldable == "" && sh.write.Fold[name] == "" {
			return "column " + name + " has a total that is not folded"
		}
	}
	return f.Unfoldable
}

// isAllFolded reports whether the table has a fold, and no value that depends on the order of loads.
func (sh *shape) isAllFolded() bool {
	keepsNewest := func(c schema.Column) bool {
		return sh.write.Fold[c.Name] == "" && !slices.Contains(sh.write.PrimaryKey, c.Name)
	}
	return sh.write.Fold != nil && !slices.ContainsFunc(sh.valueColumns(), keepsNewest)
}

// holds says what a table accumulates under a write.
func (s *Session) holds(ctx context.Context, w load.Write, f lineage.Flow) holding {
	changing := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			t := s.find(ctx, name)
			return t != nil && t.Disposition() == "replace"
		})
	}
	switch {
	case w.Disposition == load.Replace:
		return holdsLatest
	case w.Disposition == load.SCD2 && f.Incremental:
		return holdsVersions
	case !f.Incremental && (w.Disposition == load.SCD2 || w.Disposition == load.Append || changing(f.Whole)):
		return holdsHistory
	case w.Disposition.Merges() && w.Fold == nil && !changing(f.New) && f.Changing != "":
		return holdsCurrent
	}
	return holdsRows
}

// describe works out the table's definition from the result's columns.
func (s *Session) describe(ctx context.Context, out *output, sh *shape) (err error) {
	columns := sh.upkeep().Columns
	if sh.result.Remote != nil {
		columns = sh.result.Remote.Columns()
	} else if !sh.result.Nothing && columns == nil {
		if columns, err = s.DB.Describe(ctx, "FROM "+sh.rows()); err != nil {
			return err
		}
	}
	hints := map[string]*manifest.Column{}
	for _, hint := range sh.config.Columns {
		hints[out.naming.Name(hint.Name)] = hint
	}
	sh.def, sh.from = schema.NewTable(out.table(sh.config), ""), map[string]duck.Described{}
	keeps := sh.stored != nil && !sh.anew && sh.write.Disposition != load.Replace
	for _, from := range columns {
		name := out.naming.Name(from.Name)
		if other, taken := sh.from[name]; taken {
			return fault.WithHint(fmt.Errorf("columns %q and %q would both be named %s", other.Name, from.Name, name), "Rename one in the step.")
		}
		sh.from[name] = from
		c, err := hinted(duck.Column(name, from.Type), hints[name])
		if err != nil {
			return fmt.Errorf("column %s: %w", name, err)
		}
		before, exists := sh.stored.Column(name)
		switch {
		case exists && keeps:
			c = before
		case name == schema.LoadID || name == schema.ID:
			continue
		case slices.Contains(sh.result.Untyped, from.Name) && (hints[name] == nil || hints[name].DataType == ""):
			continue // as in dlt, a column appears with its first value
		}
		if name != schema.LoadID && name != schema.ID {
			sh.def.Set(c)
		}
	}
	for _, name := range []string{schema.LoadID, schema.ID} {
		own, _ := schema.Own(name)
		sh.def.Set(own)
	}
	return sh.finish(hints)
}

// finish checks the names in the output's settings, and records them in the definition.
func (sh *shape) finish(hints map[string]*manifest.Column) error {
	w := sh.write
	named := slices.Concat(w.PrimaryKey, w.MergeKey)
	for name := range w.Fold {
		named = append(named, name)
	}
	for name := range hints {
		named = append(named, name)
	}
	if w.History != nil && w.History.RowVersion != schema.ID {
		named = append(named, w.History.RowVersion)
	}
	for _, name := range named {
		if _, ok := sh.from[name]; !ok && !sh.result.Nothing {
			return fault.WithHint(fmt.Errorf("step %s has no column %s", sh.config.Name, name), "It has: %s.", strings.Join(sh.def.Names(), ", "))
		}
	}
	w.Describe(sh.def)
	id, _ := sh.def.Column(schema.ID)
	sh.def.Set(id.With("unique", nil)) // a step may pass an id on to several rows
	return nil
}

// hinted lays a hint, if there is one, over a result's column.
func hinted(found schema.Column, hint *manifest.Column) (schema.Column, error) {
	if hint == nil {
		return found, nil
	}
	c, err := normalize.Column(hint)
	if c.Name = found.Name; c.Type == "" {
		c.Type, c.Precision, c.Scale = found.Type, found.Precision, found.Scale
		c.Naive = c.Naive || found.Naive && hint.Timezone == nil
	}
	c.Naive = c.Naive && c.Type == schema.Timestamp
	return c, err
}

func sameColumns(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(x, y schema.Column) bool { return x.Name == y.Name && x.SameType(y) })
}
