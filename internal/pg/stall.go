package pg

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"silt/internal/stall"
)

// watchForStalls makes connections end when they are silent although the server is not working for them.
func watchForStalls(config *pgconn.Config, timeout time.Duration) {
	unwatched := config.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := unwatched.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return stall.Watch(conn, timeout), nil
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		b := &backend{config: unwatched}
		err := b.identify(ctx, conn)
		transport := conn.Conn()
		if secured, ok := transport.(*tls.Conn); ok {
			transport = secured.NetConn()
		}
		transport.(*stall.Conn).SetProbe(b)
		return err
	}
}

// backend is the server process behind a connection, as seen from a second connection.
type backend struct {
	config *pgconn.Config
	// pid is nil behind a pooler, where any process of the user may serve the connection.
	pid []byte
	// serverStart tells this server from others behind the same address. It is nil if the server does not say.
	serverStart []byte
	// identifiedAt tells the process from a later one with the same pid.
	identifiedAt []byte
	reached      bool // by the last check
}

func (b *backend) identify(ctx context.Context, conn *pgconn.PgConn) error {
	const query = "SELECT pg_backend_pid(), extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM now())"
	results, err := conn.Exec(ctx, query).ReadAll()
	if refusedByServer(err) && !conn.IsClosed() {
		return nil // other databases speak this protocol too
	}
	if err != nil {
		return err
	}
	row := results[0].Rows[0]
	b.serverStart, b.identifiedAt = row[1], row[2]
	if string(row[0]) == fmt.Sprint(conn.PID()) { // a pooler announces a number of its own
		b.pid = row[0]
	}
	return nil
}

// candidates are the processes that may be serving the connection.
const candidates = ` FROM pg_stat_activity
	WHERE extract(epoch FROM pg_postmaster_start_time())::text = $1 AND pid <> pg_backend_pid() AND CASE
		WHEN $2::int IS NULL THEN usename = session_user AND datname = current_database()
		ELSE pid = $2::int AND coalesce(extract(epoch FROM backend_start) <= $3::numeric, true) END`

// Check implements stall.Probe.
func (b *backend) Check() stall.Verdict {
	row, err := b.ask(`SELECT extract(epoch FROM pg_postmaster_start_time())::text = $1,
		bool_or(state = 'active' AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite')),
		bool_or(state IS NULL OR state = 'disabled')` + candidates)
	if !b.reached {
		return stall.Stalled
	}
	if err != nil {
		return stall.Unknown
	}
	sameServer, working, hidden := string(row[0]) == "t", string(row[1]) == "t", string(row[2]) == "t"
	switch {
	case working:
		return stall.Working
	case !sameServer || hidden:
		return stall.Unknown
	}
	return stall.Stalled
}

// Abandon implements stall.Probe. The process would otherwise keep its locks, and the next run would wait for them.
func (b *backend) Abandon() {
	if b.reached && b.pid != nil {
		_, _ = b.ask("SELECT count(pg_terminate_backend(pid))" + candidates)
	}
}

// ask runs a query of one row on a new connection.
func (b *backend) ask(query string) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), b.config.ConnectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, b.config)
	b.reached = err == nil || refusedByServer(err)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	result := conn.ExecParams(ctx, query, [][]byte{b.serverStart, b.pid, b.identifiedAt}, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	return result.Rows[0], nil
}

func refusedByServer(err error) bool {
	_, refused := errors.AsType[*pgconn.PgError](err)
	return refused
}
