package testenv

import (
	"os"
	"testing"
)

// Temporal starts a development server for the test, and returns its address.
// It skips the test unless `make test-cluster` runs it.
func Temporal(t testing.TB) string {
	t.Helper()
	if os.Getenv("SILT_TEST_CLUSTER") == "" {
		t.Skip("run by `make test-cluster`")
	}
	program := serverTool(t, "temporal")
	s, err := startServer(func(s *server) error {
		s.env = []string{"TEMPORAL_VERSION_CHECK_DISABLED=true"}
		ready := func() error {
			return s.prepare(program, "operator", "namespace", "describe", "--namespace", "default", "--address", s.address())
		}
		return s.run("KILL", ready, program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", s.port)
	})
	check(t, err)
	t.Cleanup(s.stop)
	return s.address()
}
