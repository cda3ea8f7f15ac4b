// Package postgres keeps a dataset in a schema of a Postgres database.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"silt/internal/dburl"
	"silt/internal/destination"
	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/pg"
	"silt/internal/schema"
	"silt/manifest"
)

const maxIdentifier = 63

// Destination commits each load in one transaction.
type Destination struct {
	env      env.Env
	pool     *sql.DB
	dataset  string
	location string
}

// Open returns the dataset without connecting.
func Open(e env.Env, credentials manifest.Credentials, dataset string) (*Destination, error) {
	credentials.Drivername = ""
	credentials.URL = cmp.Or(credentials.URL, "postgresql://")
	address, err := dburl.Parse(e.Root, credentials)
	if err != nil || address.Driver != "postgres" {
		return nil, fault.WithHint(errors.New("the credentials are not a valid Postgres URL"), pg.URLHint)
	}
	config, err := pg.Config(address)
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // no named statements, which poolers lose
	dataset = schema.Naming{MaxLength: maxIdentifier}.Join(dataset)
	location := fmt.Sprintf("postgresql://%s:%d/%s", config.Host, config.Port, config.Database)
	return &Destination{e, stdlib.OpenDB(*config), dataset, location}, nil
}

// Properties implements destination.Destination.
func (d *Destination) Properties() destination.Properties {
	return destination.Properties{DltType: "postgres", Location: d.location, MaxIdentifier: maxIdentifier, StrictText: true}
}

// Close implements destination.Destination.
func (d *Destination) Close() error { return d.pool.Close() }

// session is a transaction.
type session struct {
	sqldb.Session
	*dialect
}

// reading may have to wait for a commit that alters a table.
func reading() string {
	return fmt.Sprint("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = ", turnWait.Milliseconds())
}

// turnWait is how long a commit waits for those of other runs, which may be large.
const turnWait = 2 * time.Hour

// writing makes the dataset's writers take turns. Each then sees what the last one committed.
// With row_security off, a policy that would hide stored rows from the load fails it instead.
func (d *Destination) writing() string {
	return fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL row_security = off;
		SET LOCAL lock_timeout = %d; SELECT pg_advisory_xact_lock(hashtext('silt'), hashtext(%s)); SET LOCAL lock_timeout = %d`,
		turnWait.Milliseconds(), duck.Literal(d.dataset), lockWait.Milliseconds())
}

// settings are set for the transaction alone, which also works through a connection pooler.
const settings = `; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;
	SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off`

func (d *Destination) begin(ctx context.Context, statement string) (*session, error) {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, pg.Explain(err)
	}
	s := &session{dialect: newDialect(conn, d.dataset, d.env)}
	s.Session = sqldb.Session{Conn: conn, Dialect: s.dialect, Properties: d.Properties(), Shared: true}
	if err := s.Exec(ctx, statement+settings); err != nil {
		return nil, errors.Join(pg.Explain(err), duck.Discard(conn))
	}
	return s, nil
}

// end commits unless there has been an error.
func (s *session) end(ctx context.Context, err error) error {
	if err == nil {
		err = s.Exec(context.WithoutCancel(ctx), "COMMIT")
	}
	if err != nil {
		return errors.Join(pg.Explain(err), duck.Discard(s.Conn)) // the server rolls back
	}
	return s.Conn.Close()
}

// raw lends the driver's own connection.
func raw(conn *sql.Conn, use func(*pgx.Conn) error) error {
	return conn.Raw(func(driver any) error { return use(driver.(*stdlib.Conn).Conn()) })
}

// Head implements destination.Destination.
func (d *Destination) Head(ctx context.Context, pipeline string) (*destination.Head, error) {
	s, err := d.begin(ctx, reading())
	if err != nil {
		return nil, err
	}
	catalog, err := s.Read(ctx, pipeline)
	if err = s.end(ctx, err); err != nil {
		return nil, err
	}
	return catalog.Head(), nil
}

// Commit implements destination.Destination.
func (d *Destination) Commit(ctx context.Context, pkg *load.Package) error {
	s, err := d.begin(ctx, d.writing())
	if err != nil {
		return err
	}
	if err = s.Write(ctx, pkg); err == nil && len(s.incoming) > 0 {
		err = s.Exec(ctx, "DISCARD TEMP") // the connection may serve another client next
	}
	return s.end(ctx, err)
}

// Drop implements destination.Destination.
func (d *Destination) Drop(ctx context.Context) error {
	s, err := d.begin(ctx, d.writing())
	if err != nil {
		return err
	}
	return s.end(ctx, s.Drop(ctx))
}

// Optimize implements destination.Destination.
func (d *Destination) Optimize(ctx context.Context, options destination.OptimizeOptions, _ func(string) bool) ([]destination.Optimized, error) {
	s, err := d.begin(ctx, d.writing())
	if err != nil {
		return nil, err
	}
	return nil, s.end(ctx, s.Optimize(ctx, options))
}
