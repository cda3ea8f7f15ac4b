package testenv

import (
	"net"
	"path/filepath"
	"syscall"
	"testing"
)

// Postgres starts an empty server for the test, and returns its URL. That takes
// about a second, so share it between subtests.
func Postgres(t testing.TB) string {
	t.Helper()
	initdb := Tool(t, "initdb")
	s, bin := newServer(t), filepath.Dir(initdb)
	s.prepare(initdb, "-D", "data", "-U", "silt", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	ready := func() error {
		return s.command(filepath.Join(bin, "pg_isready"), "-h", "127.0.0.1", "-p", s.port, "-U", "silt", "-d", "postgres").Run()
	}
	s.start(syscall.SIGQUIT, ready, filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F")
	return "postgresql://silt:unchecked@" + s.address() + "/postgres?sslmode=disable"
}

// MariaDB starts a server with the empty database "test", and returns its URL.
// The user is root, with no password.
func MariaDB(t testing.TB) string {
	t.Helper()
	install, daemon := Tool(t, "mariadb-install-db"), Tool(t, "mariadbd")
	s := newServer(t)
	data := "--datadir=" + filepath.Join(s.dir, "data")
	s.prepare(install, "--no-defaults", data, "--auth-root-authentication-method=normal", "--skip-name-resolve", "--innodb-log-file-size=8M")
	ready := func() error {
		conn, err := net.Dial("tcp", s.address())
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		_, err = conn.Read(make([]byte, 1)) // the server's greeting
		return err
	}
	s.start(syscall.SIGKILL, ready, daemon, "--no-defaults", data, "--bind-address=127.0.0.1", "--port="+s.port, "--skip-name-resolve",
		"--socket="+filepath.Join(s.dir, "socket"), "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4")
	return "mysql://root@" + s.address() + "/test"
}
