package env

import (
	"os"
	"path/filepath"
	"testing"
)

func TestARunSweepsOnlyAbandonedScratchFolders(t *testing.T) {
	e := New("", t.TempDir())
	fill := func() *Scratch {
		s, err := e.NewScratch()
		if err == nil {
			err = os.WriteFile(filepath.Join(s.Dir, "spill"), []byte("rows"), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	live, killed := fill(), fill()
	_ = killed.lock.Unlock() // as the system does when a process dies

	e.Begin()()
	if left, _ := filepath.Glob(filepath.Join(e.Dir, "*", "spill")); len(left) != 1 || filepath.Dir(left[0]) != live.Dir {
		t.Errorf("left %v, want only %s", left, live.Dir)
	}
	if err := live.Remove(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(e.Dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
