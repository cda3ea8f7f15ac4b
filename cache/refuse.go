package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/load"
	"silt/manifest"
)

// otherWriter names a pipeline's source or a transformation that has also written a table.
func (s *Session) otherWriter(out *output, table string) string {
	for _, name := range slices.Sorted(maps.Keys(out.head.Schemas)) {
		if name != s.writer() && lists(out.head.Schemas[name], table) {
			return name
		}
	}
	return ""
}

func (s *Session) refuseShared(out *output, t Target) error {
	for _, config := range out.config.Tables {
		table := out.table(config)
		other, reason := s.otherWriter(out, table), t.rebuilds(table)
		if reason != "" && other != "" && lists(out.head.Schemas[s.writer()], table) && config.WriteDisposition.Disposition != "replace" {
			return fault.WithHint(fmt.Errorf("a rebuild is due (%s), but it would lose rows: %s also writes to table %s", reason, other, table),
				"Give the output a table of its own, or set `on_change: keep` on the transformation to apply changes to new loads only.")
		}
	}
	return nil
}

// refuseLoss stops a rebuild that could not bring back all that the tables hold.
func (s *Session) refuseLoss(ctx context.Context, out *output, t Target, pending map[string][]string) error {
	for table, was := range out.accounts {
		reason := t.rebuilds(table)
		if reason == "" {
			continue
		}
		loss, err := s.loss(ctx, out, table, was, pending)
		if err != nil {
			return err
		}
		if loss != "" && strings.HasPrefix(reason, notFoldable) {
			return fault.WithHint(fmt.Errorf("%s, and a rebuild would lose rows: %s", reason, loss), "%s", unfoldableHint)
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

const unfoldableHint = "For the result over the rows that the input has now, read input.* in the step, take write_disposition, " +
	"primary_key and fold off the output, and run with --full-refresh. " +
	"If no key has rows in two loads, take only fold off, and set `on_change: keep` on the transformation."

func unfoldableError(table string, was *account) error {
	return fault.WithHint(fmt.Errorf("table %s: %s%s", table, notFoldable, was.Unfoldable), "%s", unfoldableHint)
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
		// Merges have superseded rows, which a table of the current ones does not need. Nor does a fold that gives way to plain SQL.
		config := out.configOf(table)
		unfolded := t.Disposition() == "merge" && isMaintained(config) && was.Config != configOf(config)
		superseded := was.Holds == holdsCurrent || unfolded
		if superseded && t.created() == out.ledger.Reads[name].Created {
			continue
		}
		rows, err := s.count(ctx, t, without(t.input.loads, pending[t.Dataset]))
		if before := out.ledger.readBy(was, name).Rows; err != nil || rows < before {
			return fmt.Sprintf("%d of the %d processed rows have left input %s.%s", before-rows, before, t.Dataset, t.Def.Name), err
		}
	}
	return "", nil
}

// refuseRefolding stops a fold after a merge has changed rows of its input. Their old values are in the totals for good.
func (s *Session) refuseRefolding(ctx context.Context, out *output, config *manifest.OutputTable, pending map[string][]string) error {
	if len(config.Fold) == 0 {
		return nil
	}
	for t, before := range s.gathered(ctx, out, out.ledger.Outputs[out.table(config)]) {
		if t.Disposition() != "merge" || len(pending[t.Dataset]) == 0 {
			continue
		}
		all, err := s.count(ctx, t, nil)
		if err != nil {
			return err
		}
		added, err := s.count(ctx, t, pending[t.Dataset])
		if err != nil {
			return err
		}
		if left := before.Rows - (all - added); left > 0 {
			return fault.WithHint(
				fmt.Errorf("table %s folds new.%s, but %d of the rows that it has counted were updated or deleted", out.table(config), t.Name, left),
				"Read input.%s in place of new.%[1]s, and take write_disposition, primary_key and fold off the output.", t.Name)
		}
	}
	return nil
}

// refuseTwin stops the first flush to a table in which another transformation has put the same input rows.
func (s *Session) refuseTwin(ctx context.Context, p *parcel, sh *shape) error {
	table, other := sh.def.Name, s.otherWriter(p.out, sh.def.Name)
	gathers := sh.write.Disposition == load.Append || sh.write.Fold != nil
	if p.out.ledger.Outputs[table] != nil || !strings.HasPrefix(other, writerPrefix) || !gathers || sh.remote || len(sh.identity()) == 0 {
		return nil
	}
	head, err := p.out.dataset.Head(ctx, other)
	if err != nil {
		return err
	}
	theirs, err := ledgerOf(head)
	if err != nil || theirs.Outputs[table] == nil || !sharesInput(sh.result.Flow, theirs.Outputs[table]) {
		return err
	}
	if twin, err := s.isTwin(ctx, p, sh, theirs.Outputs[table]); err != nil || !twin {
		return err
	}
	return fault.WithHint(fmt.Errorf("%s has put the same rows of the same input in table %s, so they would be doubled", other, table),
		"Give the output a table of its own, as in `%s: my_%s`.", sh.config.Name, table)
}

func sharesInput(f lineage.Flow, other *account) bool {
	theirs := slices.Collect(maps.Values(other.Sources))
	return slices.ContainsFunc(f.New, func(name string) bool { return slices.Contains(theirs, f.Sources[inputSource+name]) })
}

// isTwin tells by the steps, or else by the rows. One equal row may be chance, unless it has the id of its input row.
func (s *Session) isTwin(ctx context.Context, p *parcel, sh *shape, other *account) (twin bool, err error) {
	if maps.EqualFunc(sh.result.Flow.Sources, other.Sources, SameFingerprint) {
		return true, nil
	}
	stored, err := s.read(ctx, p.out, sh.def.Name)
	if err != nil {
		return false, err
	}
	enough := "count(*) > 0"
	if sh.needsIDs() {
		enough += fmt.Sprint(" AND count(*) = ", (&load.Table{Files: sh.files}).Rows())
	}
	query := fmt.Sprintf("SELECT %s FROM (%s) AS ours SEMI JOIN (%s) AS theirs ON %s",
		enough, sh.incoming(), stored, notDistinct(sh.identity(), "ours", "theirs"))
	err = s.DB.QueryRowContext(ctx, query).Scan(&twin)
	return twin, err
}

// identity lists the columns that tell whether a row of the result is in the stored table: all that both have.
func (sh *shape) identity() (names []string) {
	for _, c := range sh.valueColumns() {
		names = append(names, c.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return sh.stored == nil || !sh.stored.Has(name) })
}
