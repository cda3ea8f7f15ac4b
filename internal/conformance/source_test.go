package conformance

import (
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/testenv"
)

func TestDeltaTableAsSource(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := b.newProject(t)
		folder := filepath.Join(p.input, "orders")
		deltaRS := func(statements string) {
			testenv.Output(t, testenv.Python(t, "deltalake", "pyarrow"), "-c", `import os, sys, pyarrow as pa
from deltalake import DeltaTable, write_deltalake
path = sys.argv[1]
def add(*ids): write_deltalake(path, pa.Table.from_pylist([{"Id": i, "place": "x/y", "tags": [i]} for i in ids]), mode="append", partition_by="place")
`+statements+"\nos._exit(0)", folder)
		}
		deltaRS(`add(1, 2); add(3); DeltaTable(path).delete('"Id" = 2')`)
		p.declare(object{"type": "filesystem", "bucket_url": p.input, "format": "delta", "resources": []any{object{"name": "orders", "only_new_files": true}}})
		p.run()
		deltaRS(`add(4); DeltaTable(path).optimize.compact()`)
		p.run()
		p.run()
		p.expect("orders", "id, place", "1:x/y 3:x/y 4:x/y")
		p.expect("orders__tags", "value", "1 3 4")

		deltaRS(`DeltaTable(path).delete('"Id" = 3')`)
		if err := p.start().wait(); err == nil || !strings.Contains(err.Error(), "updated or deleted") {
			t.Errorf("got %v", err)
		}
		p.declare(object{"type": "filesystem", "bucket_url": folder}) // known by its log
		p.run()
		p.expect("src", "id", "1 4")
	}, "duckdb")
}
