package rest_test

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestExpiredTokenIsRenewedOnce(t *testing.T) {
	for grant, auth := range map[string]string{
		"client_credentials": "type: oauth2_client_credentials", "refresh_token": "type: oauth2_refresh_token, refresh_token: refresh-0",
	} {
		t.Run(grant, func(t *testing.T) {
			var issued, valid atomic.Int64
			address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
				if r.URL.Path == "/token" {
					if r.FormValue("grant_type") != grant || grant == "refresh_token" && r.FormValue("refresh_token") != fmt.Sprint("refresh-", issued.Load()) {
						t.Errorf("the token request is %v", r.Form)
					}
					return fmt.Sprintf(`{"access_token": "access-%d", "refresh_token": "refresh-%[1]d", "expires_in": "3600"}`, issued.Add(1))
				}
				if page := number(r, "page"); page == 4 {
					valid.CompareAndSwap(1, 2)
				}
				if r.Header.Get("Authorization") != fmt.Sprint("Bearer access-", valid.Load()) {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return fmt.Sprintf(`{"data": [{"n": %d}], "total": 5}`, number(r, "page"))
			})
			valid.Store(1)
			p := project(t, address, fmt.Sprintf("paginator: {type: page_number, base_page: 1}, auth: {%s, access_token_url: %q, client_id: app, client_secret: hush-hush}",
				auth, address+"/token"), "[trees]")
			p.Run()
			p.Want("SELECT n FROM trees", "1; 2; 3; 4; 5")
			issued.Store(0)
			valid.Store(-1)
			if p.Fail("401"); issued.Load() != 2 {
				t.Errorf("%d tokens were asked for, want 2", issued.Load())
			}
		})
	}
}

func TestNoSecretIsGivenAway(t *testing.T) {
	const secret = "mark/er+9 &x"
	spellings := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), base64.StdEncoding.EncodeToString([]byte("me:" + secret)), "issued-marker"}
	address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
		if r.URL.Path == "/token" {
			return `{"access_token": "issued-marker"}`
		}
		w.WriteHeader(number(r, "status"))
		return fmt.Sprint("you sent ", r.URL, r.Header)
	})
	for _, client := range []string{
		"auth: {token: 'S'}", "auth: {type: api_key, api_key: 'S', name: k, location: query}", "auth: {type: http_basic, username: me, password: 'S'}",
		"auth: {type: api_key, api_key: 'S', name: k, location: cookie}", "headers: {X-Api-Key: 'S'}", "auth: {token: 'S', tokn: 'S'}",
		"auth: {type: oauth2_client_credentials, client_id: me, client_secret: 'S', access_token_url: '" + address + "/token'}",
		"auth: {type: oauth2_client_credentials, client_id: me, client_secret: 'S', access_token_url: '" + address + "/login?status=401'}",
	} {
		for _, status := range []int{200, 400, 503} {
			p := project(t, address, strings.ReplaceAll(client, "'S'", "'"+secret+"'"), fmt.Sprintf("[{name: trees, endpoint: {params: {status: %d}}}]", status))
			p.WantHidden(p.Fail(), spellings...)
		}
	}
}

func TestCredentialsStayAtHome(t *testing.T) {
	other := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		if seen := fmt.Sprint(r.URL, r.Header); strings.Contains(seen, "marker") {
			t.Errorf("another origin received %s", seen)
		}
		return `{"data": [{"id": 2}]}`
	})
	address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
		if r.URL.Path == "/open" {
			return fmt.Sprintf(`[{"key": %q}]`, r.FormValue("key")+r.Header.Get("X-Key"))
		}
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other, http.StatusFound)
		}
		return fmt.Sprintf(`{"data": [{"id": 1, "url": %q}], "next": %[1]q}`, other)
	})
	const client = "headers: {X-Key: header-marker}, auth: {type: api_key, name: key, location: query, api_key: query-marker}"
	project(t, address, client, "[linked]").Fail("allowed_origins")
	project(t, address, client, `[{name: a, endpoint: {paginator: single_page}}, {name: b, endpoint: "{resources.a.url}"}]`).Fail("allowed_origins")
	p := project(t, address, client+", allowed_origins: '"+other+"'", "[moved, linked, {name: open, endpoint: {auth: null, headers: {X-Key: none}}}]")
	p.Run()
	p.Want("SELECT (SELECT sum(id) FROM moved)::int, (SELECT sum(id) FROM linked)::int, key FROM open", "2|3|none")
}

