package transformations_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/load"
	"silt/internal/testenv"
	"silt/transformations"
)

const totalsOfInput = "SELECT customer, sum(amount) AS total FROM input.orders GROUP BY ALL"

func (p *project) merge(values string) {
	p.tb.Helper()
	p.loadAs(load.NewID(p.last), load.Write{Disposition: load.DeleteInsert, PrimaryKey: []string{"id"}}, "orders", orders(values))
}

// runs wants the first table of a run to be written in a way, given as the start of "method: reason", or no flush for "".
func (p *project) runs(how string) {
	p.tb.Helper()
	var got string
	if flushes := p.run().Flushes; len(flushes) > 0 {
		got = flushes[0].Tables[0].Method + ": " + flushes[0].Tables[0].Reason
	}
	if !strings.HasPrefix(got, how) || how == "" && got != "" {
		p.tb.Fatalf("got %q, want %q", got, how)
	}
}

func TestRowsThatDoNotChangeKeepTheirIDs(t *testing.T) {
	testenv.Slow(t)
	for query, how := range map[string]string{
		totalsOfInput: "add and subtract",
		"SELECT customer, amount AS total FROM input.orders":                              "row by row",
		"SELECT customer, median(amount)::BIGINT AS total FROM input.orders GROUP BY ALL": "recompute the affected keys",
		"SELECT customer, amount AS total FROM input.orders UNION SELECT 'a', 5::BIGINT":  "recompute all: transformations/t/o.sql has a UNION",
	} {
		p := newProject(t, "{o: o}", "o.sql", query)
		p.merge("(1, 'a', 5), (2, 'b', 100)")
		p.run()
		const unchanged = "SELECT _dlt_id, _dlt_load_id FROM out.o WHERE customer = 'a'"
		before := p.query(unchanged)
		p.merge("(2, 'b', 120)")
		p.runs(how)
		p.want("SELECT customer, total FROM out.o", "a,5 b,120")
		p.want(unchanged, before)
		p.verified()
	}
}

func TestAChangeByHandIsFoundAtTheNextRun(t *testing.T) {
	testenv.Slow(t)
	for statement, want := range map[string]string{
		"UPDATE raw.orders SET amount = 6 WHERE id = 1": "a,6 b,2",
		"DELETE FROM raw.orders WHERE id = 1":           "b,2",
	} {
		p := newProject(t, "{o: o}", "o.sql", totalsOfInput)
		p.merge("(1, 'a', 5), (2, 'b', 1)")
		p.run()
		p.tamper("a", statement)
		p.merge("(3, 'b', 1)")
		p.runs("recompute all: the changes to input.orders are not known: it was changed without a load")
		p.want("SELECT customer, total FROM out.o", want)
	}
}

func TestAnOutputThatWasChangedByHandIsComputedAgain(t *testing.T) {
	testenv.Slow(t)
	for _, statement := range []string{
		"DELETE FROM out.o", "UPDATE out.o SET total = 99 WHERE customer = 'b'", "INSERT INTO out.o FROM out.o",
		"UPDATE out._dlt_partial_o_1 SET p2 = 0", "DROP TABLE out._dlt_partial_o_1",
	} {
		p := newProject(t, "{o: o}", "o.sql", totalsOfInput)
		p.merge("(1, 'a', 5), (2, 'b', 1)")
		p.run()
		p.tamper("b", statement)
		p.merge("(3, 'a', 1)")
		p.runs("recompute all: table ")
		p.merge("(4, 'a', 1)")
		p.runs("add and subtract")
		p.want("SELECT customer, total FROM out.o", "a,7 b,1")
	}
}

