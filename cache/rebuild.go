package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/manifest"
)

// find returns an input table by its name in the cache, or nil.
func (s *Session) find(ctx context.Context, name string) *Table {
	t, _ := s.Table(ctx, lineage.Ref{Schema: lineage.Input, Name: name})
	return t
}

// change says how the outputs or their steps differ from those that made the stored tables.
func (s *Session) change(ctx context.Context, out *output, steps map[string]string) string {
	for _, config := range out.config.Tables {
		table := out.table(config)
		was := out.ledger.Outputs[table]
		switch {
		case config.WriteDisposition.Disposition == "skip":
			continue
		case was == nil:
			return "output " + table + " is new"
		case was.Config != configOf(config) || !was.fits(config):
			return "output " + table + " has changed"
		}
		for _, name := range slices.Sorted(maps.Keys(was.Sources)) {
			if input, isInput := strings.CutPrefix(name, inputSource); !isInput && !SameFingerprint(was.Sources[name], steps[name]) {
				return "step " + name + " has changed"
			} else if isInput && was.Sources[name] != s.find(ctx, input).fingerprint() {
				return "input " + input + " has changed"
			}
		}
	}
	return ""
}

// fits reports whether the table was written as its stated disposition, or its default, would write it.
func (a *account) fits(config *manifest.OutputTable) bool {
	switch config.WriteDisposition.Disposition {
	case "replace":
		return a.Holds == holdsLatest
	case "append":
		return a.Holds != holdsLatest
	case "":
		return len(config.Fold) > 0 || a.Holds != holdsHistory && (a.Holds != holdsLatest || len(a.New) == 0)
	}
	return true
}

// accounts lists what is known of the tables that are still outputs.
func (o *output) accounts(yield func(string, *account) bool) {
	for _, config := range o.config.Tables {
		if was := o.ledger.Outputs[o.table(config)]; was != nil && !yield(o.table(config), was) {
			return
		}
	}
}

// recreated says which table, whose rows have been processed, was dropped and
// made again: by another transformation's rebuild, or else by its pipeline.
func (s *Session) recreated(ctx context.Context, out *output, byTransformation bool) string {
	for _, was := range out.accounts {
		for _, name := range was.New {
			t, before := s.find(ctx, name), out.ledger.Reads[name]
			if t != nil && was.Holds != holdsLatest && t.Disposition() != "replace" && before.Rows > 0 &&
				t.created() != before.Created && (t.Root().Props[madeByKey] != nil) == byTransformation {
				return "input " + name + " was made anew"
			}
		}
	}
	return ""
}

// staleLookup says which input.* table has changed under rows that were appended.
func (s *Session) staleLookup(ctx context.Context, out *output, pending map[string][]string) (string, error) {
	for _, config := range out.config.Tables {
		was := out.ledger.Outputs[out.table(config)]
		if was == nil || config.WriteDisposition.Disposition != "" {
			continue
		}
		if file := s.changedFile(was); file != "" && len(was.New) > 0 {
			return fmt.Sprintf("%s has changed, and %s reads it without stating a write_disposition", file, out.table(config)), nil
		}
		for _, name := range slices.Sorted(maps.Keys(was.Lookups)) {
			t := s.find(ctx, name)
			if t == nil || len(pending[t.Dataset]) == 0 {
				continue
			}
			added, err := s.count(ctx, t, pending[t.Dataset])
			rows := was.Lookups[name]
			if err == nil && added == 0 {
				rows, err = s.count(ctx, t, nil)
			}
			if err != nil || added > 0 || rows != was.Lookups[name] {
				return fmt.Sprintf("input.%s has changed, and %s reads it without stating a write_disposition", name, out.table(config)), err
			}
		}
	}
	return "", nil
}

// otherWriter names a pipeline's source or a transformation that has also written a table.
func (s *Session) otherWriter(out *output, table string) string {
	for _, name := range slices.Sorted(maps.Keys(out.head.Schemas)) {
		if name != s.writer() && lists(out.head.Schemas[name], table) {
			return name
		}
	}
	return ""
}

func (s *Session) refuseShared(out *output, reason string) error {
	for _, config := range out.config.Tables {
		table := out.table(config)
		other := s.otherWriter(out, table)
		if other != "" && lists(out.head.Schemas[s.writer()], table) && config.WriteDisposition.Disposition != "replace" {
			return fault.WithHint(fmt.Errorf("a rebuild is due (%s), but it would lose rows: %s also writes to table %s", reason, other, table),
				"Give the output a table of its own, or set `on_change: keep` on the transformation to apply changes to new loads only.")
		}
	}
	return nil
}

// refuseLoss stops a rebuild that could not bring back all that the tables hold.
func (s *Session) refuseLoss(ctx context.Context, out *output, reason string, pending map[string][]string) error {
	for table, was := range out.accounts {
		loss, err := s.loss(ctx, out, table, was, pending)
		if err != nil {
			return err
		}
		if loss != "" {
			return lossError(reason, loss)
		}
	}
	return nil
}

func lossError(reason, loss string) error {
	return fault.WithHint(fmt.Errorf("a rebuild is due (%s), but it would lose rows: %s", reason, loss),
		"Run with --full-refresh to rebuild from what the inputs have now, or set `on_change: keep` on the transformation to keep the rows and go on with new loads.")
}

func (s *Session) loss(ctx context.Context, out *output, table string, was *account, pending map[string][]string) (string, error) {
	switch was.Holds {
	case holdsLatest, holdsHistory:
		return "", nil
	case holdsVersions:
		return table + " holds scd2 history", nil
	}
	for _, name := range was.New {
		t := s.find(ctx, name)
		if t == nil || was.Sources[inputSource+name] != t.fingerprint() && out.ledger.Inputs[t.Dataset].Last == "" {
			continue // the manifest now points elsewhere
		}
		if t.Root().Props[madeByKey] != nil && t.created() != out.ledger.Reads[name].Created {
			continue // that rebuild had its own say
		}
		processed, err := s.processed(ctx, out, t.input)
		if err != nil {
			return "", err
		}
		if gone := without(processed, t.input.loads); len(gone) > 0 {
			return fmt.Sprintf("%d processed loads, such as %s, have left input %s", len(gone), gone[0], t.Dataset), nil
		}
		if was.Holds == holdsCurrent && t.created() == out.ledger.Reads[name].Created {
			continue
		}
		rows, err := s.count(ctx, t, without(t.input.loads, pending[t.Dataset]))
		if before := out.ledger.Reads[name].Rows; err != nil || rows < before {
			return fmt.Sprintf("%d of the %d processed rows have left input %s.%s", before-rows, before, t.Dataset, t.Def.Name), err
		}
	}
	return "", nil
}
