package cache

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/schema"
)

// basis is an input table as the outputs were last computed from it.
type basis struct {
	Version destination.Version `json:"version"`
	// The rest is there if an output follows the table's changes.
	Columns string `json:"columns,omitempty"` // a fingerprint of those that are followed
	Rows    int64  `json:"rows,omitempty"`
	// Checksum is the sum of its rows' hashes. It shows a change that no commit
	// records, such as an UPDATE by hand. A Delta table needs none: its log shows every change.
	Checksum string `json:"checksum,omitempty"`
}

// Changes is how an input table differs from its basis.
type Changes struct {
	// Difference is a SELECT of the table's columns and duck.Times. Columns that are not followed are NULL.
	Difference string
	Came, Left int64  // rows
	Rows       int64  // that the table has now
	Unknown    string // why the changes are not known, if they are not
}

// Follow says that outputs are kept up to date from an input table's changes, and which of its columns they may read.
func (s *Session) Follow(t *Table, mayRead func(column string) bool) {
	for _, c := range t.Def.Columns {
		if (t.Filtered() || mayRead(c.Name)) && !t.follows(c.Name) {
			t.followed = append(t.followed, c.Name)
		}
	}
	if len(t.followed) == 0 { // its rows still count
		t.followed = t.Def.Names()[:1]
	}
}

// followedColumns lists them in the table's order.
func (t *Table) followedColumns() []schema.Column {
	return slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool { return !t.follows(c.Name) })
}

func (t *Table) followedNames() (names []string) {
	for _, c := range t.followedColumns() {
		names = append(names, c.Name)
	}
	return names
}

// Described lists the columns that the cache offers, with their types.
func (s *Session) Described(ctx context.Context, t *Table) ([]duck.Described, error) {
	none := "SELECT " + duck.Project(t.Def.Columns, func(string) bool { return false })
	return s.DB.Describe(ctx, "SELECT "+duck.Idents(t.Columns())+" FROM ("+none+")")
}

// Followed spells all rows of a table as its Changes spell theirs, so that the two can be compared.
func (s *Session) Followed(ctx context.Context, t *Table) (string, error) {
	ref := lineage.Ref{Schema: lineage.Input, Name: t.Name}
	if t.Filtered() { // all its columns are followed
		return "FROM " + ref.SQL(), s.Provide(ctx, ref)
	}
	rows, err := t.scan(ctx, nil)
	return "SELECT " + duck.Idents(t.Columns()) + " FROM (SELECT " + duck.Project(t.Def.Columns, t.follows) + " FROM (" + rows + "))", err
}

func (t *Table) follows(column string) bool { return slices.Contains(t.followed, column) }

// basisOf describes an input table as it is now.
func (s *Session) basisOf(ctx context.Context, t *Table) (now basis, err error) {
	if t.basis != nil {
		return *t.basis, nil
	}
	if now.Version, err = t.View().Version(ctx, t.Def.Name); err != nil {
		return now, err
	}
	if len(t.followed) > 0 {
		now.Columns = Fingerprint(duck.Project(t.followedColumns(), t.Def.Has), t.fingerprint())
		if err := s.measure(ctx, t, &now); err != nil {
			return now, err
		}
	}
	t.basis = &now
	return now, nil
}

func (s *Session) measure(ctx context.Context, t *Table, now *basis) error {
	if now.Version.Log.Table != "" {
		stat, err := t.View().Stat(ctx, t.Def.Name)
		now.Rows = stat.Rows
		return err
	}
	rows, err := t.scan(ctx, nil)
	if err != nil {
		return err
	}
	now.Rows, now.Checksum, err = s.checksum(ctx, t, rows, "1")
	return err
}

