package delta

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestALongRetentionOutlastsTheTombstones(t *testing.T) {
	const day = 24 * time.Hour
	table := newTable(t)
	put := func(key, text string, age time.Duration) {
		must(t, table.Store.Put(t.Context(), key, strings.NewReader(text)))
		must(t, os.Chtimes(table.Store.URL(key), time.Time{}, time.Now().Add(-age)))
	}
	put(table.logKey(0, ".json"), `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}} {"metaData":{"schemaString":"{}"}}`, 100*day)
	for i, days := range []time.Duration{40, 8} {
		name := fmt.Sprintf("%d.parquet", days)
		put("t/"+name, "", 100*day)
		put(table.logKey(int64(i+1), ".json"),
			fmt.Sprintf(`{"remove":{"path":%q,"deletionTimestamp":%d}}`, name, time.Now().Add(-days*day).UnixMilli()), days*day)
	}
	put("t/orphan.parquet", "", 100*day)
	must(t, table.Checkpoint(t.Context(), 2))
	expect := func(days time.Duration, want string) {
		t.Helper()
		garbage, err := read(t, table, Latest).Garbage(t.Context(), days*day)
		got := ""
		for _, o := range garbage {
			got += strings.TrimSuffix(o.Key, ".parquet") + " "
		}
		if err != nil || got != want {
			t.Errorf("retaining %d days: %q, %v; want %q", days, got, err, want)
		}
	}
	expect(7, "t/40 t/8 t/orphan ")
	expect(30, "t/40 t/orphan ")
	expect(60, "t/orphan ")

	// With the start of the log gone, nothing shows that a file left long enough ago.
	must(t, table.Store.Delete(t.Context(), table.logKey(0, ".json"), table.logKey(1, ".json")))
	expect(30, "")
}
