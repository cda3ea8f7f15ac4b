package pipeline

import (
	"context"
	"fmt"
	"reflect"

	"silt/internal/fault"
	"silt/internal/load"
)

// checkSharing refuses a load in which one resource would undo another's work.
func (x *extraction) checkSharing(ctx context.Context, r *resource) error {
	table := r.rules.Table
	for _, other := range x.order {
		if other == r || other.rules.Table != table {
			continue
		}
		if other.wanted && !reflect.DeepEqual(r.rules.Write, other.rules.Write) {
			return fault.WithHint(fmt.Errorf("resources %s and %s write table %s in different ways", r.Name, other.Name, table),
				"Give them the same write_disposition and keys, or different tables.")
		}
		if !other.wanted && !other.Unselected && (x.job.FullRefresh || r.rules.Write.Disposition == load.Replace) {
			return fault.WithHint(fmt.Errorf("rewriting table %s would lose the rows of resource %s", table, other.Name), "Run both resources together.")
		}
	}
	if x.job.FullRefresh {
		return x.checkSoleWriter(ctx, table)
	}
	return nil
}

// checkSoleWriter refuses to drop a table that holds rows which this pipeline would not bring back.
func (x *extraction) checkSoleWriter(ctx context.Context, table string) error {
	stored := x.head.Tables[table]
	if stored == nil {
		return nil
	}
	refuse := func(writer string) error {
		return fault.WithHint(fmt.Errorf("table %s also holds rows of %s, which would be lost", table, writer),
			"Drop the dataset and run every pipeline that writes it.")
	}
	for name, s := range x.head.Schemas {
		if name != x.schemaName && s.Tables[table] != nil {
			return refuse("source " + name)
		}
	}
	resource, _ := stored.Props["resource"].(string)
	for _, sibling := range x.job.Siblings {
		head, err := x.job.Dataset.Head(ctx, sibling.Name)
		if err != nil {
			return err
		}
		if head.State != nil && !sibling.SameInput || head.State.Get(x.statePath(resource)...) != nil {
			return refuse("pipeline " + sibling.Name)
		}
	}
	return nil
}
