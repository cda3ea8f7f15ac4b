package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"silt/internal/pipeline"
)

func TestAbridgedReportFitsAndKeepsItsCounts(t *testing.T) {
	for _, size := range []struct{ tables, columns int }{{2, 2000}, {200, 200}, {30_000, 2}} {
		r := &pipeline.Report{}
		for i := range size.tables {
			name := fmt.Sprint("table_", i)
			r.Tables = append(r.Tables, pipeline.TableReport{Table: name, Rows: 3})
			r.Changes = append(r.Changes, pipeline.SchemaChange{Table: name, Columns: make([]pipeline.NewColumn, size.columns)})
		}
		abridge(r)
		encoded, _ := json.Marshal(r)
		var rows int64
		for _, table := range r.Tables {
			rows += table.Rows
		}
		first := r.Changes[0]
		if len(encoded) > maxReportBytes || rows != int64(3*size.tables) || len(first.Columns)+first.MoreColumns != size.columns {
			t.Errorf("%+v: %d bytes, %d rows, %d and %d columns", size, len(encoded), rows, len(first.Columns), first.MoreColumns)
		}
		if size.tables == 2 && first.MoreColumns > 0 {
			t.Error("a report that fits was shortened")
		}
	}
}

func TestLongFailureFits(t *testing.T) {
	if got := len(failureOf(errors.New(strings.Repeat("x", 3<<20)), "", false).Error()); got > maxReportBytes {
		t.Errorf("the message has %d bytes", got)
	}
}
