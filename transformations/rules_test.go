package transformations_test

import (
	"strings"
	"testing"

	"silt/internal/load"
	"silt/internal/testenv"
	"silt/transformations"
)

func TestAChangeRebuildsAndACommentDoesNot(t *testing.T) {
	p := newProject(t, "{o: o}", "stg.sql", copyOrders, "o.sql", "SELECT id, amount FROM stg")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.step("stg.sql", "-- why\n"+copyOrders+";\n")
	if report := p.run(); len(report.Flushes) != 0 {
		t.Errorf("a comment caused %+v", report.Flushes)
	}
	p.step("stg.sql", "SELECT id, customer, amount || 'x' AS amount FROM new.orders")
	if report := p.run(); report.Flushes[0].Rebuild != "step stg has changed" {
		t.Errorf("got %+v", report.Flushes)
	}
	p.want("SELECT id, amount FROM out.o", "1,5x")
	p.outputs = "[{dataset: out, tables: {o: o, stg: staged}}]"
	p.run()
	p.want("SELECT o.id, customer FROM out.o, out.staged", "1,a")
	p.want("SELECT count(*) FROM out.processed_load_ids", "1")
}

func TestKeepAppliesAChangeToNewLoadsOnly(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.settings = "on_change: keep"
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.step("o.sql", "SELECT id, amount * 10 AS amount FROM new.orders")
	p.load("orders", orders("(2, 'a', 7)"))
	p.run()
	p.want("SELECT id, amount FROM out.o", "1,5 2,70")
	v, err := p.open(0).Verify(t.Context())
	if p.must(err); v.Equal || !strings.Contains(v.Tables[0].Differences[0].Sample[0], `"amount":50`) {
		t.Errorf("verify: %+v", v)
	}
	p.step("o.sql", "SELECT id, amount / 2 AS amount FROM new.orders")
	p.load("orders", orders("(3, 'a', 7)"))
	p.fails("column amount is stored as bigint", "3.5")
	p.refresh()
	p.want("SELECT amount FROM out.o", "2.5 3.5 3.5")
}

func TestARebuildThatWouldLoseRowsIsRefused(t *testing.T) {
	testenv.Slow(t)
	for name, retention := range map[string]string{
		"loads have left": "DELETE FROM raw._dlt_loads WHERE load_id IN (SELECT _dlt_load_id FROM raw.orders WHERE id = 1); DELETE FROM raw.orders WHERE id = 1",
		"rows have left":  "DELETE FROM raw.orders WHERE id = 1",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "{o: o}", "o.sql", copyOrders)
			p.load("orders", orders("(1, 'a', 5)"))
			p.run()
			p.tamper("a", retention)
			p.load("orders", orders("(2, 'a', 7)"))
			p.run()
			p.step("o.sql", "SELECT id FROM new.orders")
			p.fails("step o has changed", "would lose rows", "have left input raw", "--full-refresh", "on_change: keep")
			p.want("SELECT id FROM out.o", "1 2")
			p.refresh()
			p.step("o.sql", "SELECT id + 1 AS id FROM new.orders")
			p.run()
			p.want("SELECT id FROM out.o", "3")
		})
	}
}

func TestAnInputThatIsLoadedAgainIsNotDoubled(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.fresh = true
	p.load("orders", orders("(1, 'a', 5)"))
	p.fresh = false
	p.fails("input orders was made anew", "--full-refresh")
	p.refresh()
	p.want("SELECT id FROM out.o", "1")
}

func TestTwoTransformationsShareADataset(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.extras = "{inputs: [raw], outputs: [{dataset: out, tables: {o: o}}]}"
	p.write("transformations/u/o.sql", "SELECT -id AS id FROM new.orders")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	_, err := p.open(1).Run(t.Context(), transformations.Options{})
	p.must(err)
	p.want("SELECT id FROM out.o", "-1 1")
	p.verified()
	p.step("o.sql", "SELECT id FROM new.orders")
	p.fails("transformation_u also writes to table o")
	p.outputs = "[{dataset: out, tables: {o: mine}}]"
	p.run()
	p.want("SELECT transformation, count(*) FROM out.processed_load_ids GROUP BY 1", "t,1 u,1")
}

