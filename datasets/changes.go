package datasets

import (
	"context"

	"silt/internal/destination"
	"silt/internal/duck"
)

// Changes returns how a table in the view differs from an earlier version of
// it: the rows that came and the rows that left, with no row in both. An
// updated row left and came. The answer may be that the changes are not known.
func (v *View) Changes(ctx context.Context, table string, since destination.Version) (destination.Changes, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changes, err := v.changes(ctx, table, since)
	return changes, v.dataset.wrap(err)
}

func (v *View) changes(ctx context.Context, table string, since destination.Version) (changes destination.Changes, err error) {
	now, err := v.version(ctx, table)
	if err != nil {
		return changes, err
	}
	none := "SELECT " + duck.Project(v.Head().Tables[table].Columns, func(string) bool { return false }) + " LIMIT 0"
	switch {
	case now.At.Outside != since.At.Outside:
		return destination.NotKnown("another program has loaded into the dataset"), nil
	case now.Created != since.Created:
		return destination.NotKnown("it was made anew"), nil
	case now.Commit == since.Commit && now.Log == since.Log && now.At.Dataset == since.At.Dataset:
		return destination.Changes{Came: none, Left: none}, nil
	}
	if unknown, err := v.untraceable(ctx, table, since); unknown != "" || err != nil {
		return destination.NotKnown("%s", unknown), err
	}
	if changes, err = v.Snapshot.Changes(ctx, table, since); err != nil || changes.Unknown != "" {
		return changes, err
	}
	if changes.Left == "" {
		return destination.Changes{Came: changes.Came, Left: none}, nil
	}
	if tables := v.Head().Tables; changes.LeftRoots != "" && tables[tables.Root(table)].FollowsLoads() {
		// No reader has seen such rows, so they must not be taken away from what it has.
		if hidden, err := v.unfinishedIn(ctx, "("+changes.LeftRoots+")"); len(hidden) > 0 || err != nil {
			return destination.NotKnown("rows of an unfinished load have left it"), err
		}
	}
	without := func(rows, others string) string { return "(" + rows + ") EXCEPT ALL (" + others + ")" }
	return destination.Changes{Came: without(changes.Came, changes.Left), Left: without(changes.Left, changes.Came)}, nil
}

// untraceable says why the commits since a version do not tell a table's changes, if they do not.
func (v *View) untraceable(ctx context.Context, table string, since destination.Version) (string, error) {
	commits, unknown, err := v.commitsSince(ctx, since.At)
	for _, c := range commits {
		switch c.Effects[table] {
		case destination.Replaced:
			unknown = "its rows were replaced"
		case destination.Created, destination.Dropped:
			unknown = "it was made anew"
		case destination.Unknown:
			unknown = "a commit to it was undone"
		}
	}
	return unknown, err
}
