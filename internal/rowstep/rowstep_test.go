package rowstep_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"silt/internal/record"
	"silt/internal/rowstep"
	"silt/internal/schema"
	"silt/manifest"
)

func compile(t testing.TB, steps string) (*rowstep.Program, error) {
	t.Helper()
	hints, err := manifest.ParseHints([]byte("processing_steps: " + steps))
	if err != nil {
		t.Fatal(err)
	}
	return rowstep.Compile(hints.ProcessingSteps)
}

type collector struct{ lines []string }

func (c *collector) Row(row *record.Row) error {
	c.lines = append(c.lines, string(row.AppendJSON(nil, 0)))
	return nil
}

func (c *collector) Bad(bad *record.BadRow) error {
	c.lines = append(c.lines, "bad "+bad.Raw+" "+bad.Err.Error())
	return nil
}

func TestSteps(t *testing.T) {
	const hashOfA = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
	for _, c := range []struct{ name, steps, rows, want string }{
		{"filter", `[filter: 'n > 1 and tags[0] == "x"']`, `{"n":1,"tags":["x"]} {"n":2,"tags":["x"]}`, `{"n":2,"tags":["x"]}`},
		{"columns named like functions", `[filter: 'count > 1 and type == "a" and len(date) == 1']`, `{"count":2,"type":"a","date":"d"}`, `{"count":2,"type":"a","date":"d"}`},
		{"odd keys", `[filter: '$env["a b"] == 1']`, `{"a b":1} {"a b":2}`, `{"a b":1}`},
		{"let", `[map: {set: {y: 'let d = x * 2; d + 1'}}]`, `{"x":2}`, `{"x":2,"y":5}`},
		{"integers stay exact", `[map: {set: {n: n + 2}}]`, `{"n":9007199254740993}`, `{"n":9007199254740995}`},
		{"overflow", `[map: {set: {n: n * 2}}]`, `{"n":9000000000000000000}`, `bad {"n":9000000000000000000}`},
		{"wide integers do not round", `[map: {set: {n: n + 1}}]`, `{"n":99999999999999999999}`, `bad `},
		{"a copy keeps its digits", `[map: {set: {b: a.x, c: a}}]`, `{"a":{"x":0.1234567890123456789012}}`,
			`{"a":{"x":0.1234567890123456789012},"b":0.1234567890123456789012,"c":{"x":0.1234567890123456789012}}`},
		{"set sees earlier sets", `[map: {set: {a: a + 1, b: a * 10}}]`, `{"a":1,"z":[1,{"q":2}]}`, `{"z":[1,{"q":2}],"a":2,"b":20}`},
		{"swap", `[map: {rename: {a: b, b: a}}]`, `{"a":1,"b":2}`, `{"b":1,"a":2}`},
		{"rename overwrites nothing", `[map: {rename: {a: b}}]`, `{"a":1,"b":2}`, `bad `},
		{"drop through lists", `[map: {drop: [u.pw, x]}]`, `{"x":[1],"u":[{"pw":{"a":1},"n":1},{"pw":2}],"k":[3],"x":2}`, `{"u":[{"n":1},{}],"k":[3]}`},
		{"hash", `[map: {hash: [e, u.e, none]}]`, `{"e":"a","u":{"e":"a"},"none":null}`, `{"e":"` + hashOfA + `","u":{"e":"` + hashOfA + `"},"none":null}`},
		{"a bad row hides what would be hidden", `[filter: n > 1, map: {rename: {mail: e}}, map: {hash: e}]`, `{"mail":"a@b","k":1}`, `bad {"k":1} processing_steps[0]`},
		{"null needs a default", `[filter: n > 1]`, `{}`, `bad {} processing_steps[0]: expression "n > 1": invalid operation: <nil> > int (a missing`},
		{"yield_map", `[yield_map: l, filter: n > 1]`, `{"l":[{"n":1},{"n":2.50}]} {"l":[]} {}`, `{"n":2.50}`},
		{"yield_map with the row's values", `[yield_map: 'map(l, {{order: id, item: #}})']`, `{"id":7,"l":["a"]}`, `{"item":"a","order":7}`},
		{"yield_map hides what would be hidden", `[yield_map: l, map: {hash: e}]`, `{"l":{"e":"a"}}`, `bad {} processing_steps[0]: yield_map must give a list`},
		{"epochs", `[map: {set: {t: from_epoch(t), u: to_epoch(u)}}]`, `{"t":86400,"u":"1970-01-01T02:00:00+01:00"}`, `{"t":"1970-01-02T00:00:00+00:00","u":3600}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			program, err := compile(t, c.steps)
			if err != nil {
				t.Fatal(err)
			}
			var seen collector
			if err := program.Wrap(record.JSONValues([]byte(c.rows), "rows", 1)).Decode(new(record.Row), &seen); err != nil {
				t.Fatal(err)
			}
			got := strings.Join(seen.lines, " ")
			if got != c.want && (!strings.HasPrefix(c.want, "bad ") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestMistakesAreFoundBeforeARun(t *testing.T) {
	for steps, want := range map[string]string{
		`[filter: 'a >']`:               "unexpected token",
		`[filter: 'nosuch(a)']`:         "unknown function nosuch",
		`[map: {set: {a: 'upper(1)'}}]`: "set a",
		`[{}]`:                          "needs filter, map or yield_map",
	} {
		if _, err := compile(t, steps); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
	if _, err := rowstep.CompileConverter("valeu + 1"); err == nil {
		t.Error("convert accepts an unknown name")
	}
}

type typedBatch struct {
	record.Batch
	fields []schema.Column
}

func (b typedBatch) Fields() []schema.Column { return b.fields }

func TestFieldsFollowTheSteps(t *testing.T) {
	program, err := compile(t, `[map: {set: {a: a + 0.5, copy: d}, rename: {b: bb}, hash: [c], drop: [d]}]`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range program.Wrap(typedBatch{fields: []schema.Column{
		{Name: "a", Type: schema.Bigint}, {Name: "b", Type: schema.Date}, {Name: "c", Type: schema.Bigint}, {Name: "d", Type: schema.Decimal, Precision: 9, Scale: 2},
	}}).Fields() {
		got = append(got, f.Name+":"+f.TypeName())
	}
	if want := "[a: bb:date c:text copy:decimal(9,2)]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		source      string
		value, want any
	}{{"value[:10]", "2031-03-05T10:00:00Z", "2031-03-05"}, {"value * 1000", json.Number("1700000000"), 1700000000000}, {"value + 1", nil, nil}} {
		converter, err := rowstep.CompileConverter(c.source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := converter.Convert(c.value); got != c.want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", c.source, got, err, c.want)
		}
	}
}

// FuzzEdits checks that editing tokens in place leaves a well-formed row without the dropped key.
func FuzzEdits(f *testing.F) {
	f.Add(`{"a":{"b":[1,{"c":2}]},"b":[{"a":1}],"c":3,"a":[]}`)
	program, err := compile(f, `[map: {set: {z: b}, hash: [b.a, a.b], drop: [c, a.b.c]}]`)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = program.Wrap(record.JSONValues([]byte(text), "rows", 1)).Decode(new(record.Row), record.VisitFunc(func(row *record.Row) error {
			if !json.Valid(row.AppendJSON(nil, 0)) || row.Next(0) != len(row.Tokens) || row.Member(0, "c") >= 0 {
				t.Errorf("%s became %s", text, row.AppendJSON(nil, 0))
			}
			return nil
		}))
	})
}

func BenchmarkSteps(b *testing.B) {
	const rows = 10_000
	data := []byte(strings.Repeat(`{"id":12345,"status":"paid","amount":19.9,"email":"a@example.com","note":"none","address":{"city":"Ely","zip":"00742"}}`+"\n", rows))
	for _, c := range [][2]string{
		{"none", "[]"}, {"filter", `[filter: 'status == "paid" and amount > 5']`},
		{"map", `[map: {set: {cents: amount * 100}, rename: {id: key}, hash: email, drop: note}]`},
	} {
		b.Run(c[0], func(b *testing.B) {
			program, err := compile(b, c[1])
			for err == nil && b.Loop() {
				err = program.Wrap(record.JSONValues(data, "rows", 1)).Decode(new(record.Row), record.VisitFunc(func(*record.Row) error { return nil }))
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
