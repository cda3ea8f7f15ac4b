package conformance

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"silt/internal/schema"
)

// exchange is a request that a run must make, and its answer. Of a request, only
// what the script names is compared; null there means absent.
type exchange struct {
	Request  object // method, path, origin ("other" for {other_url}), query, headers, json, form, text
	Response struct {
		Status   int
		Headers  object
		JSON     json.RawMessage
		Text     string
		Gzip     bool
		Truncate *int // announce the whole body, and send this many bytes
		Drop     bool // close the connection without a reply
	}
	Times any     // a number, or [least, most]; 1 by default
	Wait  float64 // the least seconds since the last request for the path

	used int
}

// scripted is a server at two origins that knows only its script.
type scripted struct {
	t           testing.TB
	base, other *httptest.Server

	mu       sync.Mutex
	script   []*exchange
	lastSeen map[string]time.Time
}

func serve(t testing.TB, script json.RawMessage) *scripted {
	s := &scripted{t: t, lastSeen: map[string]time.Time{}}
	s.base, s.other = httptest.NewServer(s.handler("base")), httptest.NewServer(s.handler("other"))
	s.mu.Lock()
	defer s.mu.Unlock()
	must(t, schema.Unmarshal(s.substitute(script), &s.script))
	return s
}

func (s *scripted) substitute(doc json.RawMessage) []byte {
	return []byte(strings.NewReplacer("{base_url}", s.base.URL, "{other_url}", s.other.URL).Replace(string(doc)))
}

func (s *scripted) finish() {
	s.base.Close()
	s.other.Close()
	for _, e := range s.script {
		if least, _ := e.times(); e.used < least {
			s.t.Errorf("made %d times, not %d: %v", e.used, least, e.Request)
		}
	}
}

func (e *exchange) times() (least, most int) {
	bounds := []int{1}
	if e.Times != nil {
		_ = json.Unmarshal(schema.SortedJSON(asList(e.Times)), &bounds)
	}
	return bounds[0], bounds[len(bounds)-1]
}

func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

func (s *scripted) handler(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		e := s.take(origin, r, sent)
		if e == nil {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		reply := e.Response
		if reply.Drop {
			panic(http.ErrAbortHandler)
		}
		body := []byte(cmp.Or(string(reply.JSON), reply.Text))
		w.Header().Set("Content-Type", "application/json")
		for name, values := range reply.Headers {
			w.Header().Del(name)
			for _, value := range asList(values) {
				w.Header().Add(name, value.(string))
			}
		}
		if reply.Gzip {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write(body)
			_ = packer.Close()
			body = packed.Bytes()
			w.Header().Set("Content-Encoding", "gzip")
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		_, _ = w.Write(body[:*cmp.Or(reply.Truncate, new(len(body)))])
	}
}

// take picks the exchange with the most conditions, and of those the first that is not used up.
func (s *scripted) take(origin string, r *http.Request, body []byte) (best *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waited := time.Since(s.lastSeen[r.URL.Path])
	s.lastSeen[r.URL.Path] = time.Now()
	for _, e := range s.script {
		if _, most := e.times(); e.used < most && e.accepts(origin, r, body) && (best == nil || conditions(e.Request) > conditions(best.Request)) {
			best = e
		}
	}
	if best == nil {
		s.t.Errorf("not in the script (%s): %s %s %v %s", origin, r.Method, r.URL, r.Header, body)
	} else if best.used++; waited.Seconds()+0.05 < best.Wait {
		s.t.Errorf("%s came after %v, not %v s", r.URL, waited, best.Wait)
	}
	return best
}

func conditions(value any) (count int) {
	fields, ok := value.(object)
	if !ok {
		return 1
	}
	for _, field := range fields {
		count += conditions(field)
	}
	return count
}

func (e *exchange) accepts(origin string, r *http.Request, body []byte) bool {
	want := e.Request
	form, _ := url.ParseQuery(string(body))
	var doc any
	_ = schema.Unmarshal(body, &doc)
	return cmp.Or[any](want["origin"], "base") == origin && cmp.Or[any](want["method"], "GET") == r.Method && want["path"] == r.URL.Path &&
		cmp.Or[any](want["text"], string(body)) == string(body) && (want["json"] == nil || isSubset(want["json"], doc)) &&
		hasFields(want["headers"], r.Header.Values) &&
		hasFields(want["query"], func(name string) []string { return r.URL.Query()[name] }) &&
		hasFields(want["form"], func(name string) []string { return form[name] })
}

func hasFields(want any, values func(name string) []string) bool {
	fields, _ := want.(object)
	for name, value := range fields {
		if !slices.EqualFunc(asList(value), values(name), func(a any, b string) bool { return a == b }) {
			return false
		}
	}
	return true
}

func isSubset(want, got any) bool {
	switch want := want.(type) {
	case object:
		fields, ok := got.(object)
		for key, value := range want {
			ok = ok && isSubset(value, fields[key])
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(want, list, isSubset)
	}
	return bytes.Equal(schema.SortedJSON(want), schema.SortedJSON(got))
}
