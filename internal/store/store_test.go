package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"silt/internal/fault"
	"silt/internal/testenv"
	"silt/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string, c manifest.Credentials) Store {
	t.Helper()
	s, err := Open(t.Context(), url, c)
	must(t, err)
	return s
}

func TestLocal(t *testing.T) {
	behaves(t, open(t, filepath.Join(t.TempDir(), "not", "yet"), manifest.Credentials{}))
}

func TestS3(t *testing.T) {
	server := testenv.MinIO(t)
	s := open(t, server.URL+"/some/folder/", server.Credentials)
	behaves(t, s)

	t.Run("copy in parts", func(t *testing.T) {
		content := noise(11 << 20)
		must(t, s.Put(t.Context(), "whole", bytes.NewReader(content)))
		must(t, s.(*bucket).copyParts(t.Context(), "parts", server.Bucket+"/some/folder/whole", int64(len(content)), 5<<20))
		if got, err := Read(t.Context(), s, "parts"); err != nil || !bytes.Equal(got, content) {
			t.Errorf("read %d bytes, %v", len(got), err)
		}
	})
	t.Run("mistakes", func(t *testing.T) {
		wrong := server.Credentials
		wrong.AWSSecretAccessKey = "planted-marker"
		for want, s := range map[string]Store{"access is refused": open(t, server.URL, wrong), "does not exist": open(t, "s3://absent", server.Credentials)} {
			_, err := s.List(t.Context(), Query{})
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") || fault.Hint(err) == "" || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func behaves(t *testing.T, s Store) {
	ctx := t.Context()
	list := func(q Query) string {
		objects, err := s.List(ctx, q)
		must(t, err)
		var keys []string
		for _, o := range objects {
			keys = append(keys, o.Key)
			if !strings.HasSuffix(o.Key, "/") && (o.Size == 0 || o.ETag == "" || o.Modified.IsZero()) {
				t.Errorf("listed %+v", o)
			}
		}
		return strings.Join(keys, ",")
	}
	t.Run("list", func(t *testing.T) {
		if _, err := Read(ctx, s, "l/a"); !errors.Is(err, fs.ErrNotExist) || list(Query{}) != "" {
			t.Errorf("an empty store gave %v", err)
		}
		for _, key := range []string{"l/b/2", "l/a", "l/b.c", "l/b/1", "l/ñ %+"} {
			must(t, s.Put(ctx, key, strings.NewReader(key)))
		}
		for q, want := range map[Query]string{
			{Prefix: "l/"}:                           "l/a,l/b.c,l/b/1,l/b/2,l/ñ %+",
			{Prefix: "l/b"}:                          "l/b.c,l/b/1,l/b/2",
			{Prefix: "l/", Shallow: true}:            "l/a,l/b.c,l/b/,l/ñ %+",
			{Prefix: "l/", After: "l/b/1", Limit: 1}: "l/b/2",
		} {
			if got := list(q); got != want {
				t.Errorf("%+v: got %s, want %s", q, got, want)
			}
		}
		must(t, s.Copy(ctx, "l/copy", s.URL("l/ñ %+")))
		must(t, s.Delete(ctx, "l/a", "l/b.c", "l/b/1", "l/b/2", "l/ñ %+", "l/absent"))
		if got := list(Query{Prefix: "l/", Shallow: true}); got != "l/copy" {
			t.Errorf("left %s", got)
		}
	})
	t.Run("one claim wins", func(t *testing.T) {
		var wins atomic.Int32
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				if err := Claim(ctx, s, "claim", fmt.Append(nil, i)); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					t.Error(err)
				}
			})
		}
		if group.Wait(); wins.Load() != 1 {
			t.Errorf("%d writers won", wins.Load())
		}
	})
	t.Run("large file", func(t *testing.T) {
		content, dir := noise(2*partSize+5), t.TempDir()
		must(t, os.WriteFile(dir+"/up", content, 0o600))
		must(t, s.Copy(ctx, "large", dir+"/up"))
		must(t, s.Copy(ctx, "large", dir+"/up"))
		must(t, s.Download(ctx, "large", dir+"/new/down"))
		if got, _ := os.ReadFile(dir + "/new/down"); !bytes.Equal(got, content) {
			t.Error("the download differs")
		}
		object, err := s.Stat(ctx, "large")
		must(t, err)
		tail := make([]byte, 7)
		if _, err := Reader(ctx, s, object).ReadAt(tail, object.Size-7); err != nil || !bytes.HasSuffix(content, tail) {
			t.Errorf("tail %x, %v", tail, err)
		}
	})
}

func TestCutDownloadResumes(t *testing.T) {
	content := noise(1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var offset int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset)
		w.Header().Set("Content-Length", strconv.Itoa(len(content)-offset))
		_, _ = w.Write(content[offset:min(offset+300, len(content))])
	}))
	defer server.Close()
	s := open(t, "s3://b", manifest.Credentials{AWSAccessKeyID: "k", AWSSecretAccessKey: "s", EndpointURL: server.URL})
	r, err := s.Open(t.Context(), "key", 0, -1)
	must(t, err)
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestListSurvivesLinkLoop(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/file", nil, 0o600))
	must(t, os.Symlink(dir, dir+"/loop"))
	if found, err := open(t, dir, manifest.Credentials{}).List(t.Context(), Query{}); err != nil || len(found) != 1 {
		t.Errorf("got %v, %v", found, err)
	}
}
