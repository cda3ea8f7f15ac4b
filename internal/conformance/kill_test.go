package conformance

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"silt/internal/testenv"
)

// committing returns a test of whether a commit is under way, by what the destination itself shows.
func (p *project) committing() func() bool {
	switch p.kind {
	case "postgres":
		db, err := sql.Open("pgx", p.location)
		must(p.t, err)
		p.t.Cleanup(func() { _ = db.Close() })
		return func() bool {
			return len(p.query(db, `SELECT 1 FROM pg_locks JOIN pg_database AS d ON d.oid = database
				WHERE locktype = 'advisory' AND granted AND datname = current_database()`)) > 0
		}
	case "duckdb":
		return func() bool {
			file, err := os.Open(p.location)
			if err != nil {
				return false
			}
			defer func() { _ = file.Close() }()
			lock := syscall.Flock_t{Type: syscall.F_RDLCK}
			return syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock) == nil && lock.Type == syscall.F_WRLCK
		}
	}
	return func() bool { // the newest record has no marker, which would be listed before it
		records, _ := filepath.Glob(filepath.Join(p.location, "ds", "_dlt_commits", "9*"))
		if len(records) == 0 {
			return false
		}
		markers, _ := filepath.Glob(strings.TrimSuffix(records[0], ".json") + ".*")
		return strings.HasSuffix(records[0], ".json") && len(markers) == 1
	}
}

// killer kills runs, and counts the kills that fell inside a commit.
type killer struct {
	*project
	random       *rand.Rand
	isCommitting func() bool
	inside       int
	// glimpses is how often a commit can be seen under way, and took how long a run takes.
	glimpses int
	took     time.Duration
}

func (k *killer) killAtAnyTime(args ...string) {
	run := k.start(args...)
	time.Sleep(time.Duration(k.random.Float64() * float64(k.took)))
	_ = run.Process.Kill()
	_ = run.Wait()
}

// killInsideCommit lets a run go on in small steps, and looks at the destination while it stands still.
func (k *killer) killInsideCommit(args ...string) {
	run, ended := k.start(args...), make(chan bool, 1)
	go func() { ended <- run.Wait() == nil }()
	wanted, seen := 1+k.random.IntN(k.glimpses), 0
	for len(ended) == 0 {
		_ = run.Process.Signal(syscall.SIGSTOP)
		if k.isCommitting() {
			seen++
		}
		if seen == wanted {
			_ = run.Process.Kill()
			<-ended
			k.inside, k.glimpses = k.inside+1, 2*k.glimpses
			return
		}
		_ = run.Process.Signal(syscall.SIGCONT)
		time.Sleep(300 * time.Microsecond)
	}
	k.glimpses = max(seen/2, 1)
}

// survive kills a command twice, the second time while it recovers, and then lets it finish.
func (k *killer) survive(batch int, args ...string) {
	kills := []func(...string){k.killInsideCommit, k.killAtAnyTime}
	if batch%3 == 1 {
		kills[0], kills[1] = kills[1], kills[0]
	}
	for _, kill := range kills {
		kill(args...)
		if batch%3 != 2 {
			k.forget()
		}
	}
	started := time.Now()
	k.run(args...)
	k.took = max(k.took*3/4, time.Since(started))
}

func TestKillAtAnyTime(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		random := rand.New(rand.NewPCG(1, 2))
		loads := &killer{random: random, glimpses: 1, took: 200 * time.Millisecond}
		flushes := &killer{random: random, glimpses: 1, took: 200 * time.Millisecond}
		rounds, batches := testenv.Size(1, 3), testenv.Size(3, 6)
		for range rounds { // so that first runs are killed too
			p := shop(b, t)
			loads.project, flushes.project = p, p
			loads.isCommitting = p.committing()
			flushes.isCommitting = loads.isCommitting
			for batch := range batches {
				p.deliver(batch)
				loads.survive(batch, "pipeline", "p", "run")
				flushes.survive(batch, "transformation", "t", "run")
				p.expectShop(batch + 1)
				tables, _ := p.read()
				if tables.text("copied", "seq") != tables.text("by_cursor", "seq") || tables.text("totals", "n") != fmt.Sprint((batch+1)*batchRows) {
					t.Fatalf("after %d files, the outputs have %s and %s", batch+1, tables.text("copied", "seq"), tables.text("totals", "n"))
				}
			}
		}
		t.Logf("kills inside a commit: %d of loads, %d of transformations", loads.inside, flushes.inside)
		if min(loads.inside, flushes.inside) < max(1, rounds*batches/4) {
			t.Error("too few kills fell inside a commit")
		}
	})
}
