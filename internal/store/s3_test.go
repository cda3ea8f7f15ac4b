package store

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"silt/internal/fault"
	"silt/internal/testenv"
	"silt/manifest"
)

func mockBucket(t *testing.T, url string, handler http.HandlerFunc) Store {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return open(t, url, manifest.Credentials{AWSAccessKeyID: "k", AWSSecretAccessKey: "s", EndpointURL: server.URL})
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
}

func TestBatchDeleteCarriesContentMD5(t *testing.T) {
	s := mockBucket(t, "s3://b", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sum := md5.Sum(body)
		if r.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(sum[:]) || r.Header.Get("X-Amz-Checksum-Crc32") != "" {
			refuse(w, http.StatusBadRequest, "MissingContentMD5")
			return
		}
		_, _ = io.WriteString(w, "<DeleteResult/>")
	})
	must(t, s.Delete(t.Context(), "a", "b"))
}

func TestKeysThatABatchDeleteLeavesAreTriedAgain(t *testing.T) {
	for code, wantError := range map[string]string{"SlowDown": "<nil>", "AccessDenied": "s3://b/dir/b: access is refused (AccessDenied)"} {
		var again atomic.Value
		s := mockBucket(t, "s3://b/dir", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				_, _ = fmt.Fprintf(w, "<DeleteResult><Error><Key>dir/b</Key><Code>%s</Code></Error></DeleteResult>", code)
				return
			}
			again.Store(r.URL.Path)
			if code == "AccessDenied" {
				refuse(w, http.StatusForbidden, code)
			}
		})
		if err := s.Delete(t.Context(), "a", "b"); fmt.Sprint(err) != wantError || again.Load() != "/b/dir/b" {
			t.Errorf("%s: got %v, after deleting %v again", code, err, again.Load())
		}
	}
}

func TestThrottlingIsRetriedLongerThanOtherFaults(t *testing.T) {
	testenv.Slow(t)
	put := func(t *testing.T, s Store) error { return s.Create(t.Context(), "key", nil) }
	stat := func(t *testing.T, s Store) error { _, err := s.Stat(t.Context(), "key"); return err }
	for name, c := range map[string]struct {
		request   func(*testing.T, Store) error
		status    int
		code      string
		throttles bool
	}{
		"S3":      {put, http.StatusServiceUnavailable, "SlowDown", true},
		"no body": {stat, http.StatusServiceUnavailable, "SlowDown", true},
		"429":     {put, http.StatusTooManyRequests, "Busy", true},
		"a fault": {put, http.StatusInternalServerError, "InternalError", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			err := c.request(t, mockBucket(t, "s3://b", func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) <= attempts {
					refuse(w, c.status, c.code)
				}
			}))
			if c.throttles && err != nil || !c.throttles && !fault.IsPassing(err) {
				t.Errorf("got %v after %d requests", err, requests.Load())
			}
		})
	}
}

func TestStalledUploadIsTriedAgain(t *testing.T) {
	testenv.Slow(t)
	var requests, received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-t.Context().Done() // with the body unread
			return
		}
		size, _ := io.Copy(io.Discard, r.Body)
		received.Store(size)
	}))
	t.Cleanup(server.Close)
	s := open(t, "s3://b", manifest.Credentials{AWSAccessKeyID: "k", AWSSecretAccessKey: "s", EndpointURL: server.URL, StallTimeout: 1})
	const size = 32 << 20 // more than the system buffers
	must(t, s.Create(t.Context(), "key", make([]byte, size)))
	if received.Load() != size {
		t.Errorf("the server received %d bytes", received.Load())
	}
}

func TestDirectoryBucketIsNamedWhenItCannotList(t *testing.T) {
	s := mockBucket(t, "s3://b--use1-az4--x-s3", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusBadRequest, "InvalidRequest")
	})
	for _, q := range []Query{{Prefix: "in/2024"}, {Prefix: "in/", After: "in/a"}, {Prefix: "in/", Limit: 1}} {
		if _, err := s.List(t.Context(), q); !strings.Contains(fmt.Sprint(err), "directory bucket") {
			t.Errorf("%+v: got %v", q, err)
		}
	}
}

func TestEveryKindOfWriteIsEncrypted(t *testing.T) {
	server := testenv.MinIO(t)
	must(t, open(t, server.URL, server.Credentials).Put(t.Context(), "plain", bytes.NewReader(noise(6<<20))))
	server.Credentials.Encryption = manifest.Encryption{Algorithm: "aws:kms", KMSKeyID: testenv.KMSKey}
	ctx, b := t.Context(), open(t, server.URL, server.Credentials).(*bucket)
	for key, write := range map[string]func(key string) error{
		"put":           func(key string) error { return b.Put(ctx, key, strings.NewReader("rows")) },
		"put-in-parts":  func(key string) error { return b.Put(ctx, key, bytes.NewReader(noise(partSize+1))) },
		"create":        func(key string) error { return b.Create(ctx, key, []byte("rows")) },
		"copy":          func(key string) error { return b.Copy(ctx, key, b.URL("plain")) },
		"copy-in-parts": func(key string) error { return b.copyParts(ctx, key, server.Bucket+"/plain", 6<<20, 5<<20) },
	} {
		must(t, write(key))
		if got := server.KMSKeyOf(t, key); got != testenv.KMSKey {
			t.Errorf("%s: the key is %q", key, got)
		}
	}
}