func TestAChainFollowsARebuildUpstream(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.extras = "{inputs: [out], outputs: [{dataset: out, tables: {s: " + folded + "}}]}"
	p.write("transformations/u/s.sql", strings.Replace(sumOrders, "new.orders", "new.o", 1))
	both := func() (flushes int) {
		flushes = len(p.run().Flushes)
		report, err := p.open(1).Run(t.Context(), transformations.Options{})
		p.must(err)
		return flushes + len(report.Flushes)
	}
	p.load("orders", orders("(1, 'a', 5)"))
	both()
	p.load("orders", orders("(2, 'a', 7)"))
	both()
	p.want("SELECT total FROM out.s", "12")
	p.step("o.sql", "SELECT id, customer, amount * 10 AS amount FROM new.orders")
	both()
	p.want("SELECT total FROM out.s", "120")
	if flushes := both(); flushes != 0 {
		t.Errorf("%d flushes with nothing new", flushes)
	}
}

func TestAnOutputMayNotFeedItself(t *testing.T) {
	p := newProject(t, "", "orders.sql", copyOrders)
	p.tables, p.outputs = "{orders: orders}", "[{dataset: raw, tables: {orders: orders}}]"
	p.load("orders", orders("(1, 'a', 5)"))
	p.fails("table orders is also an input")
	p.outputs = "[{dataset: raw, tables: {orders: clean}}]"
	p.run()
	if report := p.run(); len(report.Flushes) != 0 {
		t.Error("its own flush counts as new")
	}
	p.want("SELECT id FROM raw.clean", "1")
}

func TestAChangedLookupTableRebuildsWhatWasJoinedWithIt(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", "SELECT id, city FROM new.orders LEFT JOIN input.people USING (customer)")
	p.load("orders", orders("(1, 'a', 5), (2, 'b', 1)"), "people", "SELECT 'a' AS customer, 'Oslo' AS city")
	p.run()
	p.load("orders", orders("(3, 'a', 5)"))
	if report := p.run(); report.Flushes[0].Rebuild != "" {
		t.Errorf("rebuilt: %s", report.Flushes[0].Rebuild)
	}
	p.load("people", "SELECT 'b' AS customer, 'Rome' AS city")
	p.run()
	p.want("SELECT id, city FROM out.o", "1,Oslo 2,Rome 3,Oslo")
}

func TestNewOverAMergedInputNeedsADisposition(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", "FROM new.orders")
	merge := load.Write{Disposition: load.DeleteInsert, PrimaryKey: []string{"id"}}
	p.loadAs(load.NewID(p.last), merge, "orders", orders("(1, 'a', 5), (2, 'b', 1)"))
	p.fails("raw.orders is written with merge")
	p.outputs = "[{dataset: out, tables: {o: {write_disposition: merge, primary_key: id}}}]"
	p.run()
	p.loadAs(load.NewID(p.last), merge, "orders", orders("(1, 'a', 6)"))
	p.run()
	p.step("o.sql", "SELECT id, -amount AS amount FROM new.orders")
	p.run()
	p.want("SELECT id, amount FROM out.o", "1,-6 2,-1")
}

