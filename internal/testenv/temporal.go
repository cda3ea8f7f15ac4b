package testenv

import (
	"os"
	"syscall"
	"testing"
)

// Temporal starts a development server and returns its address. It skips the
// test unless `make test-cluster` runs it.
func Temporal(t testing.TB) string {
	t.Helper()
	if os.Getenv("SILT_TEST_CLUSTER") == "" {
		t.Skip("run by `make test-cluster`")
	}
	program, s := Tool(t, "temporal"), newServer(t)
	s.env = []string{"TEMPORAL_VERSION_CHECK_DISABLED=true"}
	ready := func() error {
		return s.command(program, "operator", "namespace", "describe", "--namespace", "default", "--address", s.address()).Run()
	}
	s.start(syscall.SIGKILL, ready, program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", s.port)
	return s.address()
}
