package postgres_test

import (
	"fmt"
	"testing"

	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
)

func TestValuesComeBackAsTheyWent(t *testing.T) {
	p := sourcetest.New(t, "{}")
	p.Write("dlt_project.yml", fmt.Sprintf(`
		destinations: {db: {type: postgres, credentials: %q}}
		pipelines: {p: {source: src, destination: db, dataset_name: ds}}
		sources: {src: {type: filesystem, bucket_url: in, resources: [{name: t, columns: {d: decimal, b: binary, j: json, at: time, short: {data_type: text, precision: 2}}}]}}`,
		testenv.Postgres(t)))
	p.Write("in/a.jsonl", `{"id":1,"d":-12345678901234567890.000000012,"b":"0x00ff","j":{"a":1},"at":"08:30:15.5","short":"äö","s":""}
		{"id":2,"d":0,"j":["\u0000"],"short":"long","s":"a\u0000b"}
		{"id":3,"d":10000,"s":"\\.\n\"x\",\r"}`)
	p.Run()
	p.Want(`SELECT d::VARCHAR, hex(b), j::VARCHAR, "at"::VARCHAR, short, s = '' FROM t WHERE id = 1`, `-12345678901234567890.000000012|00FF|{"a": 1}|08:30:15.5|äö|true`)
	p.Want("SELECT d = 0, j__v_text, short__v_text, hex(s__v_binary) FROM t WHERE id = 2", `true|["\u0000"]|long|610062`)
	p.Want("SELECT d::INTEGER, s FROM t WHERE id = 3", "10000|\\.\n\"x\",\r")
}
