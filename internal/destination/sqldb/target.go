package sqldb

import (
	"context"
	"fmt"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
)

// target makes a merge's changes in place.
type target struct{ Session }

func (s target) Incoming(ctx context.Context, t *load.Table) (string, error) {
	return s.Dialect.Incoming(ctx, t)
}

func (s target) Stored(_ context.Context, t *load.Table, _ *merge.Match) (string, error) {
	return s.Dialect.Name(t.Def.Name), nil
}

func (s target) Delete(ctx context.Context, t *load.Table, m merge.Match) error {
	return s.Exec(ctx, fmt.Sprintf("DELETE FROM %s AS %s USING %s AS k WHERE %s", s.Dialect.Name(t.Def.Name), merge.Row, m.Keys, m.On("k")))
}

func (s target) Update(ctx context.Context, t *load.Table, m merge.Match, column string) error {
	return s.Exec(ctx, fmt.Sprintf("UPDATE %s AS %s SET %[3]s = k.%[3]s FROM %s AS k WHERE %s",
		s.Dialect.Name(t.Def.Name), merge.Row, duck.Ident(column), m.Keys, m.On("k")))
}

func (s target) Insert(ctx context.Context, t *load.Table, query string) error {
	if query == "" {
		return s.Dialect.Append(ctx, t)
	}
	return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) %s", s.Dialect.Name(t.Def.Name), duck.Idents(t.Def.Names()), query))
}
