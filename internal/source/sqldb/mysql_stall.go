package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"silt/internal/dburl"
	"silt/internal/stall"
)

// mysqlWatch ends a session's connection when it is silent although the server is not working for it.
type mysqlWatch struct {
	unwatched *mysql.Config
	conn      atomic.Pointer[stall.Conn] // a session has one at a time
}

func watchMySQL(config *mysql.Config, timeout time.Duration) *mysqlWatch {
	w := &mysqlWatch{unwatched: config.Clone()}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		watched := stall.Watch(conn, timeout)
		w.conn.Store(watched)
		return watched, nil
	}
	return w
}

// identify notes which thread of which server has the connection.
func (w *mysqlWatch) identify(ctx context.Context, conn *sql.Conn) error {
	thread := &mysqlThread{config: w.unwatched}
	err := conn.QueryRowContext(ctx, "SELECT CONNECTION_ID(), "+mysqlServerName).Scan(&thread.id, &thread.server)
	w.conn.Load().SetProbe(thread)
	if refusedByMySQL(err) {
		return nil // other databases speak this protocol too
	}
	return err
}

// explain restores the reason for a stall, which the driver reports as an invalid connection.
func (w *mysqlWatch) explain(err error) error {
	if conn := w.conn.Load(); err != nil && conn != nil && conn.Err() != nil {
		return dburl.ExplainStall(conn.Err())
	}
	return mysqlError(err)
}

const mysqlServerName = "concat(@@hostname, ':', @@port)"

// mysqlThread is the server's end of a connection, as seen from a second connection.
type mysqlThread struct {
	config *mysql.Config
	id     int64
	server string
}

// Check implements stall.Probe.
func (t *mysqlThread) Check() stall.Verdict {
	connector, err := mysql.NewConnector(t.config)
	if err != nil {
		return stall.Unknown
	}
	db := sql.OpenDB(connector)
	defer func() { _ = db.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), t.config.Timeout)
	defer cancel()
	if err := db.PingContext(ctx); err != nil && !refusedByMySQL(err) {
		return stall.Stalled
	}
	var server string
	var working bool
	err = db.QueryRowContext(ctx, "SELECT "+mysqlServerName+`, count(*) > 0 FROM information_schema.processlist
		WHERE id = ? AND command <> 'Sleep' AND coalesce(state, '') NOT IN ('Writing to net', 'Sending to client')`, t.id).Scan(&server, &working)
	switch {
	case err != nil || server != t.server:
		return stall.Unknown
	case working:
		return stall.Working
	}
	return stall.Stalled
}

// Abandon implements stall.Probe. A reader holds no lock that the next run needs.
func (*mysqlThread) Abandon() {}

func refusedByMySQL(err error) bool {
	_, refused := errors.AsType[*mysql.MySQLError](err)
	return refused
}
