package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// nobody runs the database servers when the tests run as root, which they refuse.
const nobody = 65534

// server is a folder and a port for a program that ends with the test.
type server struct {
	t    testing.TB
	dir  string
	port string
	env  []string
}

func newServer(t testing.TB) *server {
	t.Helper()
	dir, err := os.MkdirTemp("", "silt-server-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		check(t, os.Chown(dir, nobody, nobody))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	return &server{t: t, dir: dir, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append(append(Environ(), "HOME="+s.dir), s.env...)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (s *server) prepare(program string, args ...string) {
	s.t.Helper()
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// start runs the program until the test ends, and waits until ready succeeds.
func (s *server) start(stop syscall.Signal, ready func() error, program string, args ...string) {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	check(s.t, err)
	defer func() { _ = log.Close() }()
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	check(s.t, cmd.Start())
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	s.t.Cleanup(func() { _ = cmd.Process.Signal(stop); <-exited })
	for deadline := time.After(2 * time.Minute); ; {
		if err = ready(); err == nil {
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		text, _ := os.ReadFile(log.Name())
		s.t.Fatalf("%s did not start: %v\n%s", program, err, text)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
