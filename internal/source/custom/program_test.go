package custom_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"silt/internal/source/sourcetest"
	"silt/internal/testenv"
	"silt/runner"
)

func shell(t *testing.T, keys, script string) *sourcetest.Project {
	p := sourcetest.New(t, "{type: program, command: [sh, export.sh], %s}", keys)
	p.Write("export.sh", script)
	return p
}

func TestProgramNamesItsTables(t *testing.T) {
	p := shell(t, "env: {WHO: wren}", `
		echo "{\"who\": \"$WHO\"}"
		echo '#silt {"resource": "trees", "hints": {"write_disposition": "merge", "primary_key": "id"}}'
		echo '{"id": 1, "note": "#silt {}"}'
		echo progress >&2`)
	p.Run()
	p.Run()
	p.Want("SELECT who FROM src", "wren; wren")
	p.Want("SELECT id, note FROM trees", "1|#silt {}")
}

func TestProgramThatFailsLoadsNothing(t *testing.T) {
	p := shell(t, "with_args: {write_disposition: replace}", `echo '{"id": 1}'`)
	p.Run()
	for script, want := range map[string]string{
		"echo out of tea >&2; exit 3":                                   "exit status 3:\nout of tea",
		"kill -9 $$":                                                    "killed",
		`echo '{"id": 3'`:                                               "sh:2",
		`echo '#silt {"error": "quota"}'`:                               "quota",
		`echo '#silt {"table": "x"}'`:                                   `unknown field "table"`,
		`echo '#silt {"resource": "x", "state": {"a":1}}'`:              "List it under resources",
		`echo '#silt {"resource": "x", "hints": {"primary_kye": "a"}}'`: `did you mean "primary_key"`,
	} {
		p.Write("export.sh", "echo '{\"id\": 2}'\n"+script)
		p.Fail(want)
	}
	p.Want("SELECT id FROM src", "1")
	sourcetest.New(t, "{type: program, command: sh export.sh}").Fail("as a list")
}

func TestLimitStopsAnEndlessProgram(t *testing.T) {
	p := shell(t, "", `yes '{"id": 1}'`)
	if err := p.Try(runner.PipelineOptions{Limit: 3}); err != nil {
		t.Fatal(err)
	}
	p.Want("SELECT count(*) FROM src", "3")
}

func TestProgramThatPrintsItsSecret(t *testing.T) {
	p := shell(t, "env: {API_TOKEN: marker-one}, settings: {password: marker-two}", `echo $API_TOKEN >&2; cat >&2; exit 1`)
	p.WantHidden(p.Fail("exit status 1"), "marker-one", "marker-two")
}

func TestProgramReceivesItsRequestAndWritesArrow(t *testing.T) {
	p := sourcetest.New(t, "{type: program, command: [%q, export.py], settings: {step: 10}, resources: [trees, {name: days, incremental: {cursor_path: day, initial_value: 5}}]}",
		testenv.Python(t, "pyarrow"))
	p.Write("export.py", `
		import json, sys, pyarrow as pa
		request = json.load(sys.stdin)
		n = request["state"]["trees"].get("n", 0) + request["settings"]["step"]
		table = pa.table({"n": pa.array([n], pa.int32())})
		with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as stream:
		    stream.write_table(table)
		print("#silt", json.dumps({"state": {"n": n}}))
		print("#silt", json.dumps({"resource": "days"}))
		print(json.dumps({"day": request["cursors"].get("days", {"start": 0})["start"] + 1}))`)
	p.Run()
	if err := p.Try(runner.PipelineOptions{Resources: []string{"days"}}); err != nil {
		t.Fatal(err)
	}
	p.Run()
	p.Want("SELECT n FROM trees", "10; 20")
	p.Want("SELECT day FROM days", "6; 7; 8")
}

func TestGoSource(t *testing.T) {
	var failure error
	p := sourcetest.New(t, "{type: counter, label: tick}")
	p.Options = []runner.Option{runner.WithSource("counter", func(_ context.Context, r runner.SourceRequest, w *runner.SourceWriter) error {
		n := fmt.Sprint(r.State["src"]["n"], "!")
		return errors.Join(w.Rows("src", map[string]any{"label": r.Settings["label"], "n": n}), w.SetState("src", "n", len(n)), failure)
	})}
	p.Run()
	failure = errors.New("broken")
	p.Fail("broken")
	failure = nil
	p.Run()
	p.Want("SELECT label, n FROM src", "tick|<nil>!; tick|6!")
}
