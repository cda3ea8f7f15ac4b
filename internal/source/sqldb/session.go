package sqldb

import (
	"context"
	"database/sql"

	"silt/internal/record"
)

// session is one database/sql connection inside one read transaction.
type session struct {
	db     *sql.DB
	conn   *sql.Conn
	begin  []string
	encode func(dst []byte, value any) []byte // a driver's value, for the columns' decoders
	mark   func(error) error                  // notes whether an error is passing
	// begun, if set, is called with each connection once its transaction is open.
	begun func(context.Context, *sql.Conn) error
}

// connect opens the transaction, unless it is open.
func (s *session) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	s.db.SetMaxIdleConns(0) // a connection that is given up must not come back with its transaction
	if s.conn, err = s.db.Conn(ctx); err != nil {
		return s.mark(err)
	}
	for _, statement := range s.begin {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return s.mark(err)
		}
	}
	if s.begun != nil {
		return s.mark(s.begun(ctx, s.conn))
	}
	return nil
}

// query calls visit with the result. A prepared statement gets binary, and so exact, floats from MySQL.
func (s *session) query(ctx context.Context, text string, args []any, visit func(*sql.Rows) error) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	statement, err := s.conn.PrepareContext(ctx, text)
	if err != nil {
		return s.mark(err)
	}
	defer func() { _ = statement.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return s.mark(err)
	}
	defer func() { _ = rows.Close() }()
	if err := visit(rows); err != nil {
		cancel() // or closing the rows would read the rest of them
		return err
	}
	return s.mark(rows.Err())
}

// listRelations reads rows of name, whether it is a view, and a column of its key or NULL, in the key's order.
func (s *session) listRelations(ctx context.Context, text string, args []any, from func(name string) string) (list []relation, err error) {
	err = s.query(ctx, text, args, func(rows *sql.Rows) error { return scanRelations(rows, from, &list) })
	return list, err
}

func scanRelations(rows *sql.Rows, from func(name string) string, list *[]relation) error {
	for rows.Next() {
		var r relation
		var key sql.NullString
		if err := rows.Scan(&r.name, &r.isView, &key); err != nil {
			return err
		}
		if n := len(*list); n == 0 || (*list)[n-1].name != r.name {
			r.from = from(r.name)
			*list = append(*list, r)
		}
		if last := &(*list)[len(*list)-1]; key.Valid {
			last.key = append(last.key, key.String)
		}
	}
	return rows.Err()
}

func (s *session) describe(ctx context.Context, from string, of func(*sql.ColumnType) column) (columns []column, err error) {
	err = s.query(ctx, "SELECT * FROM "+from+" LIMIT 0", nil, func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		for _, t := range types {
			c := of(t)
			c.Name = t.Name()
			columns = append(columns, c)
		}
		return err
	})
	return columns, err
}

func (s *session) read(ctx context.Context, q query, emit func(record.Batch) error) error {
	values, targets := make([][]byte, len(q.columns)), make([]any, len(q.columns))
	for i := range targets {
		targets[i] = &scanner{raw: &values[i], buffer: []byte{}, encode: s.encode}
	}
	batches := batcher{query: &q, emit: emit}
	err := s.query(ctx, q.sql, q.args, func(rows *sql.Rows) (err error) {
		for err == nil && rows.Next() {
			if err = rows.Scan(targets...); err == nil {
				err = batches.add(values)
			}
		}
		return err
	})
	if err != nil {
		s.disconnect() // a query that was cut short may have taken the connection with it
		return err
	}
	return batches.flush()
}

func (s *session) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

func (s *session) close() error {
	s.disconnect()
	return s.db.Close()
}

// scanner keeps a driver's value as bytes, in a buffer of its own.
type scanner struct {
	raw    *[]byte
	buffer []byte
	encode func(dst []byte, value any) []byte
}

func (s *scanner) Scan(value any) error {
	if *s.raw = nil; value != nil {
		s.buffer = s.encode(s.buffer[:0], value)
		*s.raw = s.buffer
	}
	return nil
}
