package duck_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	db, err := open(t, path, duck.ReadWrite)
	must(t, err)
	must(t, db.Close())
	return path
}

// TestMain lets the test binary be another program, which opens a file and prints how that went.
func TestMain(m *testing.M) {
	path := os.Getenv("SILT_TEST_FILE")
	if path == "" {
		m.Run()
		return
	}
	mode := duck.Mode(os.Getenv("SILT_TEST_WRITES") == "true")
	_, err := duck.OpenFile(context.Background(), env.New("", filepath.Dir(path)), path, mode, 0)
	fmt.Print(err)
}

func expectFromAnotherProcess(t *testing.T, path string, mode duck.Mode, want string) {
	t.Helper()
	other := exec.Command(os.Args[0])
	other.Env = append(os.Environ(), "SILT_TEST_FILE="+path, fmt.Sprint("SILT_TEST_WRITES=", mode))
	out, err := other.Output()
	must(t, err)
	if !strings.Contains(string(out), want) || strings.Contains(string(out), "PID -1") {
		t.Errorf("another process got %s, want %s", out, want)
	}
}

func TestLockOutlastsAnotherReader(t *testing.T) {
	path := newFile(t)
	link := filepath.Join(t.TempDir(), "link.duckdb")
	must(t, os.Symlink(path, link))
	first, err := open(t, path, duck.ReadOnly)
	must(t, err)
	second, err := open(t, link, duck.ReadOnly)
	must(t, err)
	must(t, first.Close())
	expectFromAnotherProcess(t, path, duck.ReadWrite, "in use by another program")
	expectFromAnotherProcess(t, path, duck.ReadOnly, "<nil>")
	if _, err := open(t, path, duck.ReadWrite); !errors.Is(err, duck.ErrLocked) || !strings.Contains(fault.Hint(err), "this program") {
		t.Errorf("a writer in this process got %v", err)
	}
	must(t, second.Close())
	expectFromAnotherProcess(t, path, duck.ReadWrite, "<nil>")
}

func TestLockOutlastsAPlainReadOfTheFile(t *testing.T) {
	for _, mode := range []duck.Mode{duck.ReadOnly, duck.ReadWrite} {
		path := newFile(t)
		db, err := open(t, path, mode)
		must(t, err)
		expectFromAnotherProcess(t, path, !mode, fmt.Sprint("PID ", os.Getpid()))
		_, err = os.ReadFile(path)
		must(t, err)
		expectFromAnotherProcess(t, path, !mode, "in use by another program")
		must(t, db.Close())
	}
}

func TestALongCommitOfThisProcessIsWaitedFor(t *testing.T) {
	path := newFile(t)
	writer, err := duck.Open(env.New("", t.TempDir()))
	must(t, err)
	defer func() { must(t, writer.Close()) }()
	for _, mode := range []duck.Mode{duck.ReadOnly, duck.ReadWrite} {
		_, detach, err := writer.Attach(t.Context(), path, duck.ReadWrite, 0)
		must(t, err)

		impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err = duck.OpenFile(impatient, env.New("", t.TempDir()), path, mode, 0)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}

		time.AfterFunc(100*time.Millisecond, func() { _ = detach() })
		next, err := open(t, path, mode)
		must(t, err)
		must(t, next.Close())
	}
}