// Each of these is SQL that a careless rewrite would change the meaning of.
func TestUnusualSQLKeepsItsMeaning(t *testing.T) {
	testenv.Slow(t)
	for query, want := range map[string]string{
		"SELECT customer.upper() AS x, count(*) AS n FROM input.orders GROUP BY 1":                      "A,1 B,2",
		"SELECT o.customer.upper() AS x FROM input.orders o":                                            "A B B",
		"SELECT amount.sum() AS x FROM input.orders":                                                    "9",
		"SELECT amount.median()::INT AS x FROM input.orders":                                            "3",
		"SELECT 2 AS x, count(*) AS n FROM input.orders GROUP BY x":                                     "2,3",
		"SELECT avg(amount * 100::DECIMAL(38, 18)) AS x FROM input.orders":                              "300.0",
		"SELECT id % 2 AS id, id AS x FROM input.orders GROUP BY ALL HAVING id = 1 AND count(*) > 0":    "1,1 1,3",
		`WITH t("userId") AS (SELECT id FROM input.orders) SELECT json_keys(to_json(t))[1] AS x FROM t`: "userId userId userId",
		`SELECT id, coalesce(b.id, 0) AS x, count(*) AS n
			FROM input.orders LEFT JOIN (VALUES (1)) AS b(id) USING (id) GROUP BY id, b.id`: "1,1,1 2,0,1 3,0,1",
		"SELECT 'k' AS x FROM input.orders GROUP BY ALL":                                                                    "k k k",
		"SELECT (SELECT sum(amount)) AS x FROM input.orders":                                                                "9",
		"SELECT count(*) AS x FROM (SELECT DISTINCT (id::HUGEINT << 125) - 1 + (1::HUGEINT << 125) AS h FROM input.orders)": "3",
		"SELECT 'is_' || b AS x FROM (SELECT id > 0 AS b FROM input.orders UNION ALL SELECT NULL) WHERE b":                  "is_true is_true is_true",
		"SELECT atan2(zero, -1) > 0 AS x FROM (SELECT id, (amount - 4) * 0::DOUBLE AS zero FROM input.orders) WHERE id = 1": "false",
		`SELECT month(DATE '2026-01-01' + term) AS x
			FROM (SELECT id, if(amount = 5, INTERVAL 30 DAY, INTERVAL 1 MONTH) AS term FROM input.orders) WHERE id = 1`: "2",
	} {
		p := newProject(t, "{o: o}", "o.sql", query)
		p.merge("(1, 'a', 5), (2, 'b', 1)")
		p.run()
		p.merge("(1, 'a', 3), (3, 'b', 5)")
		p.run()
		p.want("SELECT * EXCLUDE (_dlt_id, _dlt_load_id) FROM out.o", want)
	}
}

func TestAChangedStepOrColumnStartsFromAllRows(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", totalsOfInput)
	p.settings = "on_change: keep"
	p.merge("(1, 'a', 5)")
	p.run()
	p.want("SELECT count(*) FROM out._dlt_partial_o_1", "1")
	p.step("o.sql", "SELECT * EXCLUDE (_dlt_id) FROM input.orders")
	p.merge("(2, 'b', 1)")
	p.runs("recompute all: its steps or their columns have changed")
	p.want("SELECT count(*) FROM information_schema.tables WHERE table_name LIKE '%partial%' AND EXISTS (FROM out.o)", "0")
	p.load("orders", "SELECT 3::BIGINT AS id, 'new' AS note")
	p.runs("recompute all")
	p.want("SELECT id, note FROM out.o", "1,- 2,- 3,new")
}

func TestChecksSeeTheWholeTableThatAnUpdateLeaves(t *testing.T) {
	p := newProject(t, "{o: {checks: [{unique: customer}, {condition: amount > 1, severity: warn}]}}", "o.sql", "SELECT customer, amount FROM input.orders")
	p.merge("(1, 'a', 1), (2, 'b', 5)")
	p.run()
	p.merge("(2, 'b', 6)")
	if warnings := p.run().Warnings; len(warnings) != 1 {
		t.Errorf("warnings: %v", warnings)
	}
	p.merge("(2, 'a', 6)")
	p.fails("unique customer")
	p.merge("(1, 'c', 2)")
	p.runs("row by row")
	p.want("SELECT customer, amount FROM out.o", "a,6 c,2")
}