// checksum counts and hashes the rows of a query, each so many times.
func (s *Session) checksum(ctx context.Context, t *Table, query, times string) (rows int64, sum string, err error) {
	hash := "hash(" + duck.Idents(t.followedNames()) + ")"
	if times != "1" {
		hash += "::HUGEINT * " + times
	}
	err = s.DB.QueryRowContext(ctx, fmt.Sprintf("SELECT coalesce(sum(%s), 0)::BIGINT, coalesce(sum(%s), 0)::VARCHAR FROM (%s)", times, hash, query)).Scan(&rows, &sum)
	return rows, sum, err
}

// Changes returns how a followed table has changed since a target was written. isLarge spares it
// from working out changes that are too many to use: it gets the rows that new loads have, and all rows.
func (s *Session) Changes(ctx context.Context, target *Target, t *Table, isLarge func(changed, rows int64) bool) (Changes, error) {
	out := s.outputs[target.Output]
	if found, asked := out.changes[t]; asked {
		return found, nil
	}
	found, err := s.findChanges(ctx, out.ledger.Tables[t.Name], t, isLarge)
	if err != nil {
		return found, fmt.Errorf("input %s.%s: %w", t.Dataset, t.Def.Name, err)
	}
	out.changes[t] = found
	return found, nil
}

func (s *Session) findChanges(ctx context.Context, then basis, t *Table, isLarge func(changed, rows int64) bool) (Changes, error) {
	now, err := s.basisOf(ctx, t)
	switch {
	case err != nil:
		return Changes{}, err
	case now.Columns != then.Columns:
		return Changes{Unknown: "other columns of it are read"}, nil
	case t.Parent.Filtered():
		return Changes{Unknown: "its rows are picked by their parents"}, nil
	}
	changes, err := t.View().Changes(ctx, t.Def.Name, then.Version, t.followedNames())
	if err != nil || changes.Unknown != "" {
		return Changes{Unknown: changes.Unknown}, err
	}
	if now.Version.Commit != then.Version.Commit && isLarge(now.Rows, now.Rows) && t.Def.Parent == "" {
		loaded, err := s.count(ctx, t, append([]string{}, s.plan.Active[t.Dataset]...))
		if err != nil || isLarge(loaded, now.Rows) {
			return Changes{Came: loaded, Rows: now.Rows}, err
		}
	}
	difference, err := s.Materialize(ctx, changes.Difference)
	if err != nil {
		return Changes{}, err
	}
	if explained, err := s.explains(ctx, t, difference, then, now); !explained {
		return Changes{Unknown: "it was changed without a load"}, err
	}
	found := Changes{Difference: t.offered(difference), Rows: now.Rows}
	count := "SELECT coalesce(sum(greatest(%[1]s, 0)), 0)::BIGINT, coalesce(sum(greatest(-%[1]s, 0)), 0)::BIGINT FROM (%s)"
	err = s.DB.QueryRowContext(ctx, fmt.Sprintf(count, duck.Times, found.Difference)).Scan(&found.Came, &found.Left)
	return found, err
}

// explains reports whether a difference leads from one basis to the other.
func (s *Session) explains(ctx context.Context, t *Table, difference string, then, now basis) (bool, error) {
	if now.Checksum == "" {
		return then.Checksum == "", nil
	}
	rows, sum, err := s.checksum(ctx, t, difference, duck.Times)
	before, ok := new(big.Int).SetString(then.Checksum, 10)
	added, _ := new(big.Int).SetString(sum, 10)
	if err != nil || !ok {
		return false, err
	}
	return then.Rows+rows == now.Rows && before.Add(before, added).String() == now.Checksum, nil
}

// offered gives a difference of the followed columns the rows and columns of the table's subset.
func (t *Table) offered(difference string) string {
	query := "SELECT " + duck.Project(t.Def.Columns, t.follows) + ", " + duck.Times + " FROM (" + difference + ")"
	if t.Subset.Where != "" {
		query = "FROM (" + query + ") WHERE (\n" + t.Subset.Where + "\n)"
	}
	return "SELECT " + duck.Idents(t.Columns()) + ", " + duck.Times + " FROM (" + query + ")"
}
