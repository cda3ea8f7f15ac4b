package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"silt/internal/source/sourcetest"
	"silt/runner"
)

// serve answers each request with the text that the handler returns.
func serve(t testing.TB, handler func(w http.ResponseWriter, r *http.Request) string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, handler(w, r))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func project(t testing.TB, address, client, resources string) *sourcetest.Project {
	return sourcetest.New(t, "{type: rest_api, client: {base_url: %q, %s}, resources: %s}", address, client, resources)
}

func number(r *http.Request, param string) int {
	n, _ := strconv.Atoi(r.FormValue(param))
	return n
}

func TestEachParentInheritsThePaginatorAndStartsAfresh(t *testing.T) {
	for paginator, spell := range map[string]func(w http.ResponseWriter, row string, next, pages int) string{
		"header_link": func(w http.ResponseWriter, row string, next, pages int) string {
			if next < pages {
				w.Header().Set("Link", fmt.Sprintf(`<?at=%d>; rel="next"`, next))
			}
			return "[" + row + "]"
		},
		"{type: cursor, cursor_path: after, cursor_param: at}": func(_ http.ResponseWriter, row string, next, pages int) string {
			return fmt.Sprintf(`{"members": [%s], "after": %d}`, row, next%pages)
		},
		"{type: offset, limit: 1, offset_param: at}": func(_ http.ResponseWriter, row string, _, pages int) string {
			return fmt.Sprintf(`{"members": [%s], "total": %d}`, row, pages)
		},
	} {
		t.Run(paginator, func(t *testing.T) {
			address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
				team, at := strings.TrimPrefix(r.URL.Path, "/teams/"), number(r, "at")
				return spell(w, fmt.Sprintf(`{"who": "%s%d"}`, team, at), at+1, map[string]int{"a": 3, "b": 1}[team])
			})
			p := project(t, address, "paginator: "+paginator,
				`[{name: teams, data: [a, b]}, {name: members, endpoint: "teams/{resources.teams.value}"}]`)
			p.Run()
			p.Want("SELECT who FROM members", "a0; a1; a2; b0")
		})
	}
}

func TestPagingThatWouldNeverEndStops(t *testing.T) {
	address := serve(t, func(http.ResponseWriter, *http.Request) string { return `{"data": [{"id": 1}], "next": "same"}` })
	project(t, address, "paginator: {type: cursor, cursor_path: next}", "[trees]").Fail("repeats a cursor", "page 2")
	project(t, address, "paginator: {type: page_number, total_path: null}", "[trees]").Fail("repeats the one before", "base_page")
}

func TestNullLastPageAndEmpty204AddNoRow(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
		switch {
		case r.FormValue("cursor") == "":
			return `{"data": [{"id": 1}], "next": "c"}`
		case r.URL.Path == "/shrubs":
			w.WriteHeader(http.StatusNoContent)
			return ""
		}
		return `{"data": null}`
	})
	p := project(t, address, "", "[trees, shrubs]")
	p.Run()
	p.Want("SELECT id FROM trees UNION ALL SELECT id FROM shrubs", "1; 1")
}

func TestFailureMidwayMovesNoCursor(t *testing.T) {
	var fault atomic.Value
	address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
		page := max(number(r, "page"), 1)
		switch {
		case page == 3 && fault.Load() == "status":
			w.WriteHeader(http.StatusBadGateway)
		case page == 3 && fault.Load() == "cut":
			w.Header().Set("Content-Length", "1000")
		case r.FormValue("since") != "0":
			return `{"data": [], "total": 0}`
		}
		return fmt.Sprintf(`{"data": [{"n": %d}], "total": 5}`, 10-page)
	})
	p := project(t, address, "paginator: {type: page_number, base_page: 1}",
		"[{name: trees, endpoint: {params: {since: {type: incremental, cursor_path: n, initial_value: 0}}}}]")
	fault.Store("status")
	p.Fail("502", "attempts: 5")
	fault.Store("cut")
	p.Fail("unexpected EOF")
	fault.Store("")
	p.Run()
	p.Want("SELECT n FROM trees", "9; 8; 7; 6; 5")
}

func TestRowsKeepTheOrderOfTheirParentsWhileASlowOneIdlesNoOther(t *testing.T) {
	const parents = 200
	var answered, inFlight, most atomic.Int64
	othersDone := make(chan struct{})
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		if r.URL.Path == "/plots" {
			rows := make([]string, parents)
			for i := range rows {
				rows[i] = fmt.Sprintf(`{"id": %d}`, i)
			}
			return "[" + strings.Join(rows, ",") + "]"
		}
		defer inFlight.Add(-1)
		for now := inFlight.Add(1); now > most.Load(); {
			most.CompareAndSwap(most.Load(), now)
		}
		if number(r, "plot") == 0 {
			select {
			case <-othersDone:
			case <-time.After(30 * time.Second):
				t.Error("the other parents waited for the first")
			}
		} else if answered.Add(1) == parents-1 {
			close(othersDone)
		}
		return fmt.Sprintf(`[{"n": %d}]`, number(r, "plot"))
	})
	p := project(t, address, "paginator: single_page",
		`[plots, {name: trees, max_concurrency: 3, include_from_parent: [id], endpoint: {params: {plot: "{resources.plots.id}"}}}]`)
	p.Run()
	p.Want("SELECT count(*), bool_and(n = place AND n = _plots_id) FROM (SELECT *, row_number() OVER () - 1 AS place FROM trees)", "200|true")
	if most.Load() > 3 {
		t.Errorf("%d requests were in flight, with max_concurrency 3", most.Load())
	}
}

