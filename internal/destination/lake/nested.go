package lake

import (
	"context"
	"fmt"

	"silt/internal/duck"
	"silt/internal/fault"
)

// checkStructs refuses a table that DuckDB's files would damage. They mark every field
// of a struct as optional, and delta-rs cannot read that where the table says NOT NULL.
func (t *table) checkStructs() error {
	for _, f := range t.fields {
		if path := f.RequiredMember(); path != "" {
			return fault.WithHint(fmt.Errorf("silt cannot write a struct with a NOT NULL field, such as %s", path),
				"Make the field nullable with the engine that made the table, or load into another table.")
		}
	}
	return nil
}

// checkItems holds new files to those of the table's lists and maps that allow no NULL.
func (s *staging) checkItems(ctx context.Context, t *table, outputs []output) error {
	for _, f := range t.fields {
		condition := f.HasForbiddenNull(duck.Ident(f.Name))
		if condition == "" || len(outputs) == 0 {
			continue
		}
		var rows int64
		if err := s.query(ctx, "SELECT count(*) FROM "+duck.Parquet(pathsOf(outputs))+" WHERE "+condition, func() {}, &rows); err != nil {
			return err
		}
		if rows > 0 {
			return fault.WithHint(fmt.Errorf("the items of column %s are NOT NULL, and some rows have a NULL among them", f.Name),
				"Fix the rows, or allow NULL there with the engine that made the table.")
		}
	}
	return nil
}

func pathsOf(outputs []output) []string {
	paths := make([]string, len(outputs))
	for i, o := range outputs {
		paths[i] = o.path
	}
	return paths
}
