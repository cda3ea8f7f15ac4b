package interleaving

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"silt/datasets"
	"silt/internal/pipeline"
)

// model is the sources over time, and what the commands so far have promised.
type model struct {
	events int // the source has the ids from 1 to this
	// versions holds, for each version of the orders' source, the rows of the table and of its child.
	versions [][2]string

	// No table may go back behind what a run that succeeded has read, unless it is dropped.
	loadedEvents, loadedVersion int
	mayBeDropped                [2]bool // by pipeline
}

// changeSources adds an event, and updates or deletes every order.
func (w *world) changeSources() {
	w.events++
	var lines, rows, items []string
	for id := 1; id <= w.events; id++ {
		lines = append(lines, fmt.Sprintf(`{"id": %d}`, id))
	}
	w.write("in/events.jsonl", lines...)
	lines = nil
	for id := range 3 {
		value, gone := fmt.Sprint(id, "v", len(w.versions)), id > 0 && w.random.IntN(3) == 0
		lines = append(lines, fmt.Sprintf(`{"id": %d, "v": %q, "items": [%[2]q], "gone": %t}`, id, value, gone))
		if !gone {
			rows, items = append(rows, value), append(items, value)
		}
	}
	w.write("in/orders.jsonl", lines...)
	w.versions = append(w.versions, [2]string{spell(rows), spell(items)})
}

func idsUpTo(last int) string {
	var ids []string
	for id := 1; id <= last; id++ {
		ids = append(ids, strconv.Itoa(id))
	}
	return spell(ids)
}

// cursor is the last event that the dataset's state says it has. Asking finishes any published commit.
func (w *world) cursor() (last int) {
	w.must(w.reliable().onRaw(func(ctx context.Context, raw *datasets.Dataset) error {
		head, err := raw.Head(ctx, "events")
		if err != nil {
			return err
		}
		for _, cursor := range pipeline.Cursors(head.State) {
			last, _ = strconv.Atoi(fmt.Sprint(cursor.LastValue))
		}
		return nil
	}))
	return last
}

// checkTables compares the dataset with the model. It holds between any two requests, however many commands are under way.
func (w *world) checkTables() {
	cursor := w.cursor()
	if got := w.read("raw/events", "id"); got != idsUpTo(cursor) {
		w.fail("the cursor is at %d, and the events are %q", cursor, got)
	}
	if cursor < w.loadedEvents && (cursor > 0 || !w.mayBeDropped[events]) {
		w.fail("the cursor is at %d, but a run has loaded event %d", cursor, w.loadedEvents)
	}
	got := [2]string{w.read("raw/orders", "v"), w.read("raw/orders__items", "value")}
	if got == [2]string{} && (w.mayBeDropped[orders] || w.loadedVersion < 0) {
		return
	}
	if slices.Contains(w.versions[max(w.loadedVersion, 0):], got) {
		return
	}
	w.fail("the orders are %q, but a run has loaded version %d", got, w.loadedVersion)
}
