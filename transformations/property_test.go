package transformations_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/testenv"
	"silt/transformations"
)

// TestOutputsEqualAFullRefresh plays random histories, and judges them by plain SQL over the input.
func TestOutputsEqualAFullRefresh(t *testing.T) {
	pairs := [][2]string{{onDelta, onCSV}, {onDuckDB, onDuckDB}, {onParquet, onDelta}, {onCSV, onParquet}}
	for seed, places := range pairs[:testenv.Size(1, len(pairs))] {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 5))
			p := newProject(t, "", "s.sql", "SELECT customer, sum(amount) AS total, min(id) AS first FROM o GROUP BY ALL", "n.sql", "SELECT count(*) AS n FROM input.orders")
			p.input, p.output = places[0], places[1]
			p.outputs = "[{dataset: out, tables: {o: o, n: n}}, {dataset: out2, tables: {s: " + folded + "}}]"
			factor, crash := 1, errors.New("crash")
			for round, place := range random.Perm(10) { // loads finish in any order
				p.step("o.sql", fmt.Sprintf("SELECT id, customer, amount * %d AS amount FROM new.orders", factor))
				p.loadAs(fmt.Sprintf("17000000%02d.5", place), appending, "orders",
					fmt.Sprintf("SELECT %d + i AS id, 'c' || (i + %d) %% 4 AS customer, i + %d AS amount FROM range(%d) AS t(i)", round*10, random.IntN(4), random.IntN(99), 1+random.IntN(4)))
				switch event := random.IntN(7); {
				case event == 0 && round < 9:
					continue
				case event == 1:
					p.must(os.RemoveAll(filepath.Join(p.root, ".silt")))
				case event == 2:
					factor++
					p.step("o.sql", fmt.Sprintf("SELECT id, customer, amount * %d AS amount FROM new.orders", factor))
				case event >= 4:
					victim, after := []string{"out", "out2"}[random.IntN(2)], random.IntN(2) == 0
					p.commit = func(dataset string, commit func() error) (err error) {
						if dataset != victim || after {
							err = commit()
						}
						if dataset == victim {
							return errors.Join(err, crash)
						}
						return err
					}
					if _, err := p.open(0).Run(t.Context(), transformations.Options{FullRefresh: event == 6}); !errors.Is(err, crash) {
						t.Fatalf("round %d: %v", round, err)
					}
					if p.commit = nil; round < 9 {
						continue
					}
				}
				p.run()
				p.want(`SELECT id, customer, amount FROM out.o UNION ALL SELECT first, customer, total FROM out2.s UNION ALL SELECT n, '', 0 FROM out.n`,
					p.query(fmt.Sprintf(`SELECT id, customer, amount * %[1]d FROM raw.orders UNION ALL SELECT min(id), customer, sum(amount) * %[1]d FROM raw.orders GROUP BY ALL
						UNION ALL SELECT count(*), '', 0 FROM raw.orders`, factor)))
			}
			p.want("SELECT count(*), count(DISTINCT load_id) FROM out2.processed_load_ids", "10,10")
			p.verified()
		})
	}
}

func TestPostgresAsInputAndOutput(t *testing.T) {
	p := newProject(t, "{o: {checks: [{unique: id}]}, s: "+folded+"}", "o.sql", "FROM new.orders", "s.sql", sumOrders)
	p.input = "{type: postgres, credentials: '" + testenv.Postgres(t) + "'}"
	p.output = p.input
	twoLoadsAndARebuild(p)
}

func twoLoadsAndARebuild(p *project) {
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.load("orders", orders("(2, 'a', 7)"))
	p.run()
	p.step("o.sql", "SELECT -id AS id FROM new.orders")
	p.run()
	p.want("SELECT id, total FROM out.o, out.s", "-1,12 -2,12")
	p.verified()
}

func TestOnlyTheFilesThatStepsReadAreFetched(t *testing.T) {
	s3 := testenv.MinIO(t)
	for _, entry := range s3.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	p := newProject(t, "{o: o, s: "+folded+"}", "o.sql", copyOrders, "s.sql", sumOrders)
	p.input = "{type: delta, bucket_url: '" + s3.URL + "/DIR'}"
	p.output = p.input
	twoLoadsAndARebuild(p)

	local := filepath.Join(p.root, ".silt")
	id := p.load("orders", orders("(3, 'a', 1)"), "unread", "SELECT 1 AS never_read")
	p.must(os.RemoveAll(local))
	p.run()
	var fetched []string
	p.must(filepath.WalkDir(local, func(path string, _ os.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("amount")) && !strings.Contains(path, "caches") || bytes.Contains(text, []byte("never_read")) {
			if bytes.HasPrefix(text, []byte("PAR1")) {
				fetched = append(fetched, string(text))
			}
		}
		return err
	}))
	if len(fetched) != 1 || !strings.Contains(fetched[0], id) {
		t.Errorf("fetched %d files; want one, of load %s", len(fetched), id)
	}
}
