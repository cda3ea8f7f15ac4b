// Package spark runs SQL on a Spark Connect server.
package spark

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/spark-connect-go/spark/client/channel"
	"github.com/apache/spark-connect-go/spark/sql"
	"golang.org/x/oauth2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/credentials/oauth"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"silt/internal/fault"
)

// connectTimeout is how long the server may take to set up a session.
const connectTimeout = 60 * time.Second

// Session is a Spark session in UTC. It is safe for concurrent use.
type Session struct {
	spark sql.SparkSession
	link  *link
}

// link dials for the client library, which neither tells its session's id nor interrupts a job.
type link struct {
	*channel.BaseBuilder
	conn *grpc.ClientConn

	once    sync.Once
	session string
	failure error // of the first request; the library would retry it for minutes
}

func (l *link) Build(context.Context) (_ *grpc.ClientConn, err error) {
	options := []grpc.DialOption{grpc.WithUnaryInterceptor(l.watch), grpc.WithTransportCredentials(insecure.NewCredentials())}
	if l.Token() != "" || l.Headers()["use_ssl"] == "true" {
		options[1] = grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12}))
	}
	if l.Token() != "" {
		options = append(options, grpc.WithPerRPCCredentials(oauth.TokenSource{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: l.Token()})}))
	}
	l.conn, err = grpc.NewClient(l.address(), options...)
	return l.conn, err
}

func (l *link) address() string { return fmt.Sprintf("%s:%d", l.Host(), l.Port()) }

func (l *link) watch(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	l.once.Do(func() {
		if r, ok := request.(interface{ GetSessionId() string }); ok {
			l.session = r.GetSessionId()
		}
		if l.failure = err; err != nil {
			err = status.Error(codes.FailedPrecondition, "no session")
		}
	})
	return err
}

// call makes a request that the library has the message for, but no method.
func (l *link) call(ctx context.Context, method string, fields map[string]any) error {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + method + "Request"))
	if err != nil {
		return err
	}
	fields["session_id"], fields["user_context"] = l.session, map[string]string{"user_id": l.User()}
	text, _ := json.Marshal(fields)
	request := kind.New().Interface()
	if err := protojson.Unmarshal(text, request); err != nil {
		return err
	}
	ctx = metadata.NewOutgoingContext(ctx, metadata.New(l.Headers()))
	return l.conn.Invoke(ctx, "/spark.connect.SparkConnectService/"+method, request, &emptypb.Empty{})
}

// Connect opens a session at sc://HOST:PORT, which may go on with /;token=… and the like.
func Connect(ctx context.Context, remote string) (*Session, error) {
	builder, err := channel.NewBuilder(remote)
	if err != nil { // its text would repeat the token
		return nil, errors.New("remote is not of the form sc://HOST:PORT")
	}
	s := &Session{link: &link{BaseBuilder: builder}}
	if s.spark, err = sql.NewSessionBuilder().WithChannelBuilder(s.link).Build(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for key, value := range map[string]string{
		"spark.sql.session.timeZone":            "UTC",
		"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
		"spark.sql.parquet.compression.codec":   "snappy",
		"spark.sql.ansi.enabled":                "true", // or a failed cast gives NULL
		"spark.sql.variable.substitute":         "false",
		"spark.sql.files.ignoreMissingFiles":    "false",
		"spark.sql.files.ignoreCorruptFiles":    "false",
		// Parquet's calendar is the proleptic Gregorian, as is silt's.
		"spark.sql.parquet.datetimeRebaseModeInRead":  "CORRECTED",
		"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
	} {
		if err := s.spark.Config().Set(ctx, key, value); err != nil {
			_ = s.link.conn.Close()
			if s.link.failure != nil {
				err = s.link.failure
			}
			return nil, fault.WithHint(fmt.Errorf("the Spark server at %s: %w", s.link.address(), plain(err)), "Check that Spark Connect listens there.")
		}
	}
	return s, nil
}

// Run executes a statement that gives no rows.
func (s *Session) Run(ctx context.Context, statement string) error {
	_, err := s.spark.Sql(ctx, statement)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return plain(err)
}

// Query returns a small result.
func (s *Session) Query(ctx context.Context, query string) ([][]any, error) {
	frame, err := s.spark.Sql(ctx, query)
	var values [][]any
	if err == nil {
		rows, failure := frame.Collect(ctx)
		for _, row := range rows {
			values = append(values, row.Values())
		}
		err = failure
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return values, plain(err)
}

// Count counts the rows of a query.
func (s *Session) Count(ctx context.Context, query string) (int64, error) {
	rows, err := s.Query(ctx, "SELECT count(*) FROM ("+query+")")
	if err != nil {
		return 0, err
	}
	if len(rows) == 1 {
		if count, ok := rows[0][0].(int64); ok {
			return count, nil
		}
	}
	return 0, errors.New("the server gave no count")
}

// Aggregates reports whether a function is one of Spark's aggregates.
func (s *Session) Aggregates(ctx context.Context, function string) bool {
	rows, _ := s.Query(ctx, "DESCRIBE FUNCTION "+Ident(function))
	return strings.Contains(fmt.Sprint(rows), ".aggregate.")
}

// Interrupt stops the session's jobs, which outlive a cancelled request.
func (s *Session) Interrupt(ctx context.Context) error {
	return s.link.call(ctx, "Interrupt", map[string]any{"interrupt_type": "INTERRUPT_TYPE_ALL"})
}

// Close ends the session.
func (s *Session) Close(ctx context.Context) error {
	return errors.Join(s.link.call(ctx, "ReleaseSession", map[string]any{}), s.link.conn.Close())
}

// plain keeps the server's message, without the library's wrapping and the query's plan.
func plain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, wrapping := range []string{"execution error: ", " desc = "} {
		if i := strings.LastIndex(text, wrapping); i >= 0 {
			text = text[i+len(wrapping):]
		}
	}
	if class, message, _ := strings.Cut(text, " "); strings.HasPrefix(message, class) { // it comes twice
		text = message
	}
	for _, tail := range []string{";\n", "\n\n", "\n== SQL", "\n\tat "} {
		text, _, _ = strings.Cut(text, tail)
	}
	return errors.New(strings.TrimSpace(text))
}
