package files_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/source/sourcetest"
	"silt/runner"
)

func project(t *testing.T, options string, files map[string][]byte) *sourcetest.Project {
	p := sourcetest.New(t, `{type: filesystem, bucket_url: in, resources: [{name: t, %s}]}`, options)
	for name, content := range files {
		p.Write("in/"+name, "")
		must(t, os.WriteFile(filepath.Join(p.Dir, "in", name), content, 0o666))
	}
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.Bytes()
}

func TestEveryFormGivesOneTable(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte("N\tName\r\n4\té\r\n"))
	packer, _ := zstd.NewWriter(nil)
	p := project(t, "file_glob: '**/*'", map[string][]byte{
		"a.JSONL": []byte("\uFEFF" + `{"n":1,"name":"é"}`), "b/c.json.gz": gzipped(`[{"n":2,"name":"é"}]`), "b/d.csv.zst": packer.EncodeAll([]byte("n;name\n3;é\n"), nil),
		"e.tsv": wide, "f.jsonl": gzipped(`{"n":5,"name":"é"}`), "empty.csv": nil, ".DS_Store": {0}, "b/_SUCCESS": nil,
	})
	p.Run()
	p.Want("SELECT sum(n), count(*), string_agg(DISTINCT name) FROM t", "15|5|é")
}

func TestAnotherEncodingMustBeNamed(t *testing.T) {
	text, _ := charmap.Windows1252.NewEncoder().Bytes([]byte("n,name\n1,é€\n"))
	project(t, "", map[string][]byte{"a.csv": text}).Fail("a.csv:2", "encoding")
	p := project(t, "encoding: cp1252", map[string][]byte{"a.csv": text})
	p.Run()
	p.Want("SELECT name FROM t", "é€")
}

func TestBadFilesAreNamed(t *testing.T) {
	whole := gzipped(strings.Repeat(`{"n":1}`+"\n", 1000))
	for name, c := range map[string][2]string{
		"a.jsonl.gz": {string(whole[:len(whole)-9]), "cut off"}, "b.jsonl.gz": {"", "cut off"}, "c.jsonl": {"{}\n{}\n{\"a\":}\n", "c.jsonl:3: invalid JSON"},
		"d.parquet": {"PAR1 and nothing more", "Parquet"}, "e.xlsx": {"no zip", "xlsx"}, "f.txt": {"a", "`format`"}, "g.json": {"[{},\n{}", "g.json:2"},
	} {
		project(t, "", map[string][]byte{name: []byte(c[0])}).Fail(name, c[1])
	}
}

func TestASurpriseIsKept(t *testing.T) {
	p := project(t, "", map[string][]byte{"a.csv": []byte("n,m\n" + strings.Repeat("1,2\n", 700_000) + "12b,2.5\n")})
	p.Run()
	p.Want("SELECT count(*), count(n), max(n__v_text), max(m__v_double) FROM t", "700001|700000|12b|2.5")
}

func TestParquetKeepsItsTypesAndUnpacksItsNesting(t *testing.T) {
	p := project(t, "", map[string][]byte{"a.parquet": nil})
	db, err := duck.Open(env.New("", t.TempDir()))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	must(t, db.Run(t.Context(), `COPY (SELECT 1::INTEGER AS n, 12.30::DECIMAL(10,2) AS price, '2024-01-01T00:00:00Z' AS text, DATE '2024-01-02' AS day,
		TIMESTAMP '2024-01-02 03:04:05' AS wall, NULL::DOUBLE AS nothing, {'a': 1.5::DOUBLE, 'l': [{'x': 'y'}]} AS s, MAP {'k': 1} AS m,
		'00000000-0000-0000-0000-000000000001'::UUID AS u, 18446744073709551615::UBIGINT AS huge) TO `+duck.Literal(filepath.Join(p.Dir, "in/a.parquet"))))
	p.Run()
	p.WantTypes("t", "n INTEGER; price DECIMAL(10,2); text VARCHAR; day DATE; wall TIMESTAMP; nothing DOUBLE; m JSON; u VARCHAR; huge DECIMAL(20,0); s__a DOUBLE")
	p.Want("SELECT price::VARCHAR, m::VARCHAR, u, huge::VARCHAR, (SELECT x FROM t__s__l) FROM t", `12.30|{"k":1}|00000000-0000-0000-0000-000000000001|18446744073709551615|y`)
}