func TestEveryDisposition(t *testing.T) {
	testenv.Slow(t)
	const latest = "SELECT customer, arg_max(amount, id) AS amount FROM input.orders GROUP BY ALL"
	p := newProject(t, `{
      replaced: replaced, history: {write_disposition: {disposition: merge, strategy: scd2}},
      merged: {write_disposition: merge, primary_key: customer}, batches: {write_disposition: merge, merge_key: customer},
      upserted: {write_disposition: {disposition: merge, strategy: upsert}, primary_key: customer},
      snapshots: {write_disposition: append}, absent: {write_disposition: skip}}`,
		"replaced.sql", latest, "history.sql", latest, "snapshots.sql", latest,
		"merged.sql", "FROM new.orders", "upserted.sql", copyOrders, "batches.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5), (2, 'b', 1)"))
	p.run()
	p.load("orders", orders("(3, 'a', 6), (4, 'a', 7)"))
	p.run()
	for _, table := range []string{"replaced", "merged", "upserted", "history WHERE _dlt_valid_to IS NULL"} {
		p.want("SELECT customer, amount FROM out."+table, "a,7 b,1")
	}
	p.want("SELECT id FROM out.batches", "2 3 4")

	p.step("replaced.sql", latest+" HAVING customer = 'a'")
	p.step("history.sql", latest+" HAVING true")
	p.step("snapshots.sql", latest+" HAVING true")
	p.step("batches.sql", copyOrders+" WHERE true")
	p.run() // a rebuild, which keeps what cannot be computed again
	p.want("SELECT customer, amount FROM out.history", "a,5 a,7 b,1")
	p.want("SELECT customer, amount FROM out.snapshots", "a,5 a,7 b,1 b,1")
	p.want("SELECT customer, amount FROM out.merged", "a,7 b,1")
	p.verified()
	p.refresh()
	p.want("SELECT customer, amount FROM out.history WHERE _dlt_valid_from IS NOT NULL", "a,7 b,1")
	p.load("orders", orders("(5, 'c', 1)"))
	p.run()
	p.want("SELECT customer, amount FROM out.history", "a,7 b,1 c,1")
}

func TestChecks(t *testing.T) {
	p := newProject(t, "", "o.sql", copyOrders, "s.sql", sumOrders)
	with := func(onOrders, onSums string) {
		p.outputs = "[{dataset: out, tables: {o: {checks: [" + onOrders + "]}, s: {checks: [" + onSums + "], " + folded[1:] + "}}]"
	}
	with("{not_null: id, unique: id, accepted_values: {customer: [a, b], id: [1, 2, 3]}, condition: amount > 0}", "{sql: 'FROM s WHERE total > 9'}")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.load("orders", orders("(1, 'a', 7), (NULL, 'c', -1)"))
	p.fails("out.o: not_null id: 1 row", `{"id":null,"customer":"c","amount":-1}`, `unique id: 1 row`, `{"id":1,"_copies":2}`,
		"accepted_values customer", "condition amount > 0", "out.s: sql: 1 row", `"total":12`)
	p.want("SELECT count(*) FROM out.o, out.processed_load_ids", "1")
	with("{name: ids, unique: [id, customer], severity: warn}", "{condition: total < 10, severity: warn}, {sql: 'FROM o ANTI JOIN input.orders USING (amount);'}")
	if report := p.run(); len(report.Warnings) != 2 || report.Warnings[0].Rule != "ids (unique id, customer)" || report.Flushes[0].Rebuild != "" {
		t.Errorf("got %+v", report)
	}
	p.want("SELECT count(*) FROM out.o", "3")
}

func TestSeparateStages(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{o: o, s: "+folded+"}", "o.sql", copyOrders, "s.sql", sumOrders)
	ctx := t.Context()
	ok := func(_ *transformations.Report, err error) { t.Helper(); p.must(err) }
	p.load("orders", orders("(1, 'a', 5)"))
	_, err := p.open(0).Transform(ctx)
	p.wantError(err, "not populated")
	ok(p.open(0).Populate(ctx, transformations.Options{}, false))
	_, err = p.open(0).Flush(ctx)
	p.wantError(err, "transform` first")
	p.load("orders", orders("(2, 'a', 7)")) // after the populate, so not part of it
	ok(p.open(0).Transform(ctx))
	ok(p.open(0).Transform(ctx))
	ok(p.open(0).Flush(ctx))
	ok(p.open(0).Flush(ctx))
	p.want("SELECT id, total FROM out.o, out.s", "1,5")

	ok(p.open(0).Populate(ctx, transformations.Options{}, false))
	ok(p.open(0).Transform(ctx))
	elsewhere := p.open(0)
	elsewhere.Cache.Env.Dir = t.TempDir()
	ok(elsewhere.Run(ctx, transformations.Options{}))
	_, err = p.open(0).Flush(ctx)
	p.wantError(err, "The cache is out of date")
	p.want("SELECT id, total FROM out.o, out.s", "1,12 2,12")
}