func TestSecretsComeFromTheSettings(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		return fmt.Sprintf(`[{"ok": %t}]`, r.Header.Get("Authorization") == "Bearer from-env")
	})
	p := project(t, address, "auth: {type: bearer}", "[trees]")
	p.Environ = []string{"SOURCES__SRC__CREDENTIALS__TOKEN=from-env"}
	p.Run()
	p.Want("SELECT ok FROM trees", "true")
}

func TestActionsSeeErrorsInsideA200(t *testing.T) {
	var requests atomic.Int64
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) string {
		if r.URL.Path == "/denied" {
			return `{"data": [{"id": 1}], "error": {"code": "denied"}}`
		}
		if requests.Add(1) < 3 {
			return `{"error": {"code": "busy"}}`
		}
		return `{"data": [{"id": 1}]}`
	})
	const resources = `[{name: t, endpoint: {path: %s, response_actions: [{when: 'body.error?.code == "busy"', action: retry}, {when: body.error != nil, action: fail}]}}]`
	p := project(t, address, "", fmt.Sprintf(resources, "busy"))
	p.Run()
	p.Want("SELECT id FROM t", "1")
	project(t, address, "", fmt.Sprintf(resources, "denied")).Fail("says to fail", `"denied"`)
}

func TestRequestsWaitForTheRateLimit(t *testing.T) {
	for name, c := range map[string]struct {
		client string
		status int
		header map[string]string
	}{
		"rate_limit":       {client: "rate_limit: 180/minute", status: 200},
		"used up":          {status: 200, header: map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": "0.3"}},
		"GitHub's 403":     {status: 403, header: map[string]string{"X-RateLimit-Remaining": "0", "Date": "Mon, 05 Jan 2015 00:00:00 GMT", "X-RateLimit-Reset": "1420416000.3"}},
		"Retry-After, 429": {status: 429, header: map[string]string{"Retry-After": "0.3"}},
	} {
		t.Run(name, func(t *testing.T) {
			var first atomic.Pointer[time.Time]
			started := time.Now()
			address := serve(t, func(w http.ResponseWriter, _ *http.Request) string {
				if !first.CompareAndSwap(nil, new(time.Now())) {
					return fmt.Sprintf(`{"data": [{"waited": %t}]}`, time.Since(started) > 290*time.Millisecond && time.Since(*first.Load()) > 100*time.Millisecond)
				}
				for name, value := range c.header {
					w.Header().Set(name, value)
				}
				w.WriteHeader(c.status)
				return `{"data": [], "next": "/more"}`
			})
			p := project(t, address, c.client, "[trees]")
			p.Run()
			p.Want("SELECT waited FROM trees", "true")
		})
	}
}

func TestManyWorkersSlowDownToWhatTheServerTakes(t *testing.T) {
	var mu sync.Mutex
	var last time.Time
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) string {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last) < 25*time.Millisecond {
			w.WriteHeader(http.StatusTooManyRequests)
			return ""
		}
		last = time.Now()
		return `[{"id": 1}]`
	})
	p := project(t, address, "paginator: single_page",
		`[{name: plots, data: [`+strings.Repeat("{id: 1},", 40)+`]}, {name: trees, parallelized: true, endpoint: "{resources.plots.id}/trees"}]`)
	p.Run()
	p.Want("SELECT count(*) FROM trees", "40")
}

func TestLimits(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) string {
		switch r.URL.Path {
		case "/silent":
			<-r.Context().Done()
		case "/long":
			w.Header().Set("Content-Length", "1000000000")
		case "/packed":
			w.Header().Set("Content-Encoding", "gzip")
			packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			spaces := []byte(strings.Repeat(" ", 1<<20))
			for err := error(nil); err == nil; {
				_, err = packer.Write(spaces)
			}
		}
		return strings.Repeat("[", 1000)
	})
	project(t, address, "timeout: 0.02", "[silent]").Fail("no answer for 20ms")
	project(t, address, "", "[long]").Fail("limit of 256 MB")
	project(t, address, "", "[packed]").Fail("limit of 256 MB")
	project(t, address, "", "[deep]").Fail("nested more than")
}

func TestPrivateAuthorityAndCharset(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=ISO-8859-1")
		_, _ = io.WriteString(w, "[{\"name\": \"Gr\xf6\xdfe\"}]")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	project(t, server.URL, "", "[trees]").Fail("ca_bundle")
	p := project(t, server.URL, "ca_bundle: ca.pem", "[trees]")
	p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	p.Run()
	p.Want("SELECT name FROM trees", "Größe")
}
