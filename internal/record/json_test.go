package record_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"silt/internal/record"
	"silt/internal/schema"
)

var surrogate = regexp.MustCompile(`(?i)\\ud[89a-f]`)

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0,2.50,1e400,{"b":null}],"é\n":"\u00e9\ud83d\ude95\"\\","":true}`, `123456789012345678901234567890`, ` [ ] `,
		`{"a":1,}`, `[1 2]`, `1.2.3`, `01`, `-`, `1.`, `"\ud800"`, "\"\x01\"", "\"\xff\"", `{"a"`, `tru`, `"abcdefgh\`, `{"longer than a word #!":"x"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var row record.Row
		err := record.Parse(&row, data)
		if valid := json.Valid(data) && utf8.Valid(data); err != nil {
			if valid && !surrogate.Match(data) && len(data) <= record.MaxDepth {
				t.Fatalf("refused %q: %v", data, err)
			}
			return
		} else if !valid {
			t.Fatalf("accepted %q", data)
		}
		var want, got any
		again := row.AppendJSON(nil, 0)
		if schema.Unmarshal(data, &want) != nil || schema.Unmarshal(again, &got) != nil || !reflect.DeepEqual(want, got) && !bytes.Contains(data, []byte("-0")) {
			t.Fatalf("%q came back as %q", data, again)
		}
	})
}

func FuzzNumbersAreExact(f *testing.F) {
	for _, seed := range []string{
		"0", "-0.0", "19.90", "1.5e2", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "9007199254740993",
		"0.000000001", "100000000000000000000.000", "12345678901234567890.123456789", "1e-400", "4.9e-324", "1e22", "0.1000000000000000055", "10.0e-1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := record.ParseNumber(text)
		if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); !ok || len(exponent) > 4 {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		if v, fits := n.Int64(); fits != (exact.IsInt() && exact.Num().IsInt64()) || fits && v != exact.Num().Int64() {
			t.Errorf("%s as an integer: %d, %v", text, v, fits)
		}
		if v, fits := n.Float64(); fits {
			if nearest, _ := strconv.ParseFloat(text, 64); v != nearest {
				t.Errorf("%s as a double: %v", text, v)
			}
		}
		scaled := new(big.Rat).Mul(exact, big.NewRat(1e9, 1))
		holds := scaled.IsInt() && len(new(big.Int).Abs(scaled.Num()).String()) <= 38
		if v, fits := n.Decimal(38, 9); fits != holds || fits && v.BigInt().Cmp(scaled.Num()) != 0 {
			t.Errorf("%s as a decimal: %v, %v", text, v.BigInt(), fits)
		}
		if other, _ := record.ParseNumber("19.9"); n.Compare(&other) != exact.Cmp(big.NewRat(199, 10)) {
			t.Errorf("%s is misplaced beside 19.9", text)
		}
	})
}

func FuzzInstantsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{"2024-02-29T23:59:59.123456789-05:30", "0001-01-01T00:00:00Z", "2023-02-29T00:00:00Z", "1969-12-31T23:59:59.5Z", "2021-06-01T10:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := record.ParseInstant(text)
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && ok && at.Micros != want.UnixMicro() {
			t.Errorf("%s: got %d, want %d", text, at.Micros, want.UnixMicro())
		} else if err == nil && !ok && want.Year() > 0 && want.Format(time.RFC3339Nano) == text && !strings.Contains(text[19:], "24:") {
			t.Errorf("refused %s", text)
		}
	})
}

func TestCanonicalFormIsDlts(t *testing.T) {
	var row record.Row
	if err := record.Parse(&row, []byte(`{"x":null,"Role":"cook","_dlt_id":1,"No":1,"f":[1.0,0.000010,1E-7,1e16,"</é"]}`)); err != nil {
		t.Fatal(err)
	}
	if got, want := string(row.AppendCanonical(nil, 0, "_dlt")), `{"No":1,"Role":"cook","f":[1.0,0.00001,1e-7,1e+16,"</é"],"x":null}`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

type collector struct{ rows, bad []string }

func (c *collector) Row(row *record.Row) error {
	c.rows = append(c.rows, string(row.AppendJSON(nil, 0)))
	return nil
}

func (c *collector) Bad(bad *record.BadRow) error {
	c.bad = append(c.bad, fmt.Sprint(bad.Line, ":", bad.Raw))
	return nil
}

func collect(read func(io.Reader, string, func(record.Batch) error) error, text string) (c collector, err error) {
	err = read(strings.NewReader(text), "f", func(b record.Batch) error {
		defer b.Release()
		return b.Decode(&record.Row{}, &c)
	})
	return c, err
}

func TestEveryArrangementGivesTheSameRows(t *testing.T) {
	var rows, pretty []string
	for i := range 30_000 { // several batches
		rows = append(rows, fmt.Sprintf(`{"id":%d,"s":"},{\"]\\%s","l":[{},{}]}`, i, strings.Repeat("x", i%300)))
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(rows[i]), "", "")
		pretty = append(pretty, indented.String())
	}
	for name, text := range map[string]string{
		"lines": strings.Join(rows, "\r\n\r\n"), "joined": strings.Join(rows, ""), "pretty": strings.Join(pretty, "\n"),
		"array": "[" + strings.Join(rows, ",") + "]", "pretty array": " [\n" + strings.Join(pretty, ",\n") + "\n]\n",
		"arrays": "[" + strings.Join(rows[:20_000], ",") + "][]\n[" + strings.Join(rows[20_000:], ",") + "]",
	} {
		for _, read := range []func(io.Reader, string, func(record.Batch) error) error{record.ReadJSON, record.ReadJSONLines} {
			if got, err := collect(read, text); err != nil || !reflect.DeepEqual(got.rows, rows) {
				t.Errorf("%s: %d rows, %d bad, error %v", name, len(got.rows), len(got.bad), err)
			}
		}
		if got, err := collect(record.ReadJSON, strings.TrimSpace(text)[:len(strings.TrimSpace(text))-1]); err == nil && len(got.bad) == 0 {
			t.Errorf("%s: a cut-off end went unnoticed", name)
		}
	}
}

func TestABrokenLineCostsOnlyItself(t *testing.T) {
	got, err := collect(record.ReadJSONLines, "{\"a\":1}\n{\"a\":\n{\"a\":3}\n12 oops\n{\"a\":\"\xff\"}\n"+strings.Repeat("[", 500)+"\n")
	if len(got.rows) != 2 || len(got.bad) != 4 || got.bad[0] != `2:{"a":` || got.bad[1] != "4:12 oops" || err != nil {
		t.Errorf("rows %q, bad %.40q, error %v", got.rows, got.bad, err)
	}
}

func FuzzStreamsEnd(f *testing.F) {
	f.Add("[1,{\"a\":[2]}]\n{}{} 3\n[")
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := collect(record.ReadJSONLines, text)
		for _, row := range got.rows {
			if !json.Valid([]byte(row)) {
				t.Errorf("%q gave %q", text, row)
			}
		}
	})
}
