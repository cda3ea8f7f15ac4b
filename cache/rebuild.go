package cache

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"silt/internal/lineage"
	"silt/manifest"
)

// find returns an input table by its name in the cache, or nil.
func (s *Session) find(ctx context.Context, name string) *Table {
	t, _ := s.Table(ctx, lineage.Ref{Schema: lineage.Input, Name: name})
	return t
}

// findRebuilds decides which tables of a target are made again, and with which loads in new.*.
func (s *Session) findRebuilds(ctx context.Context, out *output, t *Target, req Request, pending map[string][]string) error {
	reasons := map[string]string{}
	apart := req.Twice
	var others []string // the tables that may depend on new.*, and need no rebuild
	for config := range out.written {
		table, step := out.table(config), strings.ToLower(config.Name)
		// A check's query may read any step, and must see all that is written. And of a table
		// that was skipped for a while, only its neighbours know whether its rows can be made again.
		returns := out.ledger.Outputs[table] == nil && out.head.Tables[table] != nil
		if returns || slices.ContainsFunc(config.Checks, func(check *manifest.Check) bool { return check.SQL != "" }) {
			apart = false
		}
		reason, err := s.whyRebuild(ctx, out, config, req, pending)
		switch {
		case err != nil:
			return err
		case reason != "":
			reasons[table], t.Rebuild = reason, cmp.Or(t.Rebuild, reason)
			if !req.Plain[step] {
				t.Replayed = append(t.Replayed, step)
			}
		case !req.Plain[step]:
			others = append(others, table)
		}
	}
	if t.Rebuild == "" || s.mode != InMemory { // between the separate stages, any step may still be edited
		t.Replayed = nil
		return nil
	}
	t.Only, t.Continues = reasons, len(t.Replayed) == 0 || len(others) > 0 && apart
	if !t.Continues { // the others would get their rows a second time
		t.Replayed = nil
		for _, table := range others {
			reasons[table] = t.Rebuild
		}
	}
	return nil
}

// written yields the output tables that are not skipped.
func (o *output) written(yield func(*manifest.OutputTable) bool) {
	for _, config := range o.config.Tables {
		if config.WriteDisposition.Disposition != "skip" && !yield(config) {
			return
		}
	}
}

func (s *Session) whyRebuild(ctx context.Context, out *output, config *manifest.OutputTable, req Request, pending map[string][]string) (string, error) {
	was := out.ledger.Outputs[out.table(config)]
	// After another transformation's rebuild all its rows are new again, so keeping ours would double them.
	upstream := s.recreated(ctx, out, was, true)
	if req.Keep {
		if reason := s.unfoldable(ctx, out, was, pending); reason != "" && upstream == "" && len(config.Fold) > 0 {
			return "", unfoldableError(out.table(config), was)
		}
		return upstream, nil
	}
	reason := cmp.Or(s.recreated(ctx, out, was, false), s.change(ctx, out, config, req.Steps), upstream, s.unfoldable(ctx, out, was, pending))
	if reason != "" || !equalsItsStep(config) {
		return reason, nil
	}
	if reason, err := s.replaced(ctx, out, was); reason != "" || err != nil {
		return reason, err
	}
	if err := s.refuseRefolding(ctx, out, config, pending); err != nil {
		return "", err
	}
	if config.WriteDisposition.Disposition != "" && !was.FollowsLookups {
		return "", nil
	}
	return s.staleLookup(ctx, was, pending)
}

const notFoldable = "a fold would not be exact, because "

// unfoldable says why the new loads cannot be folded into a table, if there are any and they cannot.
func (s *Session) unfoldable(ctx context.Context, out *output, was *account, pending map[string][]string) string {
	for t := range s.gathered(ctx, out, was) {
		if was.Unfoldable != "" && len(pending[t.Dataset]) > 0 {
			return notFoldable + was.Unfoldable
		}
	}
	return ""
}

// equalsItsStep reports whether an output asks for no history, and not for each run's rows alone.
func equalsItsStep(config *manifest.OutputTable) bool {
	d := config.WriteDisposition
	return d.Disposition == "" || d.Disposition == "merge" && d.Strategy != "scd2"
}

// change says how an output or its steps differ from those that made the stored table.
func (s *Session) change(ctx context.Context, out *output, config *manifest.OutputTable, steps map[string]string) string {
	table := out.table(config)
	was := out.ledger.Outputs[table]
	switch {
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
	return s.changedVariable(was)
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
func (s *Session) recreated(ctx context.Context, out *output, was *account, byTransformation bool) string {
	for t, before := range s.gathered(ctx, out, was) {
		if t.created() != before.Created && (t.Root().Props[madeByKey] != nil) == byTransformation {
			return "input " + t.Name + " was made anew"
		}
	}
	return ""
}

// replaced says which table, whose rows have been processed, has since had a load that replaced them.
func (s *Session) replaced(ctx context.Context, out *output, was *account) (string, error) {
	for t := range s.gathered(ctx, out, was) {
		at := out.ledger.Inputs[t.Dataset].At
		if at == nil {
			continue
		}
		if replaced, err := t.View().Replaced(ctx, t.Root().Name, *at); replaced || err != nil {
			return "the rows of input " + t.Name + " were replaced", err
		}
	}
	return "", nil
}

// gathered yields the tables whose processed rows an output holds, and which are not replaced by every load.
func (s *Session) gathered(ctx context.Context, out *output, was *account) iter.Seq2[*Table, read] {
	return func(yield func(*Table, read) bool) {
		if was == nil || was.Holds == holdsLatest {
			return
		}
		for _, name := range was.New {
			t, before := s.find(ctx, name), out.ledger.readBy(was, name)
			if t != nil && t.Disposition() != "replace" && before.Rows > 0 && !yield(t, before) {
				return
			}
		}
	}
}

// staleLookup says which input.* table or file has changed under rows that were computed from new.*.
func (s *Session) staleLookup(ctx context.Context, was *account, pending map[string][]string) (string, error) {
	if file := s.changedFile(was); file != "" && len(was.New) > 0 {
		return file + " has changed, and earlier rows were computed with it", nil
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
			return "input." + name + " has changed, and earlier rows were computed with it", err
		}
	}
	return "", nil
}
