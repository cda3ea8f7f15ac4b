package cache

import (
	"context"
	"fmt"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// incoming spells the rows of the shape's files.
func (sh *shape) incoming() string {
	if len(sh.files) == 0 {
		return "SELECT " + duck.Project(sh.columns(), func(string) bool { return false }) + " LIMIT 0"
	}
	return "FROM " + duck.Parquet(load.Paths(sh.files))
}

// settle spells what merging rows, in their order, into an empty table leaves there.
func (sh *shape) settle(rows string) string {
	w := sh.write
	if !w.Disposition.Merges() {
		return rows
	}
	numbered, key := "(SELECT *, row_number() OVER () AS _silt_row FROM ("+rows+"))", w.PrimaryKey
	if w.History != nil {
		key = []string{w.History.RowVersion}
	}
	order := "_silt_row DESC"
	if w.DedupSort != "" {
		order = duck.Ident(w.DedupSort) + " " + w.DedupOrder() + " NULLS LAST, " + order
	}
	if len(key) > 0 {
		rows = "SELECT " + duck.List(sh.columns(), func(c schema.Column) string {
			if function := w.Fold[c.Name]; function != "" {
				return fmt.Sprintf("CAST(%s(%s) OVER same_key AS %s) AS %[2]s", function, duck.Ident(c.Name), duck.Type(c))
			}
			return duck.Ident(c.Name)
		}) + " FROM " + numbered + " WINDOW same_key AS (PARTITION BY " + duck.Idents(key) + ") QUALIFY row_number() OVER (same_key ORDER BY " + order + ") = 1"
	}
	if c, ok := sh.def.Column(w.HardDelete); ok {
		kept := " IS NULL"
		if c.Type == schema.Bool {
			kept = " IS NOT TRUE"
		}
		rows = "FROM (" + rows + ") WHERE " + duck.Ident(c.Name) + kept
	}
	if h := w.History; h != nil {
		rows = fmt.Sprintf("SELECT *, %s AS %s, %s AS %s FROM (%s)", duck.Instant(&h.Boundary), duck.Ident(h.ValidFrom), duck.Instant(h.Active), duck.Ident(h.ValidTo), rows)
	}
	return rows
}

// current leaves out the versions that scd2 has retired.
func (sh *shape) current(rows string) string {
	if h := sh.write.History; h != nil {
		return "FROM (" + rows + ") WHERE " + duck.Ident(h.ValidTo) + " IS NOT DISTINCT FROM " + duck.Instant(h.Active)
	}
	return rows
}

// after spells a table as the flush would leave it; under scd2, its current versions.
func (s *Session) after(ctx context.Context, p *parcel, sh *shape) (string, error) {
	w, incoming := sh.write, sh.incoming()
	if sh.remote {
		return "", fmt.Errorf("table %s is written by another engine, so a query cannot see it; give it a check of its own", sh.def.Name)
	}
	replaces := w.Disposition == load.Replace || w.Disposition == load.SCD2 && len(w.MergeKey) == 0
	if sh.stored == nil || sh.anew || replaces && sh.edit == nil && !sh.idle {
		return sh.settle(incoming), nil
	}
	stored, err := s.read(ctx, p.out, sh.def.Name)
	if err != nil {
		return "", err
	}
	if sh.edit != nil {
		stored = sh.edit.remaining(stored)
	}
	if w.Fold != nil {
		return sh.settle("(" + stored + ") UNION ALL BY NAME (" + incoming + ")"), nil
	}
	keys := [][]string{w.MergeKey, w.PrimaryKey}
	if w.Disposition == load.SCD2 {
		stored, keys = sh.current(stored), keys[:1]
	}
	for _, key := range keys {
		if len(key) > 0 && w.Disposition.Merges() {
			stored = "FROM (" + stored + ") AS stored ANTI JOIN (" + incoming + ") AS incoming USING (" + duck.Idents(key) + ")"
		}
	}
	return "(" + stored + ") UNION ALL BY NAME (" + sh.settle(incoming) + ")", nil
}
