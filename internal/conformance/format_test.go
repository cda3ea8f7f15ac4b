package conformance

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"silt/internal/testenv"
)

// restoreFormat1 unpacks a project that commit cfd0f32 left. testdata/format1/make.sh says what is in it.
func restoreFormat1(t *testing.T, b *backend) *project {
	p := b.newProject(t)
	testenv.Output(t, "tar", "-xzf", filepath.Join("testdata", "format1", b.kind+".tar.gz"), "-C", p.dir)
	p.input = filepath.Join(p.dir, "in")
	moved := []string{"/fixture/", p.dir + "/"}
	if b.kind == "postgres" {
		dump, err := os.ReadFile(filepath.Join(p.dir, "stored.sql"))
		must(t, err)
		db, err := sql.Open("pgx", p.location)
		must(t, err)
		_, err = db.ExecContext(t.Context(), string(dump))
		must(t, err)
		must(t, db.Close())
		server, _ := url.Parse(p.location)
		p.environ, moved = []string{"LOCATION=" + p.location}, append([]string{"127.0.0.1:55432/fixture", server.Host + server.Path}, moved...)
	} else {
		p.location = filepath.Join(p.dir, "stored")
	}
	// A pending package names its files and its dataset by where they were.
	pending, _ := filepath.Glob(filepath.Join(p.dir, ".silt", "*", "packages", "p", "*", "package.json"))
	text, err := os.ReadFile(pending[0])
	must(t, err)
	must(t, os.WriteFile(pending[0], []byte(strings.NewReplacer(moved...).Replace(string(text))), 0o600))
	return p
}

func (p *project) deliverID(id int) {
	p.write(fmt.Sprint(id, ".jsonl"), fmt.Sprintf(`{"id": %d, "key": %d, "tags": [%[1]d]}`, id, id%2))
}

// expectIDs compares the fixture's tables with those of clean runs over the ids from 1 to last.
func (p *project) expectIDs(last int) {
	p.t.Helper()
	var ids []string
	for id := 1; id <= last; id++ {
		ids = append(ids, fmt.Sprint(id))
	}
	all, latest := strings.Join(ids, " "), strings.Join(ids[last-2:], " ")
	for table, want := range map[string]string{"log id": all, "log__tags value": all, "copied id": all, "last id": latest, "last__tags value": latest} {
		name, column, _ := strings.Cut(table, " ")
		if p.kind != "csv" {
			p.expect(name, column, want)
		}
		if got := p.ask(fmt.Sprintf("SELECT string_agg(%[1]s, ' ' ORDER BY %[1]s) FROM %s", column, name)); got != want {
			p.t.Errorf("silt reads %s as %s, want %s", name, got, want)
		}
	}
}

func TestFormat1IsCarriedOn(t *testing.T) {
	testenv.Slow(t)
	onEach(t, func(t *testing.T, b *backend) {
		p := restoreFormat1(t, b)
		want := "10 6"
		if b.kind == "parquet" || b.kind == "csv" {
			want = "15 6"
		}
		if got := p.ask("SELECT (SELECT sum(id) FROM log) || ' ' || sum(id) FROM copied"); got != want {
			t.Errorf("as it was left: %s", got)
		}
		p.run("project", "run")
		p.expectIDs(5)
		p.deliverID(6)
		p.run("project", "run")
		p.expectIDs(6)
		// Had the transformation started over, the first rows would have a new load id.
		if got := p.ask("SELECT count(DISTINCT _dlt_load_id) FROM copied"); got != "5" {
			t.Errorf("the output has rows of %s flushes", got)
		}
		p.run("transformation", "t", "verify")
	}, append([]string{"csv"}, allKinds...)...)
}

// The old binary refuses a lake once it has a record of the new format. In a database it goes on working.
func TestFormat1BinaryDoesNoHarm(t *testing.T) {
	old := os.Getenv("SILT_FORMAT1_BINARY")
	if old == "" {
		t.Skip("SILT_FORMAT1_BINARY does not name a binary of commit cfd0f32")
	}
	onEach(t, func(t *testing.T, b *backend) {
		p := restoreFormat1(t, b)
		runOld := func(args ...string) {
			cmd := exec.CommandContext(t.Context(), old, args...)
			cmd.Dir, cmd.Env = p.dir, append(testenv.Environ(), p.environ...)
			output, err := cmd.CombinedOutput()
			refused := err != nil && strings.Contains(string(output), "has format 2")
			if isLake := b.kind == "delta" || b.kind == "parquet"; isLake != refused || !isLake && err != nil {
				t.Errorf("%v: %v\n%s", args, err, output)
			}
		}
		p.run("project", "run")
		p.deliverID(6)
		runOld("project", "run")
		p.deliverID(7)
		p.run()
		runOld("transformation", "t", "run")
		p.deliverID(8)
		runOld("pipeline", "p", "run")
		p.run("project", "run")
		p.expectIDs(8)

		p.deliverID(5) // for the first time as a file, which matters only if the drop works
		runOld("dataset", "ds", "drop", "--yes")
		if b.kind == "delta" || b.kind == "parquet" {
			must(t, os.Remove(filepath.Join(p.input, "5.jsonl")))
		}
		p.run("project", "run")
		p.expectIDs(8)
	})
}
