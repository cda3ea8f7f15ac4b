package sqldb

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
)

// CommitsTable is the commit log. It has a row for each commit, and the newest also holds the summary.
const CommitsTable = "_dlt_commits"

const logFormat = 2

func commitsTable() *schema.Table {
	return schema.NewTable(CommitsTable, "",
		schema.Column{Name: "number", Type: schema.Bigint, NotNull: true},
		schema.Column{Name: "committed_at", Type: schema.Timestamp, NotNull: true},
		schema.Column{Name: "details", Type: schema.Text, NotNull: true},
		schema.Column{Name: "summary", Type: schema.Text})
}

// details is a commit with what it says about the side tables.
type details struct {
	destination.Commit
	// Kept counts, for each table, the rows that the commit put in its side table.
	Kept map[string]int64 `json:"kept,omitempty"`
	// Untraced lists the tables whose changes cannot be told afterwards.
	Untraced []string `json:"untraced,omitempty"`
}

type storedSummary struct {
	Format int `json:"format"`
	destination.Summary
	Swept int64 `json:"swept"`
}

func (c *Catalog) readSummary(ctx context.Context) error {
	if !c.Has(CommitsTable) {
		return nil
	}
	var doc []byte
	query := fmt.Sprintf("SELECT summary FROM %[1]s WHERE number = (SELECT max(number) FROM %[1]s)", c.Dialect.Name(CommitsTable))
	return duck.Each(ctx, c.Conn, query, []any{&doc}, func() error {
		var stored storedSummary
		if err := json.Unmarshal(doc, &stored); err != nil {
			err = fmt.Errorf("the newest row of %s is damaged: %w", CommitsTable, err)
			return fault.WithHint(err, "Drop that table. The next load starts a new one, and no data is lost.")
		}
		if stored.Format != logFormat {
			return fault.WithHint(fmt.Errorf("table %s has format %d", CommitsTable, stored.Format), "Use the version of silt that wrote it.")
		}
		c.head.Summary, c.swept = stored.Summary, stored.Swept
		return nil
	})
}

func (c *Catalog) readCommits(ctx context.Context, after int64) (commits []details, err error) {
	if after >= c.head.Commit {
		return nil, nil
	}
	var doc []byte
	query := fmt.Sprintf("SELECT details FROM %s WHERE number > %d ORDER BY number", c.Dialect.Name(CommitsTable), after)
	err = duck.Each(ctx, c.Conn, query, []any{&doc}, func() error {
		commits = append(commits, details{})
		return json.Unmarshal(doc, &commits[len(commits)-1])
	})
	return commits, err
}

// Commits implements destination.History.
func (c *Catalog) Commits(ctx context.Context, after int64) ([]destination.Commit, error) {
	stored, err := c.readCommits(ctx, after)
	commits := make([]destination.Commit, len(stored))
	for i, d := range stored {
		commits[i] = d.Commit
	}
	return commits, err
}

// LogVersion implements destination.History. A table in a database has no log of its own.
func (*Catalog) LogVersion(context.Context, string) (destination.LogVersion, error) {
	return destination.LogVersion{}, nil
}

// appendCommit adds the next commit to the log. About once a day it also deletes what has expired.
func (c *Catalog) appendCommit(ctx context.Context, commit *details) error {
	if err := c.readyLog(ctx); err != nil {
		return err
	}
	now := time.Now()
	if now.Sub(time.Unix(c.swept, 0)).Abs() > 24*time.Hour {
		if err := c.expire(ctx, destination.DefaultRetention); err != nil {
			return err
		}
		c.swept = now.Unix()
	}
	commit.ID, commit.Parent = rand.Text(), c.head.CommitID
	summary := storedSummary{logFormat, c.head.After(&commit.Commit), c.swept}
	return c.insert(ctx, commitsTable(), commit.Number, now, string(schema.SortedJSON(commit)), string(schema.SortedJSON(summary)))
}

// readyLog makes the log, or takes the summary off its newest row.
func (c *Catalog) readyLog(ctx context.Context) error {
	if c.Has(CommitsTable) {
		return c.Exec(ctx, fmt.Sprintf("UPDATE %s SET summary = NULL WHERE number = %d", c.Dialect.Name(CommitsTable), c.head.Commit))
	}
	if err := c.create(ctx, &load.Table{Def: commitsTable()}); err != nil {
		err = fmt.Errorf("table %s: %w", CommitsTable, err)
		return fault.WithHint(err, "silt keeps its commit log there. Run once as a role that may create tables in the dataset's schema.")
	}
	return nil
}