// A limit makes the pipeline take the rows one by one.
func TestParquetGivesTheSameTableByColumnsAndByRows(t *testing.T) {
	const columns = `i AS id, nullif(i % 7, 0) AS n, if(i % 3 = 0, NULL, 'é' || i) AS text, i / 8 AS half, i % 2 = 0 AS even, (i / 100)::DECIMAL(12,2) AS price,
		make_timestamp_ns(i * 1000) AS wall, DATE '2024-01-01' + (i % 400)::INTEGER AS day, i::INTEGER AS small, if(i = 9000, 'none', i::VARCHAR) AS hinted`
	var tables []string
	for _, limit := range []int64{0, 1e6} {
		p := project(t, "", map[string][]byte{"a.parquet": nil})
		p.SetSource(`{type: filesystem, bucket_url: in, resources: [{name: t, primary_key: id, columns: {hinted: {data_type: bigint}}}]}`)
		db, err := duck.Open(env.New("", t.TempDir()))
		must(t, err)
		must(t, db.Run(t.Context(), "COPY (SELECT "+columns+" FROM range(20000) AS t(i)) TO "+duck.Literal(filepath.Join(p.Dir, "in/a.parquet"))))
		must(t, p.Try(runner.PipelineOptions{Limit: limit}))
		p.Want("SELECT count(DISTINCT _dlt_id), count(hinted), max(hinted__v_text) FROM t", "20000|19999|none")
		tables = append(tables, p.Result("SELECT md5(string_agg(r::VARCHAR ORDER BY r.id)) FROM (SELECT * EXCLUDE (_dlt_id, _dlt_load_id) FROM t) AS r"))

		must(t, db.Run(t.Context(), "COPY (SELECT nullif(i, 2) AS id FROM range(3) AS t(i)) TO "+duck.Literal(filepath.Join(p.Dir, "in/a.parquet"))))
		must(t, db.Close())
		p.Fail("a.parquet:3", "t.id has no value")
	}
	if tables[0] != tables[1] {
		t.Error("the tables differ")
	}
}

func TestASheetByName(t *testing.T) {
	book := excelize.NewFile()
	_, err := book.NewSheet("Orders")
	must(t, err)
	must(t, book.SetCellValue("Sheet1", "A1", "notes"))
	day := time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)
	for cell, row := range map[string][]any{
		"A1": {"Orders of February"}, "A3": {"Code", "Price", "Paid", "Day", "At", "Note"},
		"A4": {"00742", 1234.5, true, day, day.Add(90 * time.Minute), "a,\n\"b\""}, "A6": {"NA", 0.125, false, day},
	} {
		must(t, book.SetSheetRow("Orders", cell, &row))
	}
	money, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new(`#,##0 "days"`)})
	must(t, book.SetCellStyle("Orders", "B4", "B6", money))
	saved, err := book.WriteToBuffer()
	must(t, err)
	project(t, "", map[string][]byte{"a.xlsx": saved.Bytes()}).Fail("several", "Sheet1, Orders")
	p := project(t, "sheet: orders", map[string][]byte{"a.xlsx": saved.Bytes()})
	p.Run()
	p.WantTypes("t", "code VARCHAR; price DOUBLE; paid BOOLEAN; day DATE; at TIMESTAMP WITH TIME ZONE; note VARCHAR")
	p.Want(`SELECT code, price, paid, day::VARCHAR, coalesce("at"::VARCHAR, '-'), coalesce(note, '-') FROM t ORDER BY 1`,
		"00742|1234.5|true|2024-02-01|2024-02-01 01:30:00+00|a,\n\"b\"; NA|0.125|false|2024-02-01|-|-")
}

func TestFilesOnAWebServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := strings.TrimPrefix(r.URL.Path, "/data/"); name == "1.csv" || name == "2.csv" {
			_, _ = w.Write([]byte("n\n" + name[:1] + "\n"))
			return
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	p := sourcetest.New(t, `{type: filesystem, bucket_url: "%s/data", file_glob: "{1,2}.csv", only_new_files: true}`, server.URL)
	p.Run()
	p.Run()
	p.Want("SELECT sum(n) FROM src", "3")
	p.SetSource(`{type: filesystem, bucket_url: "%s/data/3.csv?sig=marker123"}`, server.URL)
	p.WantHidden(p.Fail("/data/3.csv", "404"), "marker123")
}