func TestParallelizedRootsAreReadSideBySide(t *testing.T) {
	meeting := make(chan struct{})
	address := serve(t, func(http.ResponseWriter, *http.Request) string {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		case <-time.After(30 * time.Second):
			t.Error("the other resource was not asked for")
		}
		return `[{"id": 1}]`
	})
	p := project(t, address, "paginator: single_page", "[{name: a, parallelized: true}, {name: b, parallelized: true}]")
	p.Run()
	p.Want("SELECT a.id, b.id FROM a, b", "1|1")
}

func TestChildrenFollowTheParentsStepsAndCursor(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		if r.URL.Path == "/plots" {
			return `[{"id": 1, "day": 1}, {"id": 2, "day": 2}, {"id": 3, "day": 3}]`
		}
		return fmt.Sprintf(`[{"path": %q}]`, r.URL.Path)
	})
	p := project(t, address, "paginator: single_page", `[
		{name: plots, selected: false, incremental: day, processing_steps: [filter: id != 2, map: {set: {code: id * 10}}]},
		{name: trees, endpoint: "plots/{resources.plots.code:03d}/trees"}]`)
	if err := p.Try(runner.PipelineOptions{Resources: []string{"trees"}}); err != nil {
		t.Fatal(err)
	}
	p.Run()
	p.Want("SELECT path FROM trees", "/plots/010/trees; /plots/030/trees")
}

func TestACursorsDependentsRunTogether(t *testing.T) {
	address := serve(t, func(http.ResponseWriter, *http.Request) string { return `[{"id": 1, "day": 1}]` })
	p := project(t, address, "paginator: single_page", `[{name: plots, incremental: day}, {name: trees, endpoint: "plots/{resources.plots.id}/trees"}]`)
	for _, only := range []string{"plots", "trees"} {
		if err := p.Try(runner.PipelineOptions{Resources: []string{only}}); err == nil {
			t.Errorf("%s ran alone", only)
		}
	}
	p.Run()
	p.Want("SELECT count(*) FROM trees", "1")
}

// endless serves a listing that counts down from 1000 and never says that it has ended.
func endless(t *testing.T, requests *atomic.Int64) string {
	return serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		requests.Add(1)
		at := number(r, "cursor")
		return fmt.Sprintf(`{"data": [{"n": %d, "since": %q}], "next_cursor": %d}`, 1000-at, r.FormValue("since"), at+1)
	})
}

func TestRowOrderEndsTheListingAndConvertShapesTheParameter(t *testing.T) {
	var requests atomic.Int64
	p := project(t, endless(t, &requests), "",
		`[{name: trees, endpoint: {incremental: {cursor_path: n, initial_value: 998, row_order: desc, start_param: since, convert: from_epoch(value)}}}]`)
	p.Run()
	p.Want("SELECT count(*), min(n), epoch(min(since))::int FROM trees", "3|998|998")
	if requests.Load() != 4 {
		t.Errorf("%d requests, want 4", requests.Load())
	}
}

func TestCheckAndLimitReadLittle(t *testing.T) {
	var requests atomic.Int64
	p := project(t, endless(t, &requests), "", `[{name: plots, selected: false}, {name: trees, endpoint: "p/{resources.plots.n}/trees"}]`)
	opened, err := p.Open()
	if err != nil {
		t.Fatal(err)
	}
	samples, err := opened.CheckSource(t.Context(), "src", runner.CheckOptions{Rows: 2})
	if err != nil {
		t.Fatal(err)
	}
	want := `trees [paginator: cursor (next_cursor), detected data_selector: data, detected] [{"n":1000,"since":""} {"n":999,"since":""}]`
	if got := fmt.Sprintf("%s %s %s", samples[0].Name, samples[0].Details, samples[0].Rows); got != want || len(samples) != 1 {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if err := p.Try(runner.PipelineOptions{Limit: 3}); err != nil {
		t.Fatal(err)
	}
	p.Want("SELECT n FROM trees", "1000; 999; 998")
	if requests.Load() > 30 {
		t.Errorf("%d requests for five rows", requests.Load())
	}
}

func TestMistakesAreFoundWithoutARequest(t *testing.T) {
	for resources, want := range map[string]string{
		`[a, a]`: "two resources",
		`[{name: a, endpoint: "{resources.b.id}"}, {name: b, endpoint: "{resources.a.id}"}]`: "circle",
		`[{name: a, endpoint: "x/{id}"}]`:                                                   "unknown placeholder {id}",
		`[{name: a, endpoint: {params: {s: "{incremental.start_value}"}}}]`:                 "needs the endpoint's incremental",
		`[b, {name: a, endpoint: {params: {id: {type: resolve, resource: b, field: id}}}}]`: "does not appear",
		`[{name: a, endpoint: {paginator: offset}}]`:                                        "positive limit",
		`[{name: a, endpoint: {data_selector: "a["}}]`:                                      "not a JSONPath",
		`[{name: a, endpoint: {auth: {type: api_key}}}]`:                                    "SOURCES__SRC__CREDENTIALS__API_KEY",
		`[{name: a, endpoint: {response_actions: [{when: bdy.x, action: fail}]}}]`:          "unknown name bdy",
	} {
		v, err := runner.Validate(t.Context(), project(t, "http://127.0.0.1:1", "", resources).Dir)
		if err != nil || len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Message+v.Problems[0].Hint, want) {
			t.Errorf("%s: got %+v, %v; want %q", resources, v, err, want)
		}
	}
}
