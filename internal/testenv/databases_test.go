package testenv

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestPostgresAnswers(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), Postgres(t))
	check(t, err)
	check(t, conn.Ping(t.Context()))
	check(t, conn.Close(t.Context()))
}
