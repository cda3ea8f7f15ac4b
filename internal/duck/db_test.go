package duck_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
)

func open(t *testing.T, path string, mode duck.Mode) (*duck.DB, error) {
	db, err := duck.OpenFile(t.Context(), env.New("", t.TempDir()), path, mode, 0)
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

func TestArrowStreamsWhatSQLWrote(t *testing.T) {
	db, err := open(t, filepath.Join(t.TempDir(), "odd ?#%'[.duckdb"), duck.ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Run(t.Context(), "CREATE TABLE t AS FROM range(5000)"); err != nil {
		t.Fatal(err)
	}
	reader, err := db.Arrow(t.Context(), "FROM t")
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Release()
	var rows int64
	for reader.Next() {
		rows += reader.RecordBatch().NumRows()
	}
	if rows != 5000 || reader.Err() != nil {
		t.Errorf("read %d rows, error %v", rows, reader.Err())
	}
}

func TestArrowReportsALateError(t *testing.T) {
	db, err := open(t, filepath.Join(t.TempDir(), "a.duckdb"), duck.ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := db.Arrow(t.Context(), "SELECT if(range < 2000000, range, error('late')) FROM range(2000001)")
	if err == nil {
		defer reader.Release()
		for reader.Next() {
			continue
		}
		err = reader.Err()
	}
	if err == nil || !strings.Contains(err.Error(), "late") {
		t.Errorf("got %v", err)
	}
}

func TestAFileHasOneWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	first, err := open(t, path, duck.ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := open(t, path, duck.ReadOnly); !errors.Is(err, duck.ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := open(t, path, duck.ReadOnly); err != nil {
			t.Error(err)
		}
	}
}

func TestAnyNumberOfInstancesShareNothingAndLeaveNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	e := env.New("", t.TempDir())
	for range 70 {
		db, err := duck.Open(e)
		must(t, err)
		t.Cleanup(func() { must(t, db.Close()) })
		must(t, db.Run(t.Context(), "CREATE TABLE mine AS SELECT 1"))
	}
	if left, _ := filepath.Glob("*"); len(left) > 0 {
		t.Errorf("files were left behind: %v", left)
	}
}
