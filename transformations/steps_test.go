package transformations_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/internal/testenv"
	"silt/transformations"
)

func TestMistakesAreShownWhereTheyAre(t *testing.T) {
	testenv.Slow(t)
	long := "SELECT " + strings.Repeat("id + 1, ", 40) + "'é', "
	for _, c := range []struct{ file, text, want string }{
		{"o.sql", "SELECT id\nFROM FROM", "t/o.sql:2:6: syntax error"},
		{"o.sql", "SELECT id,\n\t  nope\nFROM new.orders", `t/o.sql:2:4: Binder Error: Referenced column "nope"`},
		{"o.sql", long + "nope, " + strings.Repeat("id, ", 40) + "FROM new.orders", "t/o.sql:1:333: Binder Error"},
		{"o.sql", "FROM new.order_s", "t/o.sql:1:6: there is no step or table new.order_s"},
		{"o.sql", "\nFROM orders", "Read new.orders"},
		{"o.sql", "FROM o", "step o reads itself"},
		{"o.sql", "FROM bad", "t/bad.sql:2:3: Conversion Error"},
		{"o.sql", "CREATE TABLE o AS SELECT 1", "t/o.sql: this is not one SELECT"},
		{"o.sql", `SELECT 1 AS "aB", 2 AS a_b`, `"aB" and "a_b" would both be named a_b`},
		{"other.sql", "SELECT 1", "no step makes output o of cache c"},
		{"o.yml", "from: new.orders\ncolums: {}", `t/o.yml:2:1: unknown key "colums" (did you mean "columns"?)`},
		{"o.yml", "from: new.orders\ncolumns:\n  x: amont + 1", `t/o.yml:3:6: new.orders has no column amont (did you mean "amount"?)`},
		{"o.yml", "from: new.orders\nfilter: amount >", "t/o.yml:2:9: expression"},
		{"o.yml", "from: new.orders\ncolumns: {x: customer + 1}", "t/o.yml:2:14: row 1 of new.orders"},
		{"o.yml", "from: new.orders\ncolumns: {x: 'id == 1 ? customer : 1'}", "column x is text in one row and bigint in another"},
		{"o.yml", "from: bad\nfilter: n > 0", "t/bad.sql:2:3: Conversion Error"},
	} {
		t.Run(c.want, func(t *testing.T) {
			p := newProject(t, "{o: o}", c.file, c.text, "bad.sql", "SELECT\n  CAST(customer AS INT) AS n FROM new.orders")
			p.load("orders", orders("(1, 'a', 5), (2, 'b', 1)"))
			p.fails(c.want)
			p.want("SELECT count(*) FROM out._dlt_loads", "0")
		})
	}
	p := newProject(t, "{a: a}", "a.sql", "FROM b", "b.yml", "from: c", "c.sql", "FROM a")
	p.fails("a reads b reads c reads a")

	p = newProject(t, "{o: o}", "o.sql", copyOrders)
	p.tables = "{ordrs: orders}"
	p.load("orders", orders("(1, 'a', 5)"))
	p.fails(`input raw has no table ordrs (did you mean "orders"?)`)
}

func TestAStepThatOthersShareIsComputedOnce(t *testing.T) {
	p := newProject(t, "{a: a, b: b}", "r.sql", "SELECT uuid() AS u FROM new.orders", "a.sql", "FROM r", "b.yml", "from: r")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.want("SELECT count(*) FROM out.a JOIN out.b USING (u)", "1")
}

func TestTypesAndNamesOfOutputs(t *testing.T) {
	p := newProject(t, "{o: {table_name: Odd Name, columns: {day: date}}}", "o.sql", `SELECT [1, 2] AS "a List", {'x': 1} AS obj, 1.50 AS "it's", TIMESTAMP '2020-01-02 03:04:05' AS naive,
		'x'::BLOB AS bytes, INTERVAL 1 DAY AS span, '2020-01-02' AS day, 1::UTINYINT AS small FROM new.orders`)
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.want("SELECT a_list, obj, it_s, naive, bytes, span, typeof(day), small FROM out.odd_name", `[1,2],{"x":1},1.50,2020-01-02 03:04:05,x,1 day,DATE,1`)
	p.verified()
}

