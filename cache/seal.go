package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// seal describes a table as a flush left it. An update builds on the stored rows, so nobody else may have changed them.
type seal struct {
	Rows int64 `json:"rows"`
	// Checksum is left out beyond comparedRows, since such a table would have to be read whole on every run.
	Checksum string `json:"checksum,omitempty"`
}

// Altered names a table of an output, or of its partial results, that is not as the last flush left it.
func (s *Session) Altered(ctx context.Context, m Maintained) (string, error) {
	seals := m.out.ledger.Outputs[m.table].Seals
	for _, name := range slices.Sorted(maps.Keys(seals)) {
		if intact, err := s.isIntact(ctx, m.out, name, seals[name]); !intact {
			return name, err
		}
	}
	return "", nil
}

func (s *Session) isIntact(ctx context.Context, out *output, table string, sealed seal) (bool, error) {
	def := out.head.Tables[table]
	if def == nil {
		return false, nil
	}
	rows, err := s.storedRows(ctx, out, table)
	if err != nil {
		return false, err
	}
	now, err := s.sealOf(ctx, def.Columns, rows, func() (string, error) { return s.read(ctx, out, table) })
	return err == nil && now == sealed, err
}

// nextSeal is that of a table as the flush will leave it.
func (s *Session) nextSeal(ctx context.Context, p *parcel, sh *shape, before map[string]seal) (seal, error) {
	if sh.upkeep().Update != nil && sh.family() == nil {
		return before[sh.def.Name], nil
	}
	rows := (&load.Table{Files: sh.files}).Rows()
	if sh.edit != nil {
		stored, err := s.storedRows(ctx, p.out, sh.def.Name)
		if err != nil {
			return seal{}, err
		}
		rows += stored - (&load.Table{Files: sh.edit.files}).Rows()
	}
	return s.sealOf(ctx, sh.def.Columns, rows, func() (string, error) { return s.after(ctx, p, sh) })
}

func (s *Session) sealOf(ctx context.Context, columns []schema.Column, rows int64, spell func() (string, error)) (seal, error) {
	made := seal{Rows: rows}
	if rows > comparedRows {
		return made, nil
	}
	values := []string{"1"}
	for _, c := range columns {
		// A database may spell JSON in its own way.
		if c.Type != schema.JSON && c.Name != schema.ID && c.Name != schema.LoadID && !c.Is(schema.Added) {
			values = append(values, fmt.Sprintf("CAST(%s AS %s)", duck.Ident(c.Name), duck.Type(c)))
		}
	}
	query, err := spell()
	if err != nil {
		return made, err
	}
	sum := "SELECT coalesce(sum(hash(" + strings.Join(values, ", ") + ")), 0)::VARCHAR FROM (" + query + ")"
	err = s.DB.QueryRowContext(ctx, sum).Scan(&made.Checksum)
	return made, err
}

func (s *Session) storedRows(ctx context.Context, out *output, table string) (int64, error) {
	view, err := s.viewOf(ctx, out)
	if err != nil {
		return 0, err
	}
	stat, err := view.Stat(ctx, table)
	return stat.Rows, err
}
