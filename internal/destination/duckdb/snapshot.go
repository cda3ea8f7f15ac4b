package duckdb

import (
	"context"
	"errors"

	"silt/internal/destination"
	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/schema"
)

// snapshot stays the same because it holds the file against writers.
type snapshot struct {
	*sqldb.Catalog
	end func() error
}

// Snapshot implements destination.Destination.
func (d *Destination) Snapshot(ctx context.Context, db *duck.DB, pipeline string) (destination.Snapshot, error) {
	if d.absent() {
		return &snapshot{sqldb.Absent(), func() error { return nil }}, nil
	}
	session, end, err := d.connect(ctx, db, duck.ReadOnly)
	if err != nil {
		return nil, err
	}
	catalog, err := session.Read(ctx, pipeline)
	if err != nil {
		return nil, errors.Join(err, end())
	}
	return &snapshot{catalog, end}, nil
}

func (s *snapshot) Close() error { return s.end() }

func (s *snapshot) Scan(_ context.Context, table string, _ []string) (destination.Scan, error) {
	def, err := s.Table(table)
	if err != nil {
		return destination.Scan{}, err
	}
	return destination.Scan{SQL: typed(def, s.Dialect.Name(table)), Exact: table == schema.VersionTable}, nil
}

func (s *snapshot) Changes(ctx context.Context, table string, since destination.Version) (destination.Changes, error) {
	changes, err := s.Catalog.Changes(ctx, table, since)
	for _, query := range []*string{&changes.Came, &changes.Left} {
		if *query != "" {
			*query = typed(s.Head().Tables[table], "("+*query+")")
		}
	}
	return changes, err
}

// typed selects a table's columns with silt's types, which the owner's may differ from.
func typed(def *schema.Table, relation string) string {
	return "SELECT " + duck.Project(def.Columns, def.Has) + " FROM " + relation
}
