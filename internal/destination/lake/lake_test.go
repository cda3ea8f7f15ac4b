package lake_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/destination/lake"
	"silt/internal/load"
	"silt/internal/store"
	"silt/internal/testenv"
	"silt/manifest"
)

func keys(h *desttest.Harness, prefix string) (found []string) {
	objects, err := storeOf(h).List(h.T.Context(), store.Query{Prefix: prefix})
	h.Must(err)
	for _, o := range objects {
		found = append(found, o.Key)
	}
	return found
}

// dataKeys leaves out what a drop keeps: the commit records, the Delta logs and dlt's marker.
func dataKeys(h *desttest.Harness) []string {
	return slices.DeleteFunc(keys(h, ""), func(key string) bool {
		return key == "init" || strings.HasPrefix(key, "_dlt_commits/") || strings.Contains(key, "/_delta_log/")
	})
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestFilesAreLaidOutAsInDlt(t *testing.T) {
	h := local(t, "")
	h.Commit(h.WithState(h.Package(desttest.Append, "t", "SELECT 1 AS a"), "1"))
	want := `^_dlt_commits/999999999998.done _dlt_commits/999999999998.json _dlt_loads/src__ID.jsonl _dlt_pipeline_state/p__ID__\w{64}.jsonl ` +
		`_dlt_version/src__ID__\w{64}.jsonl init t/ID.\w{10}.jsonl.gz$`
	if got := strings.Join(keys(h, ""), " "); !regexp.MustCompile(strings.ReplaceAll(want, "ID", `\d{10}\.\d{6}`)).MatchString(got) {
		t.Error(got)
	}
}

func TestAppendLinksThePackagesFiles(t *testing.T) {
	for _, kind := range []string{"delta", "parquet"} {
		h := local(t, kind)
		pkg := h.Load(desttest.Append, "t", "SELECT 1 AS a")
		own, _ := os.Stat(pkg.Families[0].Root().Files[0].Path)
		if stored, _ := os.Stat(storeOf(h).URL(keys(h, "t/1")[0])); !os.SameFile(own, stored) {
			t.Errorf("%s: the file was rewritten", kind)
		}
	}
}

func TestLayouts(t *testing.T) {
	for layout, problem := range map[string]string{
		"{table_name}/{lod_id}": `did you mean "load_id"`, "{load_id}/{table_name}": "cannot be told", "../{table_name}/x": "within the dataset",
	} {
		_, err := lake.Open(t.Context(), local(t, "").Env, &manifest.Destination{Type: "filesystem", BucketURL: "unused", Layout: layout}, "ds")
		expectError(t, err, problem)
	}
	for _, layout := range []string{"{table_name}.{ext}", "{table_name}_{timestamp}.{file_id}.{ext}", "x/{table_name}/{MMM}/{load_id}/{file_id}.{ext}"} {
		h := local(t, "parquet")
		h.Config.Layout = layout
		h.Load(desttest.Append, "orders_2", "SELECT 9 AS id")
		h.Load(desttest.Replace, desttest.Orders("1:a")...)
		h.Load(desttest.Replace, desttest.Orders("2:b")...)
		h.ExpectOrders("2:b")
		h.Expect("orders_2", "id", "9")
		if got := strings.Count(strings.Join(keys(h, ""), " "), ".parquet"); got != 3 {
			t.Errorf("%s: %v", layout, keys(h, ""))
		}
	}
}

func TestChangeOfFormat(t *testing.T) {
	h := local(t, "")
	for i, format := range []string{"csv", "jsonl", "parquet"} {
		h.Config.LoaderFileFormat, h.Env.Runtime.DisableCompression = format, i == 1
		h.Load(desttest.Append, desttest.Orders(fmt.Sprint(i, ":a"), fmt.Sprint(i+5, ":b"))...)
	}
	h.Load(desttest.Merge, desttest.Orders("0:x", "1:y")...)
	h.ExpectOrders("0:x", "1:y", "2:a", "5:b", "6:b", "7:b")
	h.Config.Type = "delta"
	expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Append, desttest.Orders("3:c")...)), "type filesystem")
}

func TestWideTableKeepsItsOrderInCSV(t *testing.T) {
	h := local(t, "csv")
	h.Env.Runtime.DisableCompression = true
	columns := "range AS id"
	for i := range 150 {
		columns += fmt.Sprintf(", 'v' AS c%d", i)
	}
	h.Load(desttest.Append, "t", "SELECT "+columns+" FROM range(3) ORDER BY id DESC")
	text, err := store.Read(t.Context(), storeOf(h), keys(h, "t/")[0])
	if h.Must(err); !regexp.MustCompile(`^id,.*\n2,.*\n1,.*\n0,.*\n$`).Match(text) {
		t.Error(string(text))
	}
	h.Load(desttest.Merge, "t", "SELECT 1::BIGINT AS id")
	h.Expect("t", "id, c149", "0:v 1:NULL 2:v")
}

