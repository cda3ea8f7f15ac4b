package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
)

// Flush is a load package for each target of a plan, written but not yet committed.
type Flush struct {
	dir      string
	parcels  []*parcel
	files    map[string][]string // the local files of each step
	Warnings []Finding
}

type parcel struct {
	target Target
	out    *output
	shapes []*shape
	pkg    *load.Package
	local  bool // its rows are wanted here, not committed
	empty  bool // it would change nothing
}

// outputs yields the shapes of the output tables, without those of their partial results.
func (p *parcel) outputs(yield func(int, *shape) bool) {
	for i, sh := range p.shapes {
		if sh.partOf == nil && !yield(i, sh) {
			return
		}
	}
}

// Flushed is a load that has been committed to an output dataset.
type Flushed struct {
	Output  int            `json:"-"`
	Dataset string         `json:"dataset"`
	LoadID  string         `json:"load_id"`
	Loads   int            `json:"input_loads"`
	Rebuild string         `json:"rebuild,omitempty"` // why its tables were made again
	Tables  []FlushedTable `json:"tables"`
}

// FlushedTable is what a flush did to one table.
type FlushedTable struct {
	Name        string   `json:"name"`
	Disposition string   `json:"write_disposition"`
	Rows        int64    `json:"rows"`
	Created     bool     `json:"created"`
	NewColumns  []string `json:"new_columns,omitempty"`
	Rebuild     string   `json:"rebuild,omitempty"` // why it was made again
	// Method and Reason say how a table that states no write_disposition was brought up to date.
	Method string `json:"method,omitempty"`
	Reason string `json:"reason,omitempty"`
	// InPlace says that its other rows stayed: Rows came, and Removed left.
	InPlace bool  `json:"in_place,omitempty"`
	Removed int64 `json:"removed_rows,omitempty"`
}

// StepError is a failure while the rows of a step were read.
type StepError struct {
	Step string
	Err  error
}

func (e *StepError) Error() string { return e.Err.Error() }

func (e *StepError) Unwrap() error { return e.Err }

// Prepare writes the results as load packages and checks them. It changes no
// dataset. need makes a table readable that a check refers to.
func (s *Session) Prepare(ctx context.Context, results map[string]*Result, need func(context.Context, lineage.Ref) error) (*Flush, error) {
	if err := s.openInputs(ctx); err != nil {
		return nil, err
	}
	if err := s.openOutputs(ctx); err != nil {
		return nil, err
	}
	dir, err := s.Scratch()
	if err != nil {
		return nil, err
	}
	s.checked = nil
	flush := &Flush{dir: dir, files: map[string][]string{}}
	for _, target := range s.plan.Targets {
		p, err := s.parcel(ctx, target, results)
		if err != nil {
			return nil, err
		}
		flush.parcels = append(flush.parcels, p)
	}
	if err := s.writeAll(ctx, flush); err != nil {
		return nil, err
	}
	if flush.Warnings, err = s.check(ctx, flush, need); err != nil {
		return nil, err
	}
	for _, p := range flush.parcels {
		if err := s.pack(ctx, flush, p); err != nil {
			return nil, fmt.Errorf("output %s: %w", p.out.name, err)
		}
	}
	return flush, nil
}

func (s *Session) parcel(ctx context.Context, target Target, results map[string]*Result) (*parcel, error) {
	if target.Output >= len(s.outputs) || s.outputs[target.Output].name != target.Dataset || s.outputs[target.Output].head.State.ID() != target.Base {
		return nil, fmt.Errorf("output %s: %w", target.Dataset, destination.ErrConflict)
	}
	out := s.outputs[target.Output]
	p := &parcel{target: target, out: out}
	p.pkg = &load.Package{ID: load.NewID(out.head.LastLoad), Pipeline: s.writer(), Schema: s.writer(), Base: target.Base, Start: out.head.Start()}
	for config := range out.written {
		step := strings.ToLower(config.Name)
		sh, err := s.shape(ctx, p, config, cmp.Or(target.Results[step], results[step]))
		if err == nil {
			p.shapes = append(p.shapes, sh)
			err = s.addPartials(ctx, p, sh)
		}
		if err != nil {
			return nil, fmt.Errorf("output %s.%s: %w", out.name, out.table(config), err)
		}
	}
	return p, nil
}

