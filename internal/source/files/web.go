package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"silt/internal/env"
	"silt/internal/fault"
)

// web is a file at a URL, or files below one. A server cannot be listed, so a
// glob must spell its names out, as {a,b}.csv does.
type web struct {
	base    *url.URL
	client  *http.Client
	timeout time.Duration
}

func openWeb(e env.Env, address string) (*web, error) {
	base, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("bucket_url is not a valid URL")
	}
	// A .gz file must arrive as it is, whatever its Content-Encoding.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	return &web{base, &http.Client{Transport: transport}, time.Duration(max(e.Runtime.RequestTimeout, 1) * float64(time.Second))}, nil
}

func (*web) remote() bool { return true }

func (w *web) url(key string) *url.URL {
	if strings.HasPrefix(key, "/") || key == "" {
		return w.base
	}
	return w.base.JoinPath(key)
}

// name leaves out the user and the query, which may be secrets.
func (w *web) name(key string) string {
	u := w.url(key)
	return u.Scheme + "://" + u.Host + u.Path
}

func (w *web) list(ctx context.Context, glob string) (files []file, _ error) {
	keys := expand(glob)
	if glob == "*" && !strings.HasSuffix(w.base.Path, "/") {
		keys = []string{"/" + path.Base(w.base.Path)}
	} else if strings.ContainsAny(glob, "*?[") || len(keys) > maxNames {
		return nil, fault.WithHint(fmt.Errorf("a web server cannot be searched for %q", glob),
			"Name up to %d files in file_glob, as in 2024-01-01-{0,1,2}.json.gz.", maxNames)
	}
	for _, key := range keys {
		f := file{Key: key}
		// Not every server answers HEAD. Without a version, the content tells whether a file is new.
		if response, err := w.request(ctx, http.MethodHead, key); err == nil {
			f.Size, f.Version = max(response.ContentLength, 0), response.Header.Get("ETag")
			_ = response.Body.Close()
		}
		files = append(files, f)
	}
	return files, context.Cause(ctx)
}

const maxNames = 10_000

// expand spells out the braces of a glob, and stops once there are too many names.
func expand(glob string) (names []string) {
	end := strings.IndexByte(glob, '}')
	start := strings.LastIndexByte(glob[:max(end, 0)], '{')
	if start < 0 {
		return []string{glob}
	}
	for choice := range strings.SplitSeq(glob[start+1:end], ",") {
		if len(names) <= maxNames {
			names = append(names, expand(glob[:start]+choice+glob[end+1:])...)
		}
	}
	return names
}

func (w *web) open(ctx context.Context, f file) (io.ReadCloser, error) {
	response, err := w.request(ctx, http.MethodGet, f.Key)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (w *web) request(ctx context.Context, method, key string) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &watched{cancel: cancel, timeout: w.timeout, timer: time.AfterFunc(w.timeout, func() { cancel(errors.New("the server stopped answering")) })}
	defer watch.timer.Stop()
	request, err := http.NewRequestWithContext(ctx, method, w.url(key).String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := w.client.Do(request)
	if inner, ok := errors.AsType[*url.Error](err); ok { // the outer error repeats the whole URL
		return nil, fault.Passing(inner.Err)
	}
	watch.ReadCloser, response.Body = response.Body, watch
	if code := response.StatusCode; code != http.StatusOK {
		if err = errors.Join(errors.New("the server answered "+response.Status), watch.Close()); code >= 500 || code == http.StatusTooManyRequests {
			err = fault.Passing(err)
		}
		return nil, err
	}
	return response, nil
}

// watched is a body that fails when a read takes too long.
type watched struct {
	io.ReadCloser
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	defer w.timer.Stop()
	n, err := w.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.Passing(err)
	}
	return n, err
}

func (w *watched) Close() error {
	defer w.cancel(nil)
	return w.ReadCloser.Close()
}
