package rest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"silt/internal/record"
)

func parsed(t testing.TB, text string) *record.Row {
	t.Helper()
	row := new(record.Row)
	if err := record.Parse(row, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return row
}

const sampleBody = `{"a":{"b":[{"n":1},{"n":7},{"n":9.5}]},"a.b":"dotted","next-page":2,"@odata.nextLink":"u","e":[]}`

func TestJSONPath(t *testing.T) {
	body := parsed(t, sampleBody)
	for text, want := range map[string]string{
		"a.b[0].n": "1", "$.a.b[-1].n": "9.5", "a.b[*].n": "1 7 9.5", "a.b.[1:].n": "7 9.5", "a.*[1].n": "7", "$..n": "1 7 9.5",
		"['a.b']": `"dotted"`, `'@odata.nextLink'`: `"u"`, "next-page": "2", "a.b[?(@.n > 5)].n": "7 9.5",
		"e[*].x": "", "a.b[?(@.n > 50)]": "", "a.c": "absent", "a.b[*].m": "absent",
	} {
		path, err := compilePath(text)
		if err != nil {
			t.Fatal(err)
		}
		matches, absent := path.find(body)
		var got []string
		for _, i := range matches {
			got = append(got, string(body.AppendJSON(nil, i)))
		}
		if absent {
			got = append(got, "absent")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

func TestTemplates(t *testing.T) {
	v := values{"n": int64(-7), "f": json.Number("2.5"), "s": "ab", "t": "2031-03-05T10:00:00+02:00", "b": true, "p['a:b']": "x"}
	for text, want := range map[string]string{
		"{{{n}}}": "{-7}", "{n:04d}": "-007", "{n:x}": "-7", "{f:.2f}": "2.50", "{s:*>4}": "**ab", "{s:.1}": "a",
		"{t:%Y/%m/%d %H:%M}": "2031/03/05 10:00", "{b}": "True", "{p['a:b']}": "x",
		"{": "error", "}": "error", "{}": "error", "{a{b}}": "error", "{s:d}": "error", "{none}": "error",
	} {
		template, err := parseTemplate(text)
		got := ""
		if err == nil {
			got, err = template.expand(v)
		}
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%s: got %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestFindLink(t *testing.T) {
	for header, want := range map[string]string{
		`<a?x=1,2>; rel="prev", <b;c>; rel="next"`:        "b;c",
		`<a>; title="x, <y>; rel=next", <b>;REL=Next`:     "b",
		`<a>; rel="last next"`:                            "a",
		`<a>; rel="nextish", <b>; rel=prev; other="next"`: "",
	} {
		if got := findLink(http.Header{"Link": {header}}, "next"); got != want {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func TestDetectSelector(t *testing.T) {
	for body, want := range map[string]string{
		`{"data":null,"next":null}`: "data", `{"id":1,"content":null}`: "$", `{"id":1,"tags":[]}`: "$", `{"orders":[]}`: "orders",
		`{"error":"quota"}`: "error", `{"errors":[{"message":"no"}]}`: "error", `{"errors":[],"data":[{}]}`: "data", `[1,2]`: "$",
	} {
		got := "error"
		if selector, err := detectSelector(parsed(t, body)); err == nil {
			got = selector.text
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func FuzzJSONPath(f *testing.F) {
	f.Add("a.b[?(@.n > 5)]..'x'.*")
	body := parsed(f, sampleBody)
	f.Fuzz(func(t *testing.T, text string) {
		if path, _ := compilePath(text); path != nil {
			matches, absent := path.find(body)
			for _, i := range matches {
				if absent || !json.Valid(body.AppendJSON(nil, i)) {
					t.Errorf("%s matches token %d", text, i)
				}
			}
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("a{{{v:0>+5.2f}}}{v:%Y}", "12")
	f.Fuzz(func(t *testing.T, text, value string) {
		if template, err := parseTemplate(text); err == nil {
			_, _ = template.expand(values{"v": value})
			_, _ = template.expand(values{"v": json.Number(value)})
		}
		template, err := parseTemplate(strings.NewReplacer("{", "{{", "}", "}}").Replace(text))
		if got, _ := template.expand(nil); err != nil || got != text {
			t.Errorf("%q with doubled braces gives %q, %v", text, got, err)
		}
	})
}

// FuzzPathValue checks that no parent's value leaves its place in the path.
func FuzzPathValue(f *testing.F) {
	for _, value := range []string{"C#", "a/b", "../z", "%2e%2e", "x?y=1", "http://127.0.0.1/"} {
		f.Add(value)
	}
	base, _ := url.Parse("http://127.0.0.1/v1")
	e := endpoint{base: base, path: template{{text: "t/"}, {name: "v"}, {text: "/p"}}}
	f.Fuzz(func(t *testing.T, value string) {
		u, err := e.address(values{"v": value})
		if err == nil && (u.Host != base.Host || u.RawQuery+u.Fragment != "" || u.Path != "/v1/t/"+value+"/p" || strings.Contains(u.Path, "/../")) {
			t.Errorf("%q leads to %s", value, u)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add(sampleBody, `<a>; rel="next", <b`)
	f.Add(`{"page":1,"pages":2,"data":[{}],"next":{"href":"c"}}`, "")
	f.Fuzz(func(t *testing.T, body, link string) {
		pg := &page{response: &response{body: []byte(body), header: http.Header{"Link": {link}}}}
		if got := findLink(pg.header, "next"); !strings.Contains(link+",", got) {
			t.Errorf("%q is not in %q", got, link)
		}
		if _, err := pg.parse(); err != nil {
			return
		}
		if selector, err := detectSelector(pg.document); err == nil {
			pg.rows, _ = selectRows(selector, pg.document)
			if p, err := detectPaginator(pg, true); (p == nil) == (err == nil) {
				t.Errorf("%s gives %v and %v", body, p, err)
			}
		}
	})
}
