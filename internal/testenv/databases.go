package testenv

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

var postgres, mariaDB sharedServer

// Postgres returns the URL of an empty database, with a superuser of the same name. Both are the test's own.
// The server is the package's, so a role that the test makes needs a name that no other test uses.
func Postgres(t testing.TB) string {
	t.Helper()
	// The other programs lie beside the real initdb, and not beside a link to it.
	initdb, err := filepath.EvalSymlinks(serverTool(t, "initdb"))
	check(t, err)
	s := postgres.get(t, func(s *server) error { return startPostgres(s, filepath.Dir(initdb)) })
	admin, name := postgresURL(s, "postgres"), uniqueName()
	check(t, execute("pgx", admin, "CREATE ROLE "+name+" SUPERUSER LOGIN", "CREATE DATABASE "+name+" OWNER "+name))
	t.Cleanup(func() { check(t, execute("pgx", admin, "DROP DATABASE "+name+" WITH (FORCE)")) })
	return postgresURL(s, name)
}

func postgresURL(s *server, name string) string {
	return "postgresql://" + name + ":unchecked@" + s.address() + "/" + name + "?sslmode=disable"
}

func startPostgres(s *server, bin string) error {
	err := s.prepare(filepath.Join(bin, "initdb"), "-D", "data", "-U", "postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	if err != nil {
		return err
	}
	ready := func() error { return execute("pgx", postgresURL(s, "postgres"), "SELECT 1") }
	return s.run("QUIT", ready, filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F", "-N", "300")
}

// MariaDB returns the URL of an empty database of the test's own, on the package's server.
// The user is root, with no password.
func MariaDB(t testing.TB) string {
	t.Helper()
	install, daemon := serverTool(t, "mariadb-install-db"), serverTool(t, "mariadbd")
	s := mariaDB.get(t, func(s *server) error { return startMariaDB(s, install, daemon) })
	name := uniqueName()
	check(t, execute("mysql", mariaDBRoot(s), "CREATE DATABASE "+name))
	return "mysql://root@" + s.address() + "/" + name
}

func mariaDBRoot(s *server) string { return "root@tcp(" + s.address() + ")/" }

func startMariaDB(s *server, install, daemon string) error {
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--skip-name-resolve", "--innodb-log-file-size=8M"}
	if err := s.prepare(install, append(options, "--auth-root-authentication-method=normal")...); err != nil {
		return err
	}
	options = append(options, "--bind-address=127.0.0.1", "--port="+s.port, "--socket="+filepath.Join(s.dir, "socket"),
		"--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4")
	return s.run("KILL", func() error { return execute("mysql", mariaDBRoot(s), "SELECT 1") }, daemon, options...)
}

func execute(driver, address string, statements ...string) error {
	db, err := sql.Open(driver, address)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}
