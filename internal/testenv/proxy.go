package testenv

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands before a test's server, and can stall as a broken network does: it passes nothing on, and closes nothing.
type Proxy struct {
	// URL is the server's, with the proxy's address.
	URL string
	// Stalled is closed when the first connection stalls.
	Stalled chan struct{}

	marker   []byte
	spreads  bool
	anywhere atomic.Bool
	announce func()
}

// StallOne starts a proxy that stalls a connection when a marker passes in either direction.
func StallOne(t testing.TB, serverURL, marker string) *Proxy {
	return startProxy(t, serverURL, &Proxy{marker: []byte(marker)})
}

// StallAll starts a proxy that stalls every connection, new ones too, once a marker has passed.
func StallAll(t testing.TB, serverURL, marker string) *Proxy {
	return startProxy(t, serverURL, &Proxy{marker: []byte(marker), spreads: true})
}

func startProxy(t testing.TB, serverURL string, p *Proxy) *Proxy {
	t.Helper()
	u, err := url.Parse(serverURL)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	target := u.Host
	u.Host = listener.Addr().String()
	p.URL, p.Stalled = u.String(), make(chan struct{})
	p.announce = sync.OnceFunc(func() { close(p.Stalled) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(t.Context().Done(), client, target)
		}
	}()
	return p
}

func (p *Proxy) serve(testEnded <-chan struct{}, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	var stalled atomic.Bool
	ended := make(chan struct{}, 2)
	go func() { p.relay(server, client, &stalled); ended <- struct{}{} }()
	go func() { p.relay(client, server, &stalled); ended <- struct{}{} }()
	<-ended
	if stalled.Load() {
		<-testEnded
	}
}

func (p *Proxy) relay(to, from net.Conn, stalled *atomic.Bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if p.anywhere.Load() || bytes.Contains(buffer[:n], p.marker) {
			stalled.Store(true)
			p.anywhere.Store(p.spreads)
			p.announce()
		}
		if err != nil || stalled.Load() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
