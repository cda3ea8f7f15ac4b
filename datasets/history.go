package datasets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/destination"
)

// Position is the view's place in the dataset's history.
func (v *View) Position(ctx context.Context) (destination.Position, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	at, err := v.locate(ctx)
	return at, v.dataset.wrap(err)
}

func (v *View) locate(ctx context.Context) (destination.Position, error) {
	if v.position == nil {
		loads, err := v.Snapshot.CountLoads(ctx)
		if err != nil {
			return destination.Position{}, err
		}
		head := v.Head()
		v.position = &destination.Position{
			Dataset: head.Dataset, Commit: head.Commit, CommitID: head.CommitID, Outside: loads - head.Loaded, LastLoad: head.LastLoad,
		}
	}
	return *v.position, nil
}

// commitsSince lists the commits after a position, or says why it cannot.
func (v *View) commitsSince(ctx context.Context, then destination.Position) (commits []destination.Commit, unknown string, err error) {
	head := v.Head()
	sameDataset := then.Dataset == head.Dataset || then.Commit == 0
	if !sameDataset || then.Commit > head.Commit || then.Commit < head.Drop.Commit {
		return nil, "the dataset was dropped", nil
	}
	commits, err = v.Snapshot.Commits(ctx, then.Commit)
	if int64(len(commits)) != head.Commit-then.Commit {
		return nil, "the commits since are no longer kept", err
	}
	id := head.CommitID
	if len(commits) > 0 {
		id = commits[0].Parent
	}
	if id != then.CommitID {
		return nil, "the dataset was restored from a copy", err
	}
	return commits, "", err
}

// Replaced reports whether a commit after a position is known to have replaced a table's rows.
func (v *View) Replaced(ctx context.Context, table string, then destination.Position) (bool, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Head().Versions[table].Commit <= then.Commit {
		return false, nil
	}
	commits, _, err := v.commitsSince(ctx, then)
	return slices.ContainsFunc(commits, func(c destination.Commit) bool { return c.Effects[table] == destination.Replaced }), v.dataset.wrap(err)
}

// LoadsSince lists, in the order of their ids, the loads that were completed
// after a position. It reports false if only a list of all loads can tell.
func (v *View) LoadsSince(ctx context.Context, then destination.Position) (loads []destination.Load, known bool, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	loads, known, err = v.loadsSince(ctx, then)
	return loads, known, v.dataset.wrap(err)
}

func (v *View) loadsSince(ctx context.Context, then destination.Position) (loads []destination.Load, known bool, err error) {
	now, err := v.locate(ctx)
	if err != nil {
		return nil, false, err
	}
	commits, unknown, err := v.commitsSince(ctx, then)
	if err != nil || unknown != "" {
		return nil, false, err
	}
	committed := map[string]bool{}
	for _, c := range commits {
		if c.Load != nil {
			loads, committed[c.Load.ID] = append(loads, *c.Load), true
		}
	}
	// Loads without a commit can be found only by their ids, and the count shows whether that found them all.
	outside := now.Outside - then.Outside
	if outside > 0 {
		later, err := v.Snapshot.Loads(ctx, then.LastLoad)
		if err != nil {
			return nil, false, err
		}
		later = slices.DeleteFunc(later, func(l destination.Load) bool { return committed[l.ID] })
		loads, outside = append(loads, later...), outside-int64(len(later))
	}
	slices.SortFunc(loads, func(a, b destination.Load) int { return strings.Compare(a.ID, b.ID) })
	last := then.LastLoad
	if len(loads) > 0 {
		last = max(last, loads[len(loads)-1].ID)
	}
	return loads, outside == 0 && last == now.LastLoad, nil
}

// Version identifies the rows that a table has in the view.
func (v *View) Version(ctx context.Context, table string) (destination.Version, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	version, err := v.version(ctx, table)
	return version, v.dataset.wrap(err)
}

func (v *View) version(ctx context.Context, table string) (version destination.Version, err error) {
	head := v.Head()
	if head.Tables[table] == nil {
		return version, fmt.Errorf("there is no table %s", table)
	}
	version.Commit = head.Versions[table]
	version.Created, _ = head.Tables[head.Tables.Root(table)].Props[destination.CreatedBy].(string)
	if version.At, err = v.locate(ctx); err != nil {
		return version, err
	}
	version.Log, err = v.Snapshot.LogVersion(ctx, table)
	return version, err
}
