package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"silt/internal/schema"
	"silt/internal/store"
	"silt/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTable(t *testing.T) Table {
	s, err := store.Open(t.Context(), t.TempDir(), manifest.Credentials{})
	must(t, err)
	return Table{s, "t/"}
}

func read(t *testing.T, table Table, version int64) *Snapshot {
	t.Helper()
	s, err := table.Read(t.Context(), version, WithFiles)
	must(t, err)
	return s
}

func paths(s *Snapshot) (text string) {
	for _, f := range s.Files() {
		text += f.Path
	}
	return text
}

func change(mode Mode, add, remove string) Change {
	c := Change{Mode: mode, Fields: Fields{FieldOf(schema.Column{Name: "id", Type: schema.Bigint})}, Add: []File{{Path: add}}}
	if remove != "" {
		c.Remove = []File{{Path: remove}}
	}
	return c
}

func TestCommitsFromOneVersion(t *testing.T) {
	table := newTable(t)
	commit := func(s *Snapshot, c Change, app string) error {
		_, err := s.Commit(t.Context(), c, Txn{App: app, Version: 1})
		return err
	}
	empty := read(t, table, Latest)
	for _, name := range []string{"a", "b", "a"} {
		must(t, commit(empty, change(Append, name, ""), name))
	}
	both := read(t, table, Latest)
	must(t, commit(both, change(Merge, "c", "a"), "c"))
	if err := commit(both, change(Merge, "d", "a"), "d"); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
	must(t, commit(both, change(Replace, "e", ""), "e"))
	if got := fmt.Sprint(both.Version, []string{paths(both), paths(read(t, table, 2)), paths(read(t, table, Latest))}); got != "1 [ab bc e]" {
		t.Error(got)
	}
}

func TestCheckpointKeepsAllThatTheLogSaid(t *testing.T) {
	table := newTable(t)
	const log = `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[],"writerFeatures":["domainMetadata"]}}
{"metaData":{"id":"x","name":"n","format":{"provider":"parquet","options":{}},"schemaString":"{\"fields\":[]}","partitionColumns":["p"],"configuration":{"k":"v"}}}
{"txn":{"appId":"app","version":0}}
{"domainMetadata":{"domain":"d","configuration":"{}","removed":false}}
{"add":{"path":"z","partitionValues":{"p":null},"size":1,"stats":"{}","tags":{"a":"b"}}}
{"add":{"path":"a%20b","partitionValues":{"p":""},"size":2}}
{"remove":{"path":"r","deletionTimestamp":99999999999999}}`
	must(t, table.Store.Put(t.Context(), table.logKey(0, ".json"), strings.NewReader(log)))
	state := func() string {
		header, files := read(t, table, Latest).state()
		return string(encodeActions(append(header, files...)))
	}
	before := state()
	must(t, table.Checkpoint(t.Context(), 0))
	must(t, table.Store.Delete(t.Context(), table.logKey(0, ".json")))
	for _, hint := range []string{`{"version":0}`, `{"version":7}`, `{"vers`} {
		must(t, table.Store.Put(t.Context(), table.Dir+lastCheckpoint, strings.NewReader(hint)))
		if after := state(); after != before || strings.Count(after, "\n") != 7 {
			t.Errorf("with hint %s:\n%s\nwant\n%s", hint, after, before)
		}
	}
}

func TestBrokenLogIsAnError(t *testing.T) {
	for problem, commits := range map[string]map[int64]string{
		"gap at version 0": {3: "{}"}, "00000000000000000001.json": {0: "{}", 2: "{}"}, "action 2": {0: "{}\n{\"add\":"},
	} {
		table := newTable(t)
		for version, text := range commits {
			must(t, table.Store.Put(t.Context(), table.logKey(version, ".json"), strings.NewReader(text)))
		}
		if _, err := table.Read(t.Context(), Latest, Header); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
}

func TestKey(t *testing.T) {
	table := newTable(t)
	for path, want := range map[string]string{
		"p=a%2520b/f": "t/p=a%20b/f", "at=1:2/f": "t/at=1:2/f", "file://" + table.Store.URL("t/f"): "t/f",
		"../other/f": "", "%2E%2E/f": "", "/elsewhere/f": "", "s3://bucket/t/f": "",
	} {
		if got, err := table.Key(File{Path: path}); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}

func TestGarbage(t *testing.T) {
	table, old := newTable(t), time.Now().Add(-40*24*time.Hour)
	for i, c := range []Change{change(Append, "removed.parquet", ""), change(Replace, "live.parquet", "")} {
		_, err := read(t, table, Latest).Commit(t.Context(), c, Txn{App: "app", Version: int64(i)})
		must(t, err)
	}
	must(t, table.Checkpoint(t.Context(), 1))
	aged := []string{table.logKey(1, ".checkpoint.parquet")}
	for _, name := range []string{"removed.parquet", "live.parquet", "orphan.parquet", "notes.txt", "_change_data/c.parquet", "staged.parquet"} {
		must(t, table.Store.Put(t.Context(), "t/"+name, strings.NewReader("")))
		aged = append(aged, "t/"+name)
	}
	for _, key := range aged[:len(aged)-1] {
		must(t, os.Chtimes(table.Store.URL(key), old, old))
	}
	for retention, want := range map[time.Duration]string{time.Hour: "t/orphan.parquet ", 0: "t/orphan.parquet t/removed.parquet "} {
		garbage, err := read(t, table, Latest).Garbage(t.Context(), retention)
		got := ""
		for _, o := range garbage {
			got += o.Key + " "
		}
		if err != nil || got != table.logKey(0, ".json ")+want {
			t.Errorf("retention %v: %s, %v", retention, got, err)
		}
	}
}

func TestBoundsTakeInTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("az\x7fé\ud7ff\ufffd\U0010ffff")), 0, 40, -1).Draw(t, "text")
		if high, ok := textBound([]byte(text), true).(string); textBound([]byte(text), false).(string) > text || ok && high < text {
			t.Fatalf("up to %q", high)
		}
		unscaled, _ := new(big.Int).SetString(rapid.StringMatching(`-?[1-9][0-9]{0,36}`).Draw(t, "digits"), 10)
		for _, upper := range []bool{false, true} {
			bound, _ := new(big.Rat).SetString(string(decimalBound(unscaled, 38, 2, upper).(json.Number)))
			if order := bound.Cmp(new(big.Rat).SetFrac(unscaled, big.NewInt(100))); order != 0 && (order > 0) != upper {
				t.Fatalf("bound %v", bound)
			}
		}
	})
}
