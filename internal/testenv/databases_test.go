package testenv

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEachTestHasItsOwnDatabaseOnOneServer(t *testing.T) {
	for kind, open := range map[string]func(testing.TB) string{"postgres": Postgres, "mariadb": MariaDB} {
		t.Run(kind, func(t *testing.T) {
			first, err := url.Parse(open(t))
			check(t, err)
			second, err := url.Parse(open(t))
			check(t, err)
			if first.Host != second.Host || first.Path == second.Path {
				t.Errorf("got %s and %s", first, second)
			}
		})
	}
}

// The test runs itself as a second test binary, which finds initdb through a link, starts a server and is killed.
func TestServerEndsWithAKilledTestBinary(t *testing.T) {
	if os.Getenv("SILT_TEST_VICTIM") != "" {
		fmt.Println(Postgres(t), postgres.server.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	tools := t.TempDir()
	check(t, os.Mkdir(filepath.Join(tools, "bin"), 0o755))
	check(t, os.Symlink(serverTool(t, "initdb"), filepath.Join(tools, "bin", "initdb")))
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	victim.Env = append(Environ(), "SILT_TEST_VICTIM=1", "SILT_TOOLS="+tools)
	_, err := victim.StdinPipe()
	check(t, err)
	output, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	address, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	check(t, execute("pgx", address, "SELECT 1"))

	check(t, victim.Process.Kill())
	_ = victim.Wait()
	for _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		time.Sleep(10 * time.Millisecond)
	}
	if execute("pgx", address, "SELECT 1") == nil {
		t.Error("the server still answers")
	}
}
