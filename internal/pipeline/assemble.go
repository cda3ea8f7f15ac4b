package pipeline

import (
	"context"

	"silt/internal/load"
	"silt/internal/normalize"
)

// assemble makes a package of what has been read.
func (x *extraction) assemble(ctx context.Context) (*load.Package, error) {
	for _, patch := range x.patches {
		if r := x.resources[patch.Resource]; r != nil {
			r.setState = true
		}
	}
	pkg := &load.Package{
		ID: x.loadID, Pipeline: x.job.Pipeline.Name, Schema: x.schemaName,
		Base: x.head.State.ID(), Start: x.start, Receipt: x.receipt(),
	}
	seen := map[string]bool{}
	for _, r := range x.order {
		if !r.wanted || seen[r.rules.Table] {
			continue
		}
		seen[r.rules.Table] = true
		if err := x.checkSharing(ctx, r); err != nil {
			return nil, err
		}
		if family := x.familyOf(r); family != nil {
			pkg.Families = append(pkg.Families, family)
		}
	}
	if len(x.stage.files[normalize.RejectedTable]) > 0 {
		pkg.Families = append(pkg.Families, x.family(normalize.Rejected))
	}
	return pkg, x.addState(pkg)
}

// familyOf returns nil if the load leaves a resource's tables alone.
func (x *extraction) familyOf(r *resource) *load.Family {
	table, write := r.rules.Table, r.rules.Write
	stored := x.head.Tables[table]
	files, hasRows := x.stage.files[table]
	hasRows = hasRows && len(files) > 0
	defs := x.model.Family(table)
	// What is not there counts only if the source gave all that it has.
	snapshot := write.Disposition == load.Replace || write.Disposition == load.SCD2 && len(write.MergeKey) == 0
	switch {
	case x.job.Limit > 0 && stored != nil && (snapshot || write.Disposition.Merges() && len(write.MergeKey) > 0):
		x.discard(normalize.Cause{Table: table, Reason: "a sample never replaces stored rows"}, normalize.Tally{Rows: r.rows})
		x.job.Env.Log.Warn("table left as it is: a run with --limit would replace its rows with a sample", "table", table)
		return nil
	case len(defs) == 0 && stored != nil:
		return &load.Family{Write: load.Write{Disposition: load.Drop}, Fresh: true, Tables: []*load.Table{{Def: stored}}}
	case len(defs) == 0:
		return nil
	case !hasRows && stored != nil && !x.job.FullRefresh && (!snapshot || write.Disposition == load.SCD2 && len(r.saved) > 0):
		return nil
	}
	family := x.family(r.rules)
	family.Fresh = x.job.FullRefresh && stored != nil

	return family
}

func (x *extraction) family(rules *normalize.Rules) *load.Family {
	defs := x.model.Family(rules.Table)
	rules.Describe(defs)
	family := &load.Family{Write: rules.Write}
	family.Write.Marked = x.marked[rules.Table]
	for _, def := range defs {
		family.Tables = append(family.Tables, &load.Table{Def: def, Files: x.stage.files[def.Name]})
	}
	return family
}

// receipt lists what must not be appended again by a run that finishes this load.
func (x *extraction) receipt() load.Receipt {
	receipt := load.Receipt{}
	for _, r := range x.order {
		switch {
		case !r.wanted || r.rules.Write.Disposition != load.Append || r.rows == 0 || x.job.Limit > 0:
		case x.inputs != nil && !r.Stateful:
			receipt[r.Name] = x.inputs[r.Name]
		case !r.stateful():
			receipt[r.Name] = nil
		}
	}
	return receipt
}