func (s *Session) shape(ctx context.Context, p *parcel, config *manifest.OutputTable, result *Result) (sh *shape, err error) {
	if result == nil {
		return nil, fault.WithHint(fmt.Errorf("the cache has no table %s", config.Name), "Add a step of that name, or remove it from the cache's outputs.")
	}
	out, table := p.out, p.out.table(config)
	sh = &shape{config: config, result: result, stored: out.head.Tables[table]}
	if sh.write, err = out.writeOf(config, result.Flow, p.pkg.ID); err != nil {
		return nil, err
	}
	was, holds := out.ledger.Outputs[table], s.holds(ctx, sh.write, result.Flow)
	other, replaces, rebuild := s.otherWriter(out, table), sh.write.Disposition == load.Replace, p.target.rebuilds(table)
	switch {
	case sh.stored != nil && sh.stored.Parent != "":
		return nil, fmt.Errorf("it is a child table of %s", sh.stored.Parent)
	case other != "" && replaces && config.WriteDisposition.Disposition == "":
		return nil, fault.WithHint(fmt.Errorf("replacing it would lose rows: %s also writes to it", other), "Give the output a table of its own, or state its write_disposition.")
	case was == nil && s.departed(other) && (sh.write.Disposition == load.Append || len(sh.write.Fold) > 0):
		return nil, fault.WithHint(fmt.Errorf("it was filled by %s, which the project no longer has; if that is this transformation's old name, every row would be doubled", other),
			"Go back to that name, give the output another table, or drop the dataset and run again.")
	case p.target.Forced || was == nil || was.Holds == holdsLatest:
	case was.Holds == holdsHistory && holds != holdsHistory && rebuild != "":
		return nil, lossError(rebuild, "the table holds earlier states of its input")
	case replaces && rebuild == "" && config.WriteDisposition.Disposition == "" && len(was.New) > 0:
		s.Env.Log.Warn("the step no longer reads new.*, so its table is replaced", "table", table)
	}
	// History cannot be computed again, so only --full-refresh starts it over.
	history := holds == holdsHistory && was != nil && was.Holds == holdsHistory && !p.target.Forced
	sh.anew = rebuild != "" && other == "" && sh.stored != nil && !history
	nothingNew := !p.target.Fresh && rebuild == "" && result.Flow.Incremental
	sh.idle = nothingNew || history && !p.target.Fresh && sh.write.Disposition == load.Append
	if err := s.describe(ctx, out, sh); err != nil {
		return nil, err
	}
	if replaces && sh.stored != nil && !result.Nothing && !sameColumns(sh.stored, sh.def) {
		sh.anew = other == ""
	}
	sh.def.Props[madeByKey] = s.writer()
	sh.def.Props[maintainedKey] = true
	if !sh.isMaintained() {
		delete(sh.def.Props, maintainedKey)
	}
	return sh, nil
}

func (s *Session) writeAll(ctx context.Context, flush *Flush) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.Env.Workers())
	for _, p := range flush.parcels {
		for _, sh := range p.shapes {
			group.Go(func() error {
				task := s.Env.Progress.Start(sh.def.Name, 0)
				defer task.Done()
				write := s.write
				if sh.upkeep().Update != nil {
					write = s.update
				}
				if err := write(ctx, flush.dir, p, sh); err != nil && sh.upkeep().standsIn() {
					return &UpkeepError{p.target.Output, sh.step().Name, err}
				} else if err != nil {
					return &StepError{sh.step().Name, fmt.Errorf("output %s.%s: %w", p.out.name, sh.def.Name, err)}
				}
				task.Add((&load.Table{Files: sh.files}).Rows(), 0)
				return nil
			})
		}
	}
	return group.Wait()
}

func (s *Session) write(ctx context.Context, dir string, p *parcel, sh *shape) (err error) {
	if sh.result.Nothing || sh.idle {
		return nil
	}
	if remote := sh.result.Remote; remote != nil {
		if from, ok := sh.plain(); ok && !p.local {
			sh.remote = true
			sh.files, err = remote.Stage(ctx, p.out.config, sh.def, from, p.pkg.ID)
			return err
		}
		if err := remote.Fetch(ctx, p.out.config); err != nil {
			return err
		}
	}
	if compares, err := s.canCompare(ctx, p, sh); err != nil {
		return err
	} else if compares {
		rows, err := s.compareWhole(ctx, dir, p, sh)
		if err != nil || rows == "" {
			return err
		}
		sh.computed = rows
	}
	severalLoads := s.plan.ActiveLoads() > 1 || !sh.result.Flow.Incremental || sh.result.Rows != ""
	sh.files, err = s.copyOut(ctx, sh.query(p.pkg.ID, severalLoads), len(sh.def.Columns), sh.result.Ordered || sh.write.Disposition.Merges(), dir, p.pkg.ID)
	if err != nil || !sh.needsIDs() {
		return err
	}
	return s.addIDs(sh.files)
}

// plain returns the result's column for each of the table's, if its rows can be stored unseen.
func (sh *shape) plain() (map[string]string, bool) {
	from := map[string]string{}
	for name, column := range sh.from {
		c, kept := sh.def.Column(name)
		if kept && name != schema.LoadID && name != schema.ID && (sh.required(c) || !duck.Column(name, column.Type).SameType(c)) {
			return nil, false
		}
		from[name] = column.Name
	}
	return from, !sh.write.Disposition.Merges() && len(sh.config.Checks) == 0
}

// Commit publishes each package. It returns those that were committed, also
// with an error. After it the session can read no input.
func (s *Session) Commit(ctx context.Context, flush *Flush) (flushed []Flushed, err error) {
	if err := s.closeViews(); err != nil {
		return nil, err
	}
	for _, p := range flush.parcels {
		if p.empty {
			continue
		}
		if err := p.out.dataset.Commit(ctx, p.pkg); err != nil {
			return flushed, fmt.Errorf("output %s: %w", p.out.name, err)
		}
		done := Flushed{Output: p.target.Output, Dataset: p.out.name, LoadID: p.pkg.ID, Loads: s.plan.ActiveLoads(), Rebuild: p.target.Rebuild}
		for _, sh := range p.outputs {
			table := FlushedTable{Name: sh.def.Name, Rows: (&load.Table{Files: sh.files}).Rows(), Created: sh.stored == nil && !sh.result.Nothing}
			table.Disposition, _ = sh.def.Props["write_disposition"].(string)
			if sh.stored != nil {
				table.NewColumns = slices.DeleteFunc(sh.def.Names(), sh.stored.Has)
			}
			table.Method, table.Reason = sh.upkeep().Method, sh.upkeep().Reason
			table.Rebuild = p.target.rebuilds(sh.def.Name)
			if sh.edit != nil {
				table.InPlace, table.Removed = true, sh.edit.removed
			}
			done.Tables = append(done.Tables, table)
		}
		flushed = append(flushed, done)
	}
	return flushed, nil
}
