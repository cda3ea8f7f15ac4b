// Package dashboard serves a read-only page about a project and its datasets, on loopback.
package dashboard

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"silt/runner"
)

//go:embed page
var pageFiles embed.FS

// scripts are the page's, in the order in which they are joined.
var scripts = []string{"dom.js", "lineage.js", "project.js", "chart.js", "tables.js", "dataset.js", "main.js"}

// Server is a dashboard that is listening.
type Server struct {
	project  *runner.Project
	listener net.Listener
	token    string
	// turn lets one request read at a time, so that a load never waits behind several.
	turn chan struct{}
}

// Listen takes a port on loopback; 0 is any free one.
func Listen(project *runner.Project, port int) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	return &Server{project, listener, rand.Text(), make(chan struct{}, 1)}, nil
}

// URL opens the page at a dataset, or at the project for "". Whoever has it can read the datasets.
func (s *Server) URL(dataset, destination string) string {
	address := "http://" + s.listener.Addr().String() + "/?token=" + s.token
	if dataset == "" {
		return address
	}
	place := url.Values{"dataset": {dataset}}
	if destination != "" {
		place.Set("destination", destination)
	}
	return address + "#" + place.Encode()
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /api/project", s.api(s.overview))
	mux.HandleFunc("GET /api/dataset", s.api(s.reading(describeDataset)))
	mux.HandleFunc("GET /api/loads", s.api(s.reading(listLoads)))
	mux.HandleFunc("GET /api/rows", s.api(s.reading(browse)))
	mux.HandleFunc("POST /api/query", s.api(s.reading(query)))
	server := &http.Server{
		Handler: s.guard(mux), ReadTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.turn <- struct{}{} // the request that is reading lets go of its dataset
	return server.Close()
}

// guard turns away other sites, which can reach loopback through a browser, and other users of the machine.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// Any port will do, since a tunnel may use another.
		if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && host != "localhost" && host != "::1" {
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		} else if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) != 1 {
			http.Error(w, "Open the address that silt printed, with its token.", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func servePage(w http.ResponseWriter, _ *http.Request) {
	var failure error
	read := func(names ...string) (joined string) {
		for _, name := range names {
			text, err := pageFiles.ReadFile("page/" + name)
			joined, failure = joined+string(text), errors.Join(failure, err)
		}
		return joined
	}
	nonce := rand.Text()
	page := strings.NewReplacer("NONCE", nonce, "/* style */", read("style.css"), "/* scripts */", read(scripts...)).Replace(read("index.html"))
	if failure != nil {
		http.Error(w, failure.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'none'; script-src 'nonce-%[1]s'; style-src 'nonce-%[1]s'; connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'", nonce))
	_, _ = w.Write([]byte(page))
}
