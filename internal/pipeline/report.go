package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"silt/internal/load"
	"silt/internal/normalize"
)

func newReport(job *Job) *Report {
	return &Report{
		Pipeline: job.Pipeline.Name, Dataset: job.Dataset.Name(), DryRun: job.DryRun, Started: time.Now(),
		Tables: []TableReport{}, Changes: []SchemaChange{},
	}
}

// describe tells a report what a package holds and what was left out of it.
func (x *extraction) describe(pkg *load.Package, report *Report) {
	report.Tables, report.Changes = []TableReport{}, []SchemaChange{}
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			if t.Def.Name == listsTable {
				continue
			}
			if t.Rows() > 0 || t == family.Root() {
				report.Tables = append(report.Tables, TableReport{Table: t.Def.Name, Disposition: string(family.Write.Disposition), Rows: t.Rows()})
			}
			stored := x.head.Tables[t.Def.Name]
			change := SchemaChange{Table: t.Def.Name, NewTable: stored == nil}
			for _, c := range t.Def.Columns {
				if before, ok := stored.Column(c.Name); !ok || !before.SameType(c) {
					change.Columns = append(change.Columns, NewColumn{c.Name, c.TypeName()})
				}
			}
			if len(change.Columns) > 0 {
				report.Changes = append(report.Changes, change)
			}
		}
	}
	for _, cause := range slices.SortedFunc(maps.Keys(x.discarded), func(a, b normalize.Cause) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Reason, b.Reason))
	}) {
		i := slices.IndexFunc(report.Tables, func(t TableReport) bool { return t.Table == cause.Table })
		if i < 0 {
			i, report.Tables = len(report.Tables), append(report.Tables, TableReport{Table: cause.Table})
		}
		tally := x.discarded[cause]
		report.Tables[i].Discarded = append(report.Tables[i].Discarded, Discard{cause.Reason, tally.Rows, tally.Values})
	}
}
