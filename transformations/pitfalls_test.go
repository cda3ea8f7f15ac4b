package transformations_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/testenv"
	"silt/transformations"
)

var appending = load.Write{Disposition: load.Append}

func TestLoadsOfOneDayAreEachTransformedOnce(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.loadAs("1700006400.000000", appending, "orders", orders("(1, 'a', 5)"))
	p.run()
	p.loadAs("1700070300.000000", appending, "orders", orders("(2, 'a', 7)"))
	p.run()
	if report := p.run(); len(report.Flushes) != 0 {
		t.Errorf("a run with nothing new wrote %+v", report.Flushes)
	}
	p.want("SELECT id FROM out.o", "1 2")
	p.want("SELECT load_id, transformation, dataset FROM out.processed_load_ids", "1700006400.000000,t,raw 1700070300.000000,t,raw")
	p.want("SELECT count(*) FROM out._dlt_loads JOIN out.o ON load_id = _dlt_load_id", "2")
}

func TestALoadThatFinishesLateIsPickedUp(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.loadAs("1700000101.000000", appending, "orders", orders("(101, 'a', 5)"))
	p.run()
	p.loadAs("1700000100.000000", appending, "orders", orders("(100, 'a', 5)"))
	p.run()
	p.run()
	p.want("SELECT id FROM out.o", "100 101")
}

func TestAnUnfinishedLoadIsNotSeen(t *testing.T) {
	p := newProject(t, "{o: o, n: n}", "o.sql", copyOrders, "n.sql", "SELECT count(*) AS n FROM input.orders")
	p.load("orders", orders("(1, 'a', 5)"))
	id := p.load("orders", orders("(2, 'a', 5)"))
	p.tamper("a", "CREATE TABLE late AS FROM raw._dlt_loads WHERE load_id = '"+id+"'; DELETE FROM raw._dlt_loads WHERE load_id = '"+id+"'")
	p.run()
	p.want("SELECT id, n FROM out.o, out.n", "1,1")
	p.tamper("a", "INSERT INTO raw._dlt_loads FROM late")
	p.run()
	p.want("SELECT id, n FROM out.o, out.n", "1,2 2,2")
}

func TestChildRowsFollowTheirParentsLoad(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", "SELECT id, tag FROM new.sales s JOIN new.sales__tags t ON t._dlt_parent_id = s._dlt_id")
	p.tables = "{orders: {table_name: sales, where: id < 3}}"
	for _, id := range []string{"1", "2", "3"} {
		p.load("orders", "SELECT "+id+" AS id, 'r"+id+"' AS _dlt_id", "orders__tags", "SELECT 't"+id+"' AS tag, 'r"+id+"' AS _dlt_parent_id")
		p.run()
	}
	p.want("SELECT id, tag FROM out.o", "1,t1 2,t2")
	p.step("o.sql", "SELECT tag FROM new.sales__tags")
	p.run()
	p.want("SELECT * EXCLUDE (_dlt_id, _dlt_load_id) FROM out.o", "t1 t2")
}

func TestACrashAtPublishDoublesNothing(t *testing.T) {
	p := newProject(t, "", "o.sql", copyOrders, "s.sql", sumOrders)
	p.outputs = "[{dataset: out, tables: {o: o}}, {dataset: out2, tables: {s: " + folded + "}}]"
	p.load("orders", orders("(1, 'a', 5)"))
	p.commit = func(_ string, commit func() error) error { return errors.Join(commit(), errors.New("power cut")) }
	p.fails("power cut") // after the first dataset, before the second
	p.commit = nil
	p.must(os.RemoveAll(filepath.Join(p.root, ".silt")))
	p.load("orders", orders("(2, 'a', 7)"))
	if report := p.run(); len(report.Flushes) != 2 || report.Flushes[0].Loads != 1 || report.Flushes[1].Loads != 2 {
		t.Errorf("flushes: %+v", report.Flushes)
	}
	p.want("SELECT id, total FROM out.o, out2.s", "1,12 2,12")
}

func TestAnAggregateOverTwoLoadsIsFoldedOrRefused(t *testing.T) {
	p := newProject(t, "{s: s}", "stg.sql", copyOrders, "s.sql", "SELECT customer, sum(amount) AS total, min(id) AS first FROM stg GROUP BY ALL")
	p.load("orders", orders("(1, 'a', 5), (2, 'b', 1)"))
	p.fails("output out.s", "transformations/t/s.sql has a GROUP BY over new.orders", "fold", "input.*", "write_disposition: append")
	p.outputs = "[{dataset: out, tables: {s: " + folded + "}}]"
	p.run()
	p.load("orders", orders("(3, 'a', 7)"))
	p.run()
	p.want("SELECT customer, total, first FROM out.s", "a,12,1 b,1,2")
	p.verified()
}

func TestOverlappingRunsOnTwoMachinesWriteOneCopy(t *testing.T) {
	p := newProject(t, "{o: o, s: "+folded+"}", "o.sql", copyOrders, "s.sql", sumOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.load("orders", orders("(2, 'a', 7)"))
	var planned, finished sync.WaitGroup
	planned.Add(2)
	for _, refresh := range []bool{false, true} {
		arrive := sync.OnceFunc(planned.Done)
		p.commit = func(_ string, commit func() error) error {
			arrive()
			planned.Wait()
			return commit()
		}
		machine := p.open(0)
		machine.Cache.Env.Dir = t.TempDir()
		finished.Go(func() {
			defer arrive()
			if _, err := machine.Run(t.Context(), transformations.Options{FullRefresh: refresh}); err != nil {
				t.Error(err)
			}
		})
	}
	finished.Wait()
	p.want("SELECT id, total FROM out.o, out.s", "1,12 2,12")
	p.want("SELECT count(*) FROM out.processed_load_ids", "2")
}

func TestALockedCacheIsNamedAndNothingIsProcessed(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	c := p.open(0).Cache
	holder, err := duck.OpenFile(t.Context(), c.Env, c.Path(), duck.ReadWrite, 0)
	p.must(err)
	p.fails("cache c", "c.duckdb is in use")
	p.must(holder.Close())
	p.want("SELECT count(*) FROM out._dlt_loads", "0")
	p.run()
	p.want("SELECT id FROM out.o", "1")
}

func TestARenamedTransformationDoublesNothing(t *testing.T) {
	p := newProject(t, "{o: o}", "o.sql", copyOrders)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.write("transformations/renamed/o.sql", copyOrders)
	renamed := p.open(0)
	renamed.Config.Name, renamed.Cache.Declared = "renamed", []string{"renamed"}
	_, err := renamed.Run(t.Context(), transformations.Options{})
	p.wantError(err, "transformation_t", "no longer has")
	p.want("SELECT id FROM out.o", "1")
}