func TestUnfitNamesAreRefusedBeforePublishing(t *testing.T) {
	h := local(t, "parquet")
	for name, problem := range map[string]string{"init": "uses the name", "../up": "file name", strings.Repeat("x", 300): "longer than"} {
		expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Append, name, "SELECT 1 AS a")), problem)
	}
	if left := keys(h, ""); left != nil {
		t.Error(left)
	}
}

func TestDropLeavesOtherFiles(t *testing.T) {
	h := local(t, "csv")
	h.Load(desttest.Append, "t", "SELECT 1 AS a")
	for _, key := range []string{"notes.txt", "t/mine.csv"} {
		h.Must(storeOf(h).Put(t.Context(), key, strings.NewReader("mine")))
	}
	h.Must(h.Open().Drop(t.Context()))
	if got := fmt.Sprint(dataKeys(h)); got != "[notes.txt t/mine.csv]" {
		t.Error(got)
	}
}

func TestSnapshotHidesLaterCommits(t *testing.T) {
	for _, kind := range []string{"delta", "parquet"} {
		h := local(t, kind)
		h.Load(desttest.Append, desttest.Orders("1:a")...)
		afterAppends, afterReplace := h.View(), h.View()
		for range 11 { // past a checkpoint
			h.Load(desttest.Append, desttest.Orders("2:b")...)
		}
		query, err := afterAppends.Select(t.Context(), "orders", nil)
		if loads, _ := afterAppends.Loads(t.Context()); err != nil || h.Text("id", query) != "1" || len(loads) != 1 {
			t.Errorf("%s: %v, %v", kind, loads, err)
		}
		h.Load(desttest.Replace, desttest.Orders("3:c")...)
		query, err = afterReplace.Select(t.Context(), "orders", nil)
		if kind == "delta" && (err != nil || h.Text("id", query) != "1") || kind == "parquet" && !errors.Is(err, destination.ErrConflict) {
			t.Errorf("%s after a replace: %v", kind, err)
		}
	}
}

func TestUnfinishedLoadIsHidden(t *testing.T) {
	for _, kind := range []string{"delta", "parquet"} {
		h := local(t, kind)
		unfinished := h.Load(desttest.Append, desttest.Orders("1:a", "2:b")...)
		h.Must(storeOf(h).Delete(t.Context(), "_dlt_loads/src__"+unfinished.ID+".jsonl"))
		h.Load(desttest.Append, desttest.Orders("3:c")...)
		h.ExpectOrders("3:c")
		h.Load(desttest.Merge, desttest.Orders("1:x")...) // row 2 moves to a file of this load
		h.ExpectOrders("1:x", "3:c")
		query, err := h.View().Sample(t.Context(), "orders__items", 2)
		if h.Must(err); h.Text("item", query) != "c x" {
			t.Errorf("sample: %s", h.Text("item", query))
		}
	}
}

func TestOldStatesAreDeleted(t *testing.T) {
	h := local(t, "parquet")
	pkg := h.Package(desttest.Append, "t", "SELECT 1 AS a WHERE false")
	for i := range 103 {
		pkg.ID = load.NewID(pkg.ID)
		h.Commit(h.WithState(pkg, fmt.Sprint(i)))
	}
	if files := keys(h, "_dlt_pipeline_state/"); len(files) != 100 || h.Head("p").State.Get("cursor") != "102" {
		t.Errorf("%d files, state %v", len(files), h.Head("p").State)
	}
	for range 2 { // the second time from the local copy
		h.Expect("_dlt_loads", "count(DISTINCT load_id), count(DISTINCT inserted_at)", "103:103")
	}
}