func TestArrowStep(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{o: o, later: later}", "later.sql", "SELECT id, year(next_day) AS y FROM o", "o.yml", `
from: new.things
filter: id % 2 == 1
columns:
  id:
  exact: price
  loud: upper(type ?? "none")
  half: id / 2
  twice: price * 2
  big: id > 1
  next_day: seen + duration("24h")
  color: doc?.color
  tags: "[id, type]"
  rare: 'id == 20001 ? "here" : nil'
`)
	things := func(from, to string) string {
		return `SELECT i AS id, if(i = 1, NULL, 'x') AS type, 1.25 AS price, TIMESTAMPTZ '2020-12-31 00:00:00Z' AS seen, '{"color": "red"}'::JSON AS doc
			FROM range(` + from + "," + to + ") AS t(i)"
	}
	p.load("things", things("0", "1")) // no row passes
	p.run()
	p.load("things", things("1", "4"))
	p.run()
	p.want("SELECT id, exact, typeof(exact), loud, half, twice, big, next_day::DATE, color, tags FROM out.o",
		`1,1.25,DECIMAL(3,2),NONE,0.5,2.5,false,2021-01-01,red,[1,null] 3,1.25,DECIMAL(3,2),X,1.5,2.5,true,2021-01-01,red,[3,"x"]`)
	p.load("other", "SELECT 1 AS x") // none for the step
	p.run()
	p.load("things", things("4", "30000"))
	p.run()
	p.want("SELECT count(*), count(DISTINCT id), max(id) FILTER (rare = 'here'), min(y) FROM out.o JOIN out.later USING (id)", "15000,15000,20001,2021")
	p.verified()
}

func TestGoStepsRunAtOnce(t *testing.T) {
	p := newProject(t, "{a: a, b: b}")
	var both sync.WaitGroup
	both.Add(2)
	step := transformations.GoStep{Reads: []string{"new.orders"}, Run: func(_ context.Context, tables map[string]array.RecordReader, emit func(arrow.RecordBatch) error) error {
		both.Done()
		both.Wait()
		for rows := tables["new.orders"]; rows.Next(); {
			if err := emit(rows.RecordBatch()); err != nil {
				return err
			}
		}
		return nil
	}}
	p.goSteps = map[string]transformations.GoStep{"a": step, "b": step}
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	both.Add(2)
	p.load("other", "SELECT 1 AS x")
	p.run()
	p.want("SELECT a.id, b.amount FROM out.a, out.b", "1,5")

	broken := transformations.GoStep{Version: "2", Run: func(context.Context, map[string]array.RecordReader, func(arrow.RecordBatch) error) error {
		panic(errors.New("oops"))
	}}
	p.goSteps = map[string]transformations.GoStep{"a": broken, "b": broken}
	p.fails("Go step ", "panic: oops")
}

func TestPythonSteps(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{framed: framed, streamed: streamed, whole: whole}", "stg.sql", copyOrders, "_helper.py", "FACTOR = 2",
		"framed.py", `
from _helper import FACTOR
import polars as pl

def transform(ctx):
    frame = ctx.table("stg", columns=["id", "amount"]).to_pandas()
    frame["amount"] *= FACTOR
    print(frame["amount"].sum(), frame.sum(axis=1))
    yield frame
    yield pl.from_pandas(frame).with_columns(pl.col("id") * -1, note=pl.lit("copy"))
`, "streamed.py", `
def transform(ctx):
    for batch in ctx.batches("new.orders"):
        assert ctx.sql("SELECT 1 AS one").num_rows == 1
        yield batch.select(["id"])
`, "whole.py", `
def transform(ctx):
    return ctx.sql("SELECT count(*) AS n FROM input.orders")
`)
	p.settings = "python: " + testenv.Python(t, "pyarrow", "pandas", "polars")
	p.load("orders", orders("(1, 'a', 5)"))
	p.run()
	p.load("orders", "SELECT i AS id, 'b' AS customer, 1::BIGINT AS amount FROM range(2, 300001) AS t(i)")
	p.run()
	p.want("SELECT id, amount, note FROM out.framed WHERE abs(id) = 1", "-1,10,copy 1,10,-")
	p.want("SELECT count(*), count(DISTINCT id), min(n) FROM out.streamed, out.whole", "300000,300000,300000")
	p.step("_helper.py", "FACTOR = 3")
	p.run()
	p.want("SELECT amount FROM out.framed WHERE id = 1", "15")
}

func TestPythonMistakes(t *testing.T) {
	testenv.Slow(t)
	python := testenv.Python(t, "pyarrow")
	for body, want := range map[string]string{
		"yield 1 / 0":                 `File "transformations/t/o.py", line 2, in transform`,
		"yield ctx.table('new.nope')": "there is no step or table new.nope",
		"yield ctx.table('back')":     "cycle",
		"yield ctx.table('new.orders').group_by('customer').aggregate([])": "o.py combines rows with aggregate() on line 2",
		"yield {'a': 1}":                     "transform gave a dict",
		"import os; os._exit(0)":             "exited before it had finished",
		"yield ctx.sql('" + sumOrders + "')": "o.py has a GROUP BY over new.orders",
	} {
		p := newProject(t, "{o: o}", "o.py", "def transform(ctx):\n    "+body, "back.sql", "FROM o")
		p.settings = "python: " + python
		p.load("orders", orders("(1, 'a', 5)"))
		p.fails(want)
	}
}

func TestWideRowsAreStoredWithinTheMemoryLimit(t *testing.T) {
	testenv.Slow(t)
	p := newProject(t, "{a: a, b: b, stg: {write_disposition: merge, primary_key: k}}", "stg.sql", "SELECT *, 1 AS k, 1::HUGEINT << 100 AS big, uuid() AS u FROM new.wide", "a.sql", "SELECT c299, big + 1 AS big, u FROM stg", "b.sql", "SELECT u FROM stg")
	columns := make([]string, 300)
	for i := range columns {
		columns[i] = fmt.Sprintf("'v' || (i + %d) AS c%[1]d", i)
	}
	p.input = onDelta
	p.load("wide", "SELECT "+strings.Join(columns, ", ")+" FROM range(3000) AS t(i)")
	limited := p.open(0)
	limited.Cache.Env.Runtime.MemoryLimit, limited.Cache.Env.Runtime.Workers = 400<<20, 2
	_, err := limited.Populate(t.Context(), transformations.Options{}, true)
	p.must(err)
	_, err = limited.Run(t.Context(), transformations.Options{})
	p.must(err)
	p.want("SELECT count(DISTINCT c299), min(big) FROM out.a JOIN out.b USING (u)", "3000,1267650600228229401496703205377")
	p.want("SELECT c0 FROM out.stg", "v2999") // the last row of its key
}
