package transformations_test

import (
	"context"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/datasets"
	"silt/internal/destination"
	"silt/transformations"
)

// Step tidy joins the input's files after the run has listed them, and before step o reads them.
func TestARunStartsAgainWhenOptimizeDeletesItsFiles(t *testing.T) {
	p := newProject(t, "{o: {write_disposition: append}}", "o.sql", "SELECT id FROM new.orders WHERE id IN (SELECT id FROM tidy)")
	p.input = onParquet
	p.load("orders", orders("(1, 'a', 5)"))
	p.load("orders", orders("(2, 'a', 5)"))
	m, e := p.config()
	raw, err := datasets.Open(t.Context(), e, placeOf(m, "raw"), "raw")
	p.must(err)
	runs := 0
	tidy := func(ctx context.Context, tables map[string]array.RecordReader, emit func(arrow.RecordBatch) error) error {
		for rows := tables["new.orders"]; rows.Next(); {
			if err := emit(rows.RecordBatch()); err != nil {
				return err
			}
		}
		runs++
		_, err := raw.Optimize(ctx, destination.OptimizeOptions{})
		return err
	}
	p.goSteps = map[string]transformations.GoStep{"tidy": {Reads: []string{"new.orders"}, Version: "1", Run: tidy}}
	p.run()
	if p.want("SELECT id FROM out.o", "1 2"); runs != 2 {
		t.Errorf("the steps ran %d times", runs)
	}
}
