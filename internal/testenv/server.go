package testenv

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// nobody runs the database servers when the tests run as root, which they refuse.
const nobody = 65534

// supervise runs a server until its standard input closes, and then removes the server's folder.
// The system closes that pipe however the test binary ends, so a panic or a kill leaves no server behind.
const supervise = `signal=$1; shift
exec 3<&0
"$@" &
server=$!
{ read -r _ <&3; kill -s "$signal" "$server"; } &
watcher=$!
wait "$server"
kill "$watcher" 2>/dev/null
rm -rf "$PWD"`

// server is a folder and a port for a program that ends with the test binary.
type server struct {
	dir      string
	port     string
	env      []string
	lifeline io.Closer // the pipe that supervise waits on
	exited   chan struct{}
}

// sharedServer is a server that the first test to need it starts for all tests of the package.
type sharedServer struct {
	once   sync.Once
	server *server
	err    error
}

// get returns the running server. start takes no testing.TB: a test that ended inside it would leave the others with nothing.
func (shared *sharedServer) get(t testing.TB, start func(*server) error) *server {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = startServer(start) })
	check(t, shared.err)
	return shared.server
}

// serverTool finds a server's program. Under -short it skips the test.
func serverTool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server, so -short leaves it out")
	}
	return Tool(t, name)
}

// uniqueName suits a database, a role or a bucket.
func uniqueName() string { return "test" + strings.ToLower(rand.Text()[:12]) }

func startServer(start func(*server) error) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_ = listener.Close()
	dir, err := os.MkdirTemp("", "silt-server-")
	if err != nil {
		return nil, err
	}
	s := &server{dir: dir, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	if os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	if err == nil {
		err = start(s)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(append(Environ(), "HOME="+s.dir), s.env...)
	// In a process group of its own, the supervisor survives Ctrl-C and can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *server) prepare(program string, args ...string) error {
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// run starts the program, and waits until ready succeeds. signal names what stops it, such as KILL.
func (s *server) run(signal string, ready func() error, program string, args ...string) error {
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := s.command("sh", append([]string{"-c", supervise, "sh", signal, program}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.lifeline, s.exited = lifeline, make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	if err := s.await(ready); err != nil {
		text, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<20))
		return fmt.Errorf("%s did not start: %w\n%s", program, err, text)
	}
	return nil
}

func (s *server) await(ready func() error) error {
	deadline := time.After(2 * time.Minute)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-s.exited:
			return err
		case <-deadline:
			return err
		}
	}
}

func (s *server) stop() {
	if s.lifeline != nil {
		_ = s.lifeline.Close()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
