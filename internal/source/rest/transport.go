package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/tlsfiles"
)

// maxResponse limits a body after it is unpacked.
const maxResponse = record.MaxBytes

var errTooLarge = fault.WithHint(fmt.Errorf("the response is over the limit of %d MB", maxResponse>>20), "Ask for smaller pages.")

// response is a reply that has been read to its end.
type response struct {
	status int
	header http.Header
	url    *url.URL // after redirects
	body   []byte

	maxValues int
	document  *record.Row
	parseErr  error
}

// parse decodes the body once.
func (r *response) parse() (*record.Row, error) {
	if r.document == nil {
		r.document = &record.Row{Tokens: make([]record.Token, 0, min(len(r.body)/16, 1<<16)+1), MaxValues: r.maxValues}
		r.parseErr = record.Parse(r.document, r.body)
	}
	return r.document, r.parseErr
}

func newTransport(caBundle string) (*http.Transport, error) {
	secure, err := tlsfiles.Files{Authority: caBundle, AlsoSystem: true}.Config()
	return &http.Transport{
		TLSClientConfig:     secure,
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 2 * maxConcurrency,
		IdleConnTimeout:     time.Minute,
		ReadBufferSize:      32 << 10,
	}, err
}

// refusal is a fault of the request that another try cannot mend.
type refusal struct{ error }

// send makes one attempt. An error that another may mend is marked as passing.
func (c *client) send(ctx context.Context, r *request, p *policy, credential string) (*response, error) {
	payload, err := r.payload()
	if err != nil {
		return nil, err
	}
	attempt, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.timeout, func() { cancel(fmt.Errorf("no answer for %s", c.timeout)) })
	defer silence.Stop()

	out, err := http.NewRequestWithContext(attempt, r.method, r.url.String(), strings.NewReader(payload))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	dress(out, r, p, credential)
	for name, lines := range out.Header {
		if strings.ContainsAny(strings.Join(lines, ""), "\r\n\x00") {
			return nil, fmt.Errorf("the header %s holds a line break", name)
		}
	}
	reply, err := (&http.Client{Transport: c.transport, Jar: p.jar, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return refusal{errors.New("more than 10 redirects")}
		}
		if !atHome(next.URL, r.home) && next.ContentLength > 0 {
			return refusal{fmt.Errorf("a redirect would send the body to %s", originOf(next.URL))}
		}
		dress(next, r, p, credential)
		return nil
	}}).Do(out)
	if err != nil {
		return nil, classify(ctx, err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := readBody(reply, func() { silence.Reset(c.timeout) })
	if err != nil {
		return nil, classify(ctx, fmt.Errorf("reading the body: %w", err))
	}
	return &response{status: reply.StatusCode, header: reply.Header, url: reply.Request.URL, body: body, maxValues: c.maxValues}, nil
}

// dress sets the headers of a request or of its redirect. Away from home it
// gets none that were configured, no credentials and no Referer.
func dress(out *http.Request, r *request, p *policy, credential string) {
	out.Header = http.Header{}
	if atHome(out.URL, r.home) {
		out.Header = r.header.Clone()
		out.Host = out.Header.Get("Host")
		p.auth.sign(out, credential)
	}
	defaults := map[string]string{"User-Agent": "silt", "Accept": "*/*"}
	if r.json != nil && out.ContentLength > 0 {
		defaults["Content-Type"] = "application/json"
	}
	for name, value := range defaults {
		out.Header.Set(name, cmp.Or(out.Header.Get(name), value))
	}
}

func classify(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.WithHint(err, "If the server uses a private authority, name its certificate in client.ca_bundle.")
	}
	_, refused := errors.AsType[refusal](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	if refused || errors.Is(err, errTooLarge) || errors.Is(err, http.ErrSchemeMismatch) || lookup != nil && lookup.IsNotFound {
		return err
	}
	return fault.Passing(err)
}

// readBody returns the body as UTF-8, and calls alive whenever bytes arrive.
func readBody(reply *http.Response, alive func()) ([]byte, error) {
	if reply.ContentLength > maxResponse {
		return nil, errTooLarge
	}
	body := make([]byte, 0, max(reply.ContentLength+1, 512))
	for {
		if len(body) == cap(body) {
			body = append(make([]byte, 0, min(4*len(body), maxResponse+1)), body...)
		}
		n, err := reply.Body.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; len(body) > maxResponse {
			return nil, errTooLarge
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		alive()
	}
	if !utf8.Valid(body) {
		_, params, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
		if charset, err := htmlindex.Get(params["charset"]); err == nil && !strings.HasSuffix(params["charset"], "-8") && !strings.EqualFold(params["charset"], "utf8") {
			if body, err = charset.NewDecoder().Bytes(body); err != nil {
				return nil, refusal{err}
			}
		}
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}
