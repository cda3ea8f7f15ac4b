package cli

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"silt/internal/testenv"
)

func TestSIGTERMEndsARunThatIsStuckInCommit(t *testing.T) {
	t.Parallel()
	proxy, dir := testenv.StallAll(t, testenv.Postgres(t), "COMMIT\x00"), t.TempDir()
	check(t, writeFile(filepath.Join(dir, "in", "t.jsonl"), `{"id": 1}`))
	check(t, writeFile(filepath.Join(dir, "dlt_project.yml"), fmt.Sprintf(`
sources: {t: {type: filesystem, bucket_url: in}}
destinations: {db: {type: postgres, credentials: {connection_string: %q, stall_timeout: 3600}}}
pipelines: {p: {source: t, destination: db}}`, proxy.URL)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	run := exec.CommandContext(ctx, "silt", "pipeline", "p", "run")
	run.Dir, run.Env = dir, testenv.Environ()
	check(t, run.Start())
	select {
	case <-proxy.Stalled:
	case <-ctx.Done():
		t.Fatal("the run never came to a commit")
	}
	check(t, run.Process.Signal(syscall.SIGTERM))
	if err := run.Wait(); run.ProcessState.ExitCode() != ExitInterrupted {
		t.Errorf("got %v, want exit status %d", err, ExitInterrupted)
	}
}
