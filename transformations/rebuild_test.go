package transformations_test

import (
	"strings"
	"testing"

	"silt/internal/load"
	"silt/internal/testenv"
	"silt/transformations"
)

// rebuilds wants a run to make just these tables again.
func (p *project) rebuilds(want string) {
	p.tb.Helper()
	var got []string
	for _, flush := range p.run().Flushes {
		for _, table := range flush.Tables {
			if table.Rebuild != "" {
				got = append(got, table.Name)
			}
		}
	}
	if strings.Join(got, " ") != want {
		p.tb.Fatalf("rebuilt %q, want %q", got, want)
	}
}

func TestAChangeRebuildsOnlyTheTablesThatDependOnIt(t *testing.T) {
	testenv.Slow(t)
	const history = "history: {write_disposition: {disposition: merge, strategy: scd2}}"
	p := newProject(t, "{copy: copy, totals: totals, sums: "+folded+", "+history+"}",
		"stg.sql", copyOrders, "copy.sql", "SELECT id, amount FROM stg", "totals.sql", totalsOfInput,
		"sums.sql", sumOrders, "history.sql", "SELECT id FROM stg")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.load("orders", orders("(2, 'a', 7)"))
	p.run()
	const firstRows = "SELECT _dlt_load_id FROM out.copy WHERE id = 1"
	before := p.query(firstRows)

	p.step("totals.sql", strings.Replace(totalsOfInput, "sum(", "max(", 1))
	p.rebuilds("totals")
	p.want("SELECT total FROM out.totals", "7")
	p.want(firstRows, before)

	// Of three tables that read new.*, one starts over while the others take only the new load.
	p.step("copy.sql", "SELECT id, -amount AS amount FROM stg")
	p.load("orders", orders("(3, 'a', 9)"))
	p.rebuilds("copy")
	p.load("orders", orders("(4, 'a', 1)"))
	p.rebuilds("")
	p.want("SELECT id, amount FROM out.copy", "1,-5 2,-7 3,-9 4,-1")
	p.want("SELECT total FROM out.sums", "22")
	p.want("SELECT id FROM out.history", "1 2 3 4")
	p.want("SELECT count(*), count(DISTINCT load_id) FROM out.processed_load_ids", "4,4")

	p.step("sums.sql", strings.Replace(sumOrders, "sum(amount)", "sum(2 * amount)", 1))
	p.rebuilds("sums")
	p.want("SELECT total FROM out.sums", "44")
	p.want("SELECT count(*) FROM out.copy", "4")
	p.verified()
	p.step("stg.sql", copyOrders+" WHERE id > 1")
	p.fails("history holds scd2 history")
}

func TestATableThatIsRebuiltAloneKnowsWhatItHasRead(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders, "more.sql", "FROM new.people")
	p.load("orders", orders("(1, 'a', 5)"), "people", "SELECT 'a' AS customer")
	p.run()
	p.outputs = "[{dataset: out, tables: {o: o, more: more}}]"
	p.rebuilds("more")
	p.want("SELECT customer FROM out.more", "a")
	p.tamper("a", "DELETE FROM raw.people")
	p.step("more.sql", "SELECT customer FROM new.people")
	p.fails("1 of the 1 processed rows have left input raw.people")
}

func TestAFoldIsRefusedOnceItsRowsHaveChanged(t *testing.T) {
	p := newProject(t, "{o: "+folded+"}", "o.sql", sumOrders)
	p.merge("(1, 'a', 100)")
	p.run()
	p.merge("(2, 'a', 1)")
	p.run()
	p.merge("(1, 'a', 120)")
	p.fails("1 of the rows that it has counted were updated or deleted", "Read input.orders in place of new.orders")
	p.want("SELECT total FROM out.o", "101")
	p.outputs = "[{dataset: out, tables: {o: o}}]"
	p.step("o.sql", strings.Replace(sumOrders, "new.", "input.", 1))
	p.run()
	p.want("SELECT total FROM out.o", "121")
}

func TestAFoldFollowsItsLookups(t *testing.T) {
	p := newProject(t, "{o: {write_disposition: merge, primary_key: city, fold: {total: sum}}}",
		"o.sql", "SELECT city, sum(amount) AS total FROM new.orders JOIN input.people USING (customer) GROUP BY ALL")
	p.load("orders", orders("(1, 'a', 5), (2, 'b', 1)"), "people", "SELECT 'a' AS customer, 'Oslo' AS city")
	p.run()
	p.load("people", "SELECT 'b' AS customer, 'Rome' AS city")
	p.rebuilds("o")
	p.want("SELECT city, total FROM out.o", "Oslo,5 Rome,1")
}

