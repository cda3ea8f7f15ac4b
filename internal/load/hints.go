package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/manifest"
)

// WriteOf reads a resource's hints. column turns a name in the hints into a
// stored one. The disposition `skip` is the caller's to handle.
func WriteOf(hints manifest.Hints, column func(string) string, loadID string) (Write, error) {
	w := Write{Disposition: Append}
	add := func(names *[]string, name string) {
		if name = column(name); !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for _, name := range hints.PrimaryKey {
		add(&w.PrimaryKey, name)
	}
	for _, name := range hints.MergeKey {
		add(&w.MergeKey, name)
	}
	for _, c := range hints.Columns {
		if c.PrimaryKey {
			add(&w.PrimaryKey, c.Name)
		}
		if c.MergeKey {
			add(&w.MergeKey, c.Name)
		}
		if c.HardDelete && w.HardDelete != "" || c.DedupSort != "" && w.DedupSort != "" {
			return w, errors.New("only one column may have hard_delete, and only one dedup_sort")
		}
		if c.HardDelete {
			w.HardDelete = column(c.Name)
		}
		if c.DedupSort != "" {
			w.DedupSort, w.DedupDesc = column(c.Name), c.DedupSort == "desc"
		}
	}
	var err error
	switch d := hints.WriteDisposition; {
	case d.Disposition == "replace":
		w.Disposition = Replace
	case d.Disposition != "merge":
	case d.Strategy == "scd2":
		w.Disposition = SCD2
		w.History, err = historyOf(d, column, loadID)
	case d.Strategy == "upsert" && len(w.PrimaryKey) == 0:
		err = fault.WithHint(errors.New("upsert needs a primary_key"), "Add primary_key, or use another strategy.")
	case d.Strategy == "upsert":
		w.Disposition, w.MergeKey = Upsert, nil
	case len(w.PrimaryKey)+len(w.MergeKey) > 0: // dlt appends when a merge has no key
		w.Disposition = DeleteInsert
	}
	return w, err
}

func historyOf(d manifest.Disposition, column func(string) string, loadID string) (*History, error) {
	h := &History{ValidFrom: "_dlt_valid_from", ValidTo: "_dlt_valid_to", RowVersion: schema.ID}
	h.Boundary, _ = TimeOf(loadID)
	if names := d.ValidityColumnNames; len(names) == 2 {
		h.ValidFrom, h.ValidTo = column(names[0]), column(names[1])
	} else if len(names) != 0 {
		return nil, errors.New("validity_column_names needs two names")
	}
	if d.RowVersionColumnName != "" {
		h.RowVersion = column(d.RowVersionColumnName)
	}
	var problem error
	instant := func(key, text string) time.Time {
		at, ok := record.ParseInstant(text)
		if !ok {
			problem = fmt.Errorf("%s: %q is not an ISO date or timestamp", key, text)
		}
		return time.UnixMicro(at.Micros).UTC()
	}
	if d.BoundaryTimestamp != "" {
		h.Boundary = instant("boundary_timestamp", d.BoundaryTimestamp)
	}
	if d.ActiveRecordTimestamp != "" {
		h.Active = new(instant("active_record_timestamp", d.ActiveRecordTimestamp))
	}
	return h, problem
}

// Describe records the write in a root table's definition, as dlt's hints,
// removes those of earlier writes, and adds the validity columns of scd2.
func (w Write) Describe(root *schema.Table) {
	delete(root.Props, "x-merge-strategy")
	root.Props["write_disposition"] = string(w.Disposition)
	if w.Disposition.Merges() {
		root.Props["write_disposition"] = "merge"
	}
	if w.Disposition == Upsert || w.Disposition == SCD2 {
		root.Props["x-merge-strategy"] = string(w.Disposition)
	}
	h := cmp.Or(w.History, &History{})
	for _, name := range []string{h.ValidFrom, h.ValidTo} {
		if name != "" && !root.Has(name) {
			root.Set(schema.Column{Name: name, Type: schema.Timestamp})
		}
	}
	for _, c := range root.Columns {
		hint := func(key string, on bool, value any) {
			if on {
				c = c.With(key, value)
			} else if c.Hints[key] != nil {
				c = c.With(key, nil)
			}
		}
		hint("primary_key", slices.Contains(w.PrimaryKey, c.Name), true)
		hint("merge_key", slices.Contains(w.MergeKey, c.Name), true)
		hint("hard_delete", c.Name == w.HardDelete, true)
		hint("dedup_sort", c.Name == w.DedupSort, w.DedupOrder())
		hint("x-valid-from", c.Name == h.ValidFrom, true)
		hint("x-valid-to", c.Name == h.ValidTo, true)
		hint("x-row-version", c.Name == h.RowVersion, true)
		if c.Name == schema.ID { // a version may come back with the id that it had before
			hint("unique", w.Disposition != SCD2, true)
		}
		root.Set(c)
	}
}

// DedupOrder is the direction of DedupSort, as both SQL and dlt's hint spell it.
func (w Write) DedupOrder() string {
	if w.DedupDesc {
		return "desc"
	}
	return "asc"
}
