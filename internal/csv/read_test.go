package csv_test

import (
	stdcsv "encoding/csv"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"silt/internal/csv"
	"silt/internal/record"
)

func read(text string, o csv.Options) (rows []string, err error) {
	err = csv.Read(strings.NewReader(text), "f.csv", o, func(b record.Batch) error {
		defer b.Release()
		return b.Decode(&record.Row{}, record.VisitFunc(func(row *record.Row) error {
			rows = append(rows, string(row.AppendJSON(nil, 0)))
			return nil
		}))
	})
	return rows, err
}

func TestAsPeopleSaveIt(t *testing.T) {
	const want = `{"id":1,"name":"Pier, north","price":1234.5,"day":"2024-01-31"} {"id":2,"name":null,"price":0.25,"day":"2024-02-01"}`
	for name, text := range map[string]string{
		"clean":       "id,name,price,day\n1,\"Pier, north\",1234.5,2024-01-31\n2,,0.25,2024-02-01\n",
		"windows":     "id,name,price,day\r\n1,\"Pier, north\",1234.5,2024-01-31\r\n\r\n,,,\r\n2,,0.25,2024-02-01",
		"old mac":     "id|name|price|day\r1|Pier, north|1234.5|2024/01/31\r2||0.25|2024/02/01\r",
		"german":      "id;name;price;day\n1;Pier, north;1.234,5;31.01.2024\n2;;0,25;01.02.2024\n",
		"american":    "id\tname\tprice\tday\n1\tPier, north\t1,234.5\t1/31/2024\n2\t\t0.25\t2/1/2024\n",
		"all quoted":  "sep=;\n\"id\";\"name\";\"price\";\"day\"\n\"1\";\"Pier, north\";\"1234.5\";\"31-Jan-2024\"\n\"2\";\"\";\"0.25\";\"Feb 1, 2024\"\n",
		"title":       "Prices, north\n\n id , name ,price,day\n1,\"Pier, north\",1234.5,2024-01-31\n 2 ,,0.25,2024-02-01\n",
		"wide title":  "Prices;;;\nExported;2024-03-01;;\n;;;\nid;name;price;day\n1;Pier, north;1234.5;2024-01-31\n2;;0.25;2024-02-01;;\n",
		"spaced":      "id, name, \"price\", day\n1, \"Pier, north\", 1234.5, 2024-01-31\n2, , 0.25, 2024-02-01\n",
		"plain title": "Prices\nid,name,price,day\n1,\"Pier, north\",1234.5,2024-01-31\n2,,0.25,2024-02-01\n",
	} {
		if rows, err := read(text, csv.Options{}); err != nil || strings.Join(rows, " ") != want {
			t.Errorf("%s: %s, %v", name, rows, err)
		}
	}
}

func TestTextStaysAsWritten(t *testing.T) {
	rows, err := read("code,region,serial,size,ip,note\n00742,NA,9007199254740995,5\" disk,10.100.200.250, a \n1,EU,,\"\"\"x\"\"\n\",1.100.200.250,b\n", csv.Options{})
	want := `{"code":"00742","region":"NA","serial":9007199254740995,"size":"5\" disk","ip":"10.100.200.250","note":" a "} ` +
		`{"code":"1","region":"EU","serial":null,"size":"\"x\"\n","ip":"1.100.200.250","note":"b"}`
	if err != nil || strings.Join(rows, " ") != want {
		t.Errorf("%s, %v", rows, err)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a,b,c\n1,2,3\n\"x\ny\",2\n":            "f.csv:3: the row has 2 fields",
		"a,b\nx,y,z\nu,v,w\n":                   "f.csv:2: the row has 3 fields",
		"a,b\n1,\"x\n2,y\n":                     "f.csv:2: a quoted field is not closed",
		"a,b\n1,caf\xe9\n":                      "f.csv:2: the text is not valid UTF-8",
		"a,day\n1,01/02/2024\n":                 `"01/02/2024" is ambiguous`,
		"a,day\n1,13/02/2024\n2,02/13/2024\n":   "some of its dates are day-first",
		"Who,,What,\nid,name,n,m\n1,a,2,3\n":    "two rows",
		"a;n\nx;1,234\n":                        "decimals or thousands",
		"a,day\n" + many("1,\n") + "2,3/4/2024": "is ambiguous",
	} {
		if rows, err := read(text, csv.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.3q, %v; want %s", text, rows, err, want)
		}
	}
}

func many(line string) string { return strings.Repeat(line, 200_000) }

func TestOptionsSettleDoubt(t *testing.T) {
	rows, err := read("x;y\nn;day;more\n1,234;01/02/2024\n", csv.Options{HeaderRow: 2, Decimal: ',', DateOrder: csv.DayFirst, PadShortRows: true})
	if err != nil || rows[0] != `{"n":1.234,"day":"2024-02-01"}` {
		t.Errorf("%s, %v", rows, err)
	}
}

func TestBatchesNeverCutAQuotedField(t *testing.T) {
	rows, err := read("n,size,note\n"+many("1,5\" disk,\"a\n\"\"b\"\",\nc\"\n")+"12b,,\n", csv.Options{})
	if err != nil || len(rows) != 200_001 || rows[200_000] != `{"n":"12b","size":null,"note":null}` {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for _, row := range rows[:200_000] {
		if row != `{"n":1,"size":"5\" disk","note":"a\n\"b\",\nc"}` {
			t.Fatal(row)
		}
	}
}

func FuzzReadsWhatTheStandardLibraryWrites(f *testing.F) {
	f.Add("a,\"b\"\n", " ;")
	f.Add("\"", "x\r\ny")
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = read(a+"\n"+b, csv.Options{}) // whatever it is, it must end
		if a, b = "x"+a, "x"+b; !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		var text strings.Builder
		_ = stdcsv.NewWriter(&text).WriteAll([][]string{{"a", "b"}, {a, b}})
		rows, err := read(text.String(), csv.Options{Delimiter: ',', HeaderRow: 1})
		if want := fmt.Sprintf(`{"a":%s,"b":%s}`, record.AppendQuoted(nil, a), record.AppendQuoted(nil, b)); err != nil || len(rows) != 1 || rows[0] != want {
			t.Errorf("got %s, %v; want %s", rows, err, want)
		}
	})
}

func TestARowOfTooManyFieldsIsRefused(t *testing.T) {
	commas := strings.Repeat(",", 100_000)
	for text, place := range map[string]string{"a,b\n1,2\n" + commas: "f.csv:3", "a,b" + commas + "\n1,2\n": "f.csv:1"} {
		_, err := read(text, csv.Options{Delimiter: ','})
		if err == nil || !strings.Contains(err.Error(), place+": the row has more than 100000 fields") {
			t.Errorf("got %v, want the limit at %s", err, place)
		}
	}
	if rows, err := read("a,b\n1,2"+commas[2:], csv.Options{}); err != nil || len(rows) != 1 {
		t.Errorf("at the limit: %v, %v", rows, err)
	}
}
