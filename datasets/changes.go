package datasets

import (
	"context"

	"silt/internal/destination"
	"silt/internal/duck"
)

// Changes is how a table differs from an earlier version of it.
type Changes struct {
	// Difference is a SELECT of the rows that came or left, with duck.Times. An updated row left and came.
	Difference string
	// Unknown says why that is not known, if it is not. The reader then starts from the whole table.
	Unknown string
}

// Changes compares some columns of a table in the view with an earlier version of it.
func (v *View) Changes(ctx context.Context, table string, since destination.Version, columns []string) (Changes, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changes, err := v.changes(ctx, table, since)
	if err != nil || changes.Unknown != "" {
		return Changes{Unknown: changes.Unknown}, v.dataset.wrap(err)
	}
	if changes.Came == "" {
		changes.Came = "SELECT " + duck.Project(v.Head().Tables[table].Columns, func(string) bool { return false }) + " LIMIT 0"
	}
	project := func(rows string) string {
		if rows == "" {
			return ""
		}
		return "SELECT " + duck.Idents(columns) + " FROM (" + rows + ")"
	}
	return Changes{Difference: duck.Difference(project(changes.Came), project(changes.Left))}, nil
}

func (v *View) changes(ctx context.Context, table string, since destination.Version) (changes destination.Changes, err error) {
	now, err := v.version(ctx, table)
	switch {
	case err != nil:
		return changes, err
	case now.At.Outside != since.At.Outside:
		return destination.NotKnown("another program has loaded into the dataset"), nil
	case now.Created != since.Created:
		return destination.NotKnown("it was made anew"), nil
	case now.Commit == since.Commit && now.Log == since.Log && now.At.Dataset == since.At.Dataset:
		return changes, nil
	}
	if unknown, err := v.untraceable(ctx, table, since); unknown != "" || err != nil {
		return destination.NotKnown("%s", unknown), err
	}
	if changes, err = v.Snapshot.Changes(ctx, table, since); err != nil {
		return changes, err
	}
	if tables := v.Head().Tables; changes.LeftRoots != "" && tables[tables.Root(table)].FollowsLoads() {
		// No reader has seen such rows, so they must not be taken away from what it has.
		if hidden, err := v.unfinishedIn(ctx, "("+changes.LeftRoots+")"); len(hidden) > 0 || err != nil {
			return destination.NotKnown("rows of an unfinished load have left it"), err
		}
	}
	return changes, nil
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