func TestASubsetIsFollowed(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", totalsOfInput)
	p.tables = "{orders: {columns: [customer, amount], where: id < 3}}"
	p.merge("(1, 'a', 5), (3, 'a', 1)")
	p.run()
	p.merge("(1, 'a', 6), (2, 'a', 1), (4, 'a', 1)")
	p.runs("add and subtract")
	p.want("SELECT customer, total FROM out.o", "a,7")
}

// A snapshot of new.* must not take the rows that an update left in place for rows that are gone.
func TestNewGivesAllOfAMaintainedOutput(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", totalsOfInput)
	p.extras = "{inputs: [{dataset: out, tables: {o: o}}], outputs: [{dataset: out2, tables: {latest: {write_disposition: replace}}}]}"
	p.write("transformations/u/latest.sql", "SELECT customer, total FROM new.o")
	for _, values := range []string{"(1, 'a', 5), (2, 'b', 1)", "(2, 'b', 2)"} {
		p.merge(values)
		p.run()
		_, err := p.open(1).Run(t.Context(), transformations.Options{})
		p.must(err)
	}
	p.want("SELECT customer, total FROM out2.latest", "a,5 b,2")
}

func TestAChangedFileStartsARun(t *testing.T) {
	for _, step := range []string{"FROM input.orders, 'rates.csv'", "FROM new.orders, read_csv(['rates*.csv'])"} {
		p := newProject(t, "{o: o}", "o.sql", "SELECT id, amount * rate AS amount "+step)
		p.load("orders", orders("(1, 'a', 5)"))
		for _, rate := range []int{2, 3} {
			p.write("rates.csv", fmt.Sprint("rate\n", rate))
			p.run()
			p.want("SELECT id, amount FROM out.o", fmt.Sprint("1,", 5*rate))
			p.write("rates.csv", fmt.Sprint("rate\n", rate))
			p.runs("")
		}
	}
}

func TestAStepThatReadsTheClockRunsWithoutALoad(t *testing.T) {
	p := newProject(t, "{o: o, recent: recent, latest: {write_disposition: replace}}",
		"o.sql", "SELECT id, epoch_us(now()) AS moment FROM input.orders",
		"recent.sql", "SELECT id FROM input.orders WHERE current_date > DATE '2000-01-01'",
		"latest.sql", "SELECT id FROM new.orders")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	before := p.query("SELECT moment FROM out.o")
	p.runs("recompute all: it calls now()")
	p.want("SELECT moment > "+before+", recent.id, latest.id FROM out.o, out.recent, out.latest", "true,1,1")

	p.outputs = "[{dataset: out, tables: {recent: recent}}]"
	p.run()
	p.runs("") // its result is as before
}

func TestACheckOnFreshnessFiresWhenTheFeedStops(t *testing.T) {
	const check = `{o: {checks: [{name: fresh, sql: "SELECT 1 FROM o HAVING max(amount) < epoch(now()) - %d"}]}}`
	p := newProject(t, fmt.Sprintf(check, int64(1e12)), "o.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.runs("")
	p.outputs = "[{dataset: out, tables: " + fmt.Sprintf(check, 60) + "}]" // as if time had passed
	p.fails("fresh")
	p.want("SELECT id FROM out.o", "1")
}

func TestAnotherWritersDeltaTableStartsARun(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{o: o}", "o.sql", "SELECT sum(id) AS total FROM input.theirs")
	p.input = onDelta
	const write = "import os, sys, deltalake, pyarrow; deltalake.write_deltalake(sys.argv[1], pyarrow.table({'id': [2]}), mode='append'); os._exit(0)"
	for _, want := range []string{"2", "4"} {
		testenv.Output(t, testenv.Python(t, "deltalake", "pyarrow"), "-c", write, filepath.Join(p.root, "a", "raw", "theirs"))
		p.runs("recompute all")
		p.want("SELECT total FROM out.o", want)
		p.runs("")
	}
}
