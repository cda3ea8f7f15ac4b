package duckdb_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"silt/internal/destination/desttest"
	"silt/internal/duck"
	"silt/internal/load"
	"silt/manifest"
)

func newDataset(t *testing.T) *desttest.Harness {
	path := manifest.Secret(filepath.Join(t.TempDir(), "owned.duckdb"))
	return desttest.New(t, &manifest.Destination{Type: "duckdb", Credentials: manifest.Credentials{URL: path}}, "ds")
}

// asOwner runs statements in the dataset's file, and returns the texts that the last one gives.
func asOwner(h *desttest.Harness, statements string) string {
	h.T.Helper()
	db, err := duck.OpenFile(h.T.Context(), h.Env, h.Config.Credentials.URL.Reveal(), duck.ReadWrite, time.Second)
	h.Must(err)
	texts, err := duck.Texts(h.T.Context(), db, statements)
	h.Must(err)
	h.Must(db.Close())
	return strings.Join(texts, " ")
}

func anew(h *desttest.Harness, query string) *load.Package {
	pkg := h.Package(desttest.Append, "t", query)
	pkg.Families[0].Fresh = true
	return pkg
}

func TestATableKeepsWhatItsOwnerAdded(t *testing.T) {
	h := newDataset(t)
	const row = "SELECT 1::BIGINT AS id, 1.5::DOUBLE AS ratio, 'a' AS v"
	h.Load(desttest.Append, "t", row)
	asOwner(h, `ALTER TABLE ds.t ALTER ratio TYPE FLOAT; ALTER TABLE ds.t ALTER v SET NOT NULL; ALTER TABLE ds.t ADD note VARCHAR DEFAULT 'none';
		CREATE UNIQUE INDEX by_id ON ds.t (id); COMMENT ON TABLE ds.t IS 'mine'; CREATE VIEW report AS FROM ds.t; SELECT ''`)
	for _, pkg := range []*load.Package{h.Package(desttest.Replace, "t", row), h.Package(desttest.Merge, "t", row), anew(h, row)} {
		h.Commit(pkg)
		got := asOwner(h, `SELECT concat_ws(':', id, typeof(ratio), note, (SELECT index_name FROM duckdb_indexes()),
			(SELECT comment FROM duckdb_tables() WHERE table_name = 't'),
			(SELECT is_nullable FROM duckdb_columns() WHERE table_name = 't' AND column_name = 'v')) FROM report`)
		if got != "1:FLOAT:none:by_id:mine:false" {
			t.Errorf("after %s: %s", pkg.Families[0].Write.Disposition, got)
		}
	}
}

func TestColumnsChangeAroundTheOwners(t *testing.T) {
	h := newDataset(t)
	h.Load(desttest.Append, "t", "SELECT 1::BIGINT AS mine, 1 AS gone, 1 AS retyped")
	asOwner(h, "ALTER TABLE ds.t ALTER mine TYPE SMALLINT; SELECT ''")
	h.Commit(anew(h, "SELECT 2::DOUBLE AS mine, 'text' AS retyped, true AS added"))
	h.Expect("t", "* EXCLUDE _dlt_load_id, typeof(mine)", "2:text:true:SMALLINT")
	err := h.Open().Commit(t.Context(), anew(h, "SELECT 2.5::DOUBLE AS mine"))
	if err == nil || !strings.Contains(err.Error(), "column mine is SMALLINT") {
		t.Errorf("got %v, want a refusal and no rounding", err)
	}
}

// A load that has no commit may have done anything to any table.
func TestALoadOfAnotherProgram(t *testing.T) {
	h := newDataset(t)
	first := h.Load(desttest.Append, "t", "SELECT 1 AS a")
	view := h.View()
	then := h.See(view, "t").Version.At
	h.Must(view.Close())
	outside := func(id string) {
		asOwner(h, "DELETE FROM ds.t; INSERT INTO ds._dlt_loads VALUES ('"+id+"', 'src', 0, now(), ''); SELECT ''")
	}
	later := load.NewID(first.ID)
	if unknown := h.ChangesAfter("t", func() { outside(later) }); unknown == "" {
		t.Error("the changes are known")
	}
	if ids, known := h.LoadsSince(then); !known || len(ids) != 1 || ids[0] != later {
		t.Errorf("got %v, %t", ids, known)
	}
	outside("1700000000.5")
	if ids, known := h.LoadsSince(then); known {
		t.Errorf("a late load was passed over: %v", ids)
	}
}

func TestARequiredColumnChangesItsType(t *testing.T) {
	for _, more := range []string{"", "COMMENT ON TABLE ds.t IS 'mine';"} {
		h := newDataset(t)
		h.Load(desttest.Append, "t", "SELECT 1 AS a")
		asOwner(h, "ALTER TABLE ds.t ALTER a SET NOT NULL;"+more+"SELECT ''")
		h.Commit(anew(h, "SELECT DATE '2024-01-02' AS a"))
		if got := asOwner(h, "SELECT a || is_nullable FROM ds.t, duckdb_columns() WHERE column_name = 'a'"); got != "2024-01-02false" {
			t.Error(got)
		}
	}
}

func TestADefaultFillsAColumnThatTheLoadHasEmpty(t *testing.T) {
	h := newDataset(t)
	h.Load(desttest.Append, "t", "SELECT 1 AS a")
	asOwner(h, "ALTER TABLE ds.t ADD note VARCHAR DEFAULT 'none'; SELECT ''")
	h.Load(desttest.Append, "t", "SELECT 2 AS a, NULL::VARCHAR AS note")
	h.Expect("t", "note", "none none")
}

// After the restore, other commits take the numbers that the reader has seen.
func TestADatasetThatWasRestoredFromACopy(t *testing.T) {
	h := newDataset(t)
	path := h.Config.Credentials.URL.Reveal()
	h.Load(desttest.Append, "t", "SELECT 1 AS a")
	backup, err := os.ReadFile(path)
	h.Must(err)
	h.Load(desttest.Append, "t", "SELECT 2 AS a")
	view := h.View()
	then := h.See(view, "t").Version.At
	h.Must(view.Close())
	unknown := h.ChangesAfter("t", func() {
		h.Must(os.WriteFile(path, backup, 0o600))
		h.Load(desttest.Append, "t", "SELECT 3 AS a")
	})
	h.Load(desttest.Append, "t", "SELECT 4 AS a")
	if ids, known := h.LoadsSince(then); known || unknown == "" {
		t.Errorf("got the loads %v, and %q", ids, unknown)
	}
}