func TestATableThatIsAddedLaterDoesNotMissRowsThatItNeverHad(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders, "later.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5), (2, 'a', 1)"))
	p.run()
	p.tamper("a", "DELETE FROM raw.orders WHERE id = 1")
	p.outputs = "[{dataset: out, tables: {o: o, later: later}}]"
	p.rebuilds("later")
	p.load("orders", orders("(3, 'a', 1)"))
	p.run()
	p.step("later.sql", "SELECT -id AS id FROM new.orders")
	p.rebuilds("later")
	p.want("SELECT id FROM out.later", "-2 -3")
	p.step("o.sql", "SELECT -id AS id FROM new.orders")
	p.fails("1 of the 3 processed rows have left")
}

func TestACheckSeesAllRowsOfARebuild(t *testing.T) {
	p := newProject(t, "{o: {checks: [{sql: 'FROM stg WHERE id < 0'}]}, other: other}",
		"stg.sql", copyOrders, "o.sql", "FROM stg", "other.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.step("stg.sql", "SELECT -id AS id FROM new.orders")
	p.fails("check")
	p.want("SELECT id FROM out.o", "1")
}

func TestOneReplaceBetweenRunsDoublesNothing(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.loadAs(load.NewID(p.last), load.Write{Disposition: load.Replace}, "orders", orders("(1, 'a', 5)"))
	p.load("orders", orders("(2, 'a', 7)"))
	p.fails("the rows of input orders were replaced", "--full-refresh")
	p.refresh()
	p.want("SELECT id FROM out.o", "1 2")
}

func TestAFoldThatCannotBeExactIsMadeFromAllLoads(t *testing.T) {
	testenv.Slow(t)
	for columns, want := range map[string]string{
		"count(DISTINCT amount) AS total FROM new.orders GROUP BY ALL":                  "2",
		"avg(amount)::INT AS total FROM new.orders GROUP BY ALL":                        "4",
		"sum(amount) AS total FROM new.orders GROUP BY ALL HAVING total > 9":            "12",
		"sum(amount) AS total, sum(amount) // count(*) AS n FROM new.orders GROUP BY 1": "12,4",
	} {
		p := newProject(t, "{o: {write_disposition: merge, primary_key: customer, fold: {total: sum}}}", "o.sql", "SELECT customer, "+columns)
		p.load("orders", orders("(1, 'a', 5)"))
		p.run()
		p.load("orders", orders("(2, 'a', 5), (3, 'a', 2)"))
		p.rebuilds("o")
		p.want("SELECT * EXCLUDE (customer, _dlt_id, _dlt_load_id) FROM out.o", want)
		p.rebuilds("")
	}
}

func TestACopyOfATransformationDoublesNothing(t *testing.T) {
	testenv.Slow(t)
	for query, output := range map[string]string{copyOrders: "o", "FROM new.orders": "o", sumOrders: folded} {
		p := newProject(t, "{o: "+output+"}", "o.sql", query)
		p.extras = "{inputs: [raw], outputs: [{dataset: out, tables: {o: " + output + "}}]}"
		p.write("transformations/u/o.sql", query)
		p.load("orders", orders("(1, 'a', 5)"))
		p.run()
		_, err := p.open(1).Run(t.Context(), transformations.Options{})
		if err == nil || !strings.Contains(err.Error(), "transformation_t has put the same rows") {
			t.Errorf("%s: got %v", query, err)
		}
		p.verified()
	}
}

func TestAFoldThatCanBeNeitherExactNorRebuiltIsRefused(t *testing.T) {
	p := newProject(t, "{o: {write_disposition: merge, primary_key: customer, fold: {n: sum}}}",
		"o.sql", "SELECT customer, count(DISTINCT amount) AS n FROM new.orders GROUP BY ALL")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.tamper("a", "DELETE FROM raw.orders")
	p.load("orders", orders("(2, 'b', 5)"))
	p.fails("count(DISTINCT)", "a rebuild would lose rows", "take only fold off")
	p.settings = "on_change: keep"
	p.fails("a fold would not be exact")
	p.outputs = "[{dataset: out, tables: {o: {write_disposition: merge, primary_key: customer}}}]"
	p.run()
	p.want("SELECT customer, n FROM out.o", "a,1 b,1")
}
