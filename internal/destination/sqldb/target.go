package sqldb

import (
	"context"
	"fmt"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
)

// target makes a family's changes in place, and notes which tables gain and lose rows.
type target struct {
	*writer
	family         *load.Family // as it was planned
	added, removed map[string]bool
}

func (g *target) Incoming(ctx context.Context, t *load.Table) (string, error) {
	return g.Dialect.Incoming(ctx, t)
}

func (g *target) Stored(_ context.Context, t *load.Table, _ *merge.Match) (string, error) {
	return g.Dialect.Name(t.Def.Name), nil
}

func (g *target) Delete(ctx context.Context, t *load.Table, m merge.Match) error {
	if err := g.keepRemoved(ctx, t.Def.Name, m, ""); err != nil {
		return err
	}
	statement := fmt.Sprintf("DELETE FROM %s AS %s USING %s AS k WHERE %s", g.Dialect.Name(t.Def.Name), merge.Row, m.Keys, m.On("k"))
	return g.remove(ctx, t.Def.Name, statement)
}

func (g *target) Update(ctx context.Context, t *load.Table, m merge.Match, column string) error {
	if err := g.keepRemoved(ctx, t.Def.Name, m, column); err != nil {
		return err
	}
	statement := fmt.Sprintf("UPDATE %s AS %s SET %[3]s = k.%[3]s FROM %s AS k WHERE %s",
		g.Dialect.Name(t.Def.Name), merge.Row, duck.Ident(column), m.Keys, m.On("k"))
	return g.remove(ctx, t.Def.Name, statement)
}

func (g *target) remove(ctx context.Context, table, statement string) error {
	if err := g.Dialect.BeforeRemoving(ctx, table, namesOf(g.family)); err != nil {
		return err
	}
	rows, err := g.change(ctx, statement)
	g.removed[table] = g.removed[table] || rows > 0
	return err
}

func (g *target) Insert(ctx context.Context, t *load.Table, query string) error {
	name := t.Def.Name
	if query == "" {
		g.added[name] = g.added[name] || t.Rows() > 0
		return g.Dialect.Append(ctx, t)
	}
	rows, err := g.change(ctx, fmt.Sprintf("INSERT INTO %s (%s) %s", g.Dialect.Name(name), duck.Idents(t.Def.Names()), query))
	g.added[name] = g.added[name] || rows > 0
	return err
}