func TestOptimize(t *testing.T) {
	for _, kind := range []string{"delta", "parquet", "csv"} {
		h := local(t, kind)
		first := h.Load(desttest.Append, desttest.Orders("1:a")...)
		h.Load(desttest.Append, desttest.Orders("2:b")...)
		h.Load(desttest.Append, desttest.Orders("3:c")...)
		old := time.Now().Add(-8 * 24 * time.Hour)
		for _, key := range []string{lake.StagingDir + "old", lake.StagingDir + "new"} {
			h.Must(storeOf(h).Put(t.Context(), key, strings.NewReader("")))
		}
		h.Must(os.Chtimes(storeOf(h).URL(lake.StagingDir+"old"), old, old))
		optimize := func(options destination.OptimizeOptions) string {
			results, err := h.Open().Optimize(t.Context(), options)
			h.Must(err)
			return fmt.Sprint(results[0].FilesBefore, results[0].FilesAfter, results[0].DeletedFiles)
		}
		got := fmt.Sprint([]string{optimize(destination.OptimizeOptions{DryRun: true}), optimize(destination.OptimizeOptions{}), optimize(destination.OptimizeOptions{Retain: new(time.Duration)})})
		if want := map[bool]string{true: "[3 1 0 3 1 0 1 1 3]", false: "[3 1 0 3 1 0 1 1 0]"}[kind == "delta"]; got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
		if len(keys(h, "orders/1")) != 1 || fmt.Sprint(keys(h, lake.StagingDir)) != "[_dlt_staging/new]" {
			t.Errorf("%s: %v", kind, keys(h, ""))
		}
		h.ExpectOrders("1:a", "2:b", "3:c")
		h.Expect("orders__items", "item", "a", first.ID)
	}
}

// behind puts a proxy before a bucket, which calls see for each request.
func behind(t testing.TB, server testenv.S3, kind string, see func(*http.Request)) *desttest.Harness {
	target, _ := url.Parse(server.Credentials.EndpointURL)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see(r)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	h := local(t, kind)
	h.Config.BucketURL, h.Config.Credentials = server.URL+"/"+filepath.Base(h.Env.Root)+kind, server.Credentials
	h.Config.Credentials.EndpointURL = proxy.URL
	return h
}

func TestS3(t *testing.T) {
	server := testenv.MinIO(t)
	for _, kind := range []string{"delta", "parquet"} {
		t.Run("only the files in question are fetched/"+kind, func(t *testing.T) {
			var fetched atomic.Int64
			h := behind(t, server, kind, func(r *http.Request) {
				if strings.Contains(r.URL.Path, "/t/1") && strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") {
					fetched.Add(1)
				}
			})
			var last *load.Package
			for i := range 4 {
				last = h.Load(desttest.Append, "t", fmt.Sprintf("SELECT %d + range AS id, md5(id::VARCHAR) AS v FROM range(5000)", i*5000))
			}
			before := keys(h, "t/1")
			h.Expect("t", "count(*)", "5000", last.ID)
			h.Expect("t", "min(id)", "15000", last.ID)
			h.Load(desttest.Merge, "t", "SELECT unnest([0, 15000])::BIGINT AS id, 'new' AS v")
			if after := strings.Join(keys(h, "t/1"), " "); fetched.Load() != 2 || !strings.Contains(after, before[1]+" "+before[2]) {
				t.Errorf("%d files were fetched, and %s are left of %s", fetched.Load(), after, before)
			}
			h.Expect("t", "count(*), count(*) FILTER (v = 'new')", "20000:2")
		})
	}
	for _, kind := range []string{"delta", "parquet", "csv"} {
		t.Run("files staged in the bucket/"+kind, func(t *testing.T) {
			h := behind(t, server, kind, func(*http.Request) {})
			h.Dataset = "staged"
			for _, pkg := range []*load.Package{h.Package(desttest.Append, desttest.Orders("1:a", "2:b")...), h.Package(desttest.Merge, desttest.Orders("2:c")...)} {
				for _, table := range pkg.Families[0].Tables {
					key := lake.StagingDir + filepath.Base(table.Files[0].Path)
					h.Must(storeOf(h).Copy(t.Context(), key, table.Files[0].Path))
					table.Files[0].Path = storeOf(h).URL(key)
				}
				h.Commit(pkg)
			}
			if h.ExpectOrders("1:a", "2:c"); len(keys(h, lake.StagingDir)) != 4 {
				t.Error(keys(h, lake.StagingDir))
			}
		})
	}
}

func TestStoreThatIgnoresConditionsIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("list-type"):
			_, _ = w.Write([]byte("<ListBucketResult/>"))
		case r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json"):
			t.Errorf("%s was published", r.URL.Path)
		}
	}))
	defer server.Close()
	h := local(t, "parquet")
	h.Config.BucketURL, h.Config.Credentials = "s3://b", manifest.Credentials{AWSAccessKeyID: "k", AWSSecretAccessKey: "s", EndpointURL: server.URL}
	expectError(t, h.Open().Commit(t.Context(), h.Package(desttest.Append, "t", "SELECT 1 AS a")), "ignores conditional writes")
}
