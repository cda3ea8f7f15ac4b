package plan

import (
	"context"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/transformations/internal/sqltree"
)

// NewBinder returns the Binder of a DuckDB instance.
func NewBinder(ctx context.Context, db *duck.DB) Binder {
	return binder{ctx, db, lineage.Aggregates(ctx, db)}
}

type binder struct {
	ctx         context.Context
	db          *duck.DB
	isAggregate func(function string, arguments int) bool
}

func (b binder) Parse(query string) (sqltree.Node, error)        { return sqltree.Parse(b.ctx, b.db, query) }
func (b binder) Print(query sqltree.Node) (string, error)        { return sqltree.Print(b.ctx, b.db, query) }
func (b binder) Describe(query string) ([]duck.Described, error) { return b.db.Describe(b.ctx, query) }
func (b binder) IsAggregate(function string, arguments int) bool {
	return b.isAggregate(function, arguments)
}
