package parquet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/parquet"
	"silt/internal/record"
)

// Short rows come first, so the size of a batch cannot be learnt from the one before.
func TestBatchesAreBoundedByWhatTheyDecodeTo(t *testing.T) {
	db, err := duck.Open(env.New("", t.TempDir()))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	const rows, short = 7000, 5000
	for name, long := range map[string]string{"a repeated text": "['" + strings.Repeat("x", 50_000) + "']", "long lists": "repeat(['x'], 2000)"} {
		path := filepath.Join(t.TempDir(), "f.parquet")
		must(t, db.Run(t.Context(), fmt.Sprintf("COPY (SELECT i, if(i < %d, ['s'], %s) AS x FROM range(%d) AS t(i)) TO %s",
			short, long, rows, duck.Literal(path))))
		stored, err := os.Open(path)
		must(t, err)
		var read int64
		must(t, parquet.Read(t.Context(), stored, path, func(b record.Batch, _ float64) error {
			defer b.Release()
			size := 0
			return b.Decode(&record.Row{}, record.VisitFunc(func(row *record.Row) error {
				if read++; row.Line != read || row.Tokens[1].Int != read-1 || (row.Tokens[3].Text == "s") != (read <= short) {
					return fmt.Errorf("%s: row %d is %.60s, on line %d", name, read, row.AppendJSON(nil, 0), row.Line)
				}
				for _, token := range row.Tokens {
					size += 4 + len(token.Text)
				}
				if size > 4<<20 {
					return fmt.Errorf("%s: a batch passes 4 MB at row %d", name, read)
				}
				return nil
			}))
		}))
		if must(t, stored.Close()); read != rows {
			t.Errorf("%s: read %d rows", name, read)
		}
	}
}
