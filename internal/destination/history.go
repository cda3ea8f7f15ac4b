package destination

import (
	"context"
	"fmt"
)

// History is the part of a Snapshot that tells how the dataset came to be as
// it is. Only Loads with an empty id costs more in a dataset with more loads.
type History interface {
	// Loads lists, in order, the completed loads whose ids are greater than after.
	Loads(ctx context.Context, after string) ([]Load, error)
	// CountLoads counts all completed loads.
	CountLoads(ctx context.Context) (int64, error)
	// Unfinished returns those of the ids that no completed load has.
	Unfinished(ctx context.Context, ids []string) ([]string, error)
	// Commits lists, in order, the commits after a number. It leaves out those that are no longer kept.
	Commits(ctx context.Context, after int64) ([]Commit, error)
	// LogVersion is the place of a table in a log of its own, if it has one.
	LogVersion(ctx context.Context, table string) (LogVersion, error)
	// Changes returns the rows that came into a table after a version, and those
	// that left it. A row may be in both. Call it only if every load since has
	// a commit, and no commit had an effect on the table but Added or Removed.
	Changes(ctx context.Context, table string, since Version) (Changes, error)
}

// Position is a moment in a dataset's history. A reader stores it to ask later what has happened since.
type Position struct {
	Dataset  string `json:"dataset"` // that of the Summary
	Commit   int64  `json:"commit"`
	CommitID string `json:"commit_id"`
	// Outside counts the completed loads that have no commit, such as dlt's.
	Outside  int64  `json:"outside"`
	LastLoad string `json:"last_load"`
}

// Version identifies the rows that a table had at some position.
type Version struct {
	At      Position   `json:"at"`
	Commit  Stamp      `json:"commit"`  // the last that had an effect on the table
	Created string     `json:"created"` // the load that made its root table
	Log     LogVersion `json:"log,omitzero"`
}

// LogVersion is a version of a Delta table.
type LogVersion struct {
	Table  string `json:"table"` // its id
	Number int64  `json:"number"`
}

// Changes holds two SELECTs with a table's columns. The table is its earlier
// rows plus Came minus Left, where a row counts as often as it appears.
type Changes struct {
	Came, Left string
	// LeftRoots is like Left, for the root of the table's family. A Snapshot leaves both empty if no row left.
	LeftRoots string
	// Unknown says why the changes are not known. The reader then starts from the whole table.
	Unknown string
}

// NotKnown returns the answer that changes are not known.
func NotKnown(format string, args ...any) Changes {
	return Changes{Unknown: fmt.Sprintf(format, args...)}
}
