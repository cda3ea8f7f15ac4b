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
	session sqldb.Session
	catalog *sqldb.Catalog
	end     func() error
}

// Snapshot implements destination.Destination.
func (d *Destination) Snapshot(ctx context.Context, db *duck.DB, pipeline string) (destination.Snapshot, error) {
	if d.absent() {
		return &snapshot{catalog: &sqldb.Catalog{Head: destination.NewHead()}, end: func() error { return nil }}, nil
	}
	session, end, err := d.connect(ctx, db, duck.ReadOnly)
	if err != nil {
		return nil, err
	}
	catalog, err := session.Read(ctx, pipeline)
	if err != nil {
		return nil, errors.Join(err, end())
	}
	return &snapshot{session, catalog, end}, nil
}

func (s *snapshot) Head() *destination.Head { return s.catalog.Head }
func (s *snapshot) Close() error            { return s.end() }

func (s *snapshot) Loads(ctx context.Context) ([]destination.Load, error) {
	return s.session.Loads(ctx, s.catalog)
}

func (s *snapshot) Stat(ctx context.Context, table string) (destination.Stat, error) {
	return s.session.Stat(ctx, s.catalog, table)
}

func (s *snapshot) Scan(_ context.Context, table string, _ []string) (destination.Scan, error) {
	def, err := s.catalog.Table(table)
	if err != nil {
		return destination.Scan{}, err
	}
	columns := duck.Project(def.Columns, def.Has)
	return destination.Scan{SQL: "SELECT " + columns + " FROM " + s.session.Dialect.Name(table), Exact: table == schema.VersionTable}, nil
}
