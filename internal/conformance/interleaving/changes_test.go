package interleaving

import (
	"context"

	"silt/datasets"
	"silt/internal/destination/desttest"
)

// changeReader is a reader that asks for the changes since its last look, and since an earlier one.
type changeReader struct {
	seen  map[string][]desttest.Seen
	known int // answers that had rows to compare
}

func (w *world) checkChanges() {
	if w.seen == nil {
		w.seen = map[string][]desttest.Seen{}
	}
	w.must(w.reliable().onRaw(func(ctx context.Context, raw *datasets.Dataset) error {
		view, err := raw.View(ctx, w.harness.DB(), "")
		if err != nil {
			return err
		}
		for _, table := range view.Head().Tables.Names() {
			now := w.harness.See(view, table)
			for _, then := range w.seen[table][max(0, len(w.seen[table])-2):] {
				if w.harness.CheckChanges(view, table, then, now) == "" && then.Version.Commit != now.Version.Commit {
					w.known++
				}
			}
			w.seen[table] = append(w.seen[table], now)
		}
		return view.Close()
	}))
}
