package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/store"
	"silt/manifest"
)

// place is where a source's files are.
type place interface {
	// list returns at least the files that match a glob, in the order of their keys.
	list(ctx context.Context, glob string) ([]file, error)
	open(ctx context.Context, f file) (io.ReadCloser, error)
	// name is a file as messages give it; "" is the place itself.
	name(key string) string
	remote() bool
}

// openPlace also returns a glob if the address is that of one file.
func openPlace(ctx context.Context, e env.Env, config *manifest.FileSource) (at place, only string, err error) {
	address := config.BucketURL
	if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		at, err = openWeb(e, address)
		return at, "", err
	}
	if info, err := os.Stat(strings.TrimPrefix(address, "file://")); err == nil && !info.IsDir() {
		address, only = filepath.Dir(strings.TrimPrefix(address, "file://")), globEscaper.Replace(info.Name())
	}
	objects, err := store.Open(ctx, address, config.Credentials)
	return &folder{objects, e.Root}, only, err
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// match lists a resource's files.
func (s *Source) match(ctx context.Context, r *resource) ([]file, error) {
	glob := strings.TrimPrefix(r.options.FileGlob, "./")
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("file_glob %q has an unclosed bracket or brace", glob)
	}
	matched, err := s.place.list(ctx, glob)
	if err == nil && len(matched) == 0 {
		err = fault.WithHint(fmt.Errorf("no file matches %q in %s", glob, s.place.name("")),
			"Check bucket_url and file_glob; `**/` reaches into folders, and letter case counts.")
	}
	return matched, err
}

// folder is a local folder or a bucket.
type folder struct {
	store.Store
	projectRoot string
}

func (d *folder) remote() bool { return store.IsRemote(d.URL("")) }

func (d *folder) name(key string) string {
	return strings.TrimPrefix(d.URL(key), d.projectRoot+string(filepath.Separator))
}

func (d *folder) list(ctx context.Context, glob string) (files []file, _ error) {
	prefix := glob
	if i := strings.IndexAny(glob, `*?[{\`); i >= 0 {
		prefix = glob[:i]
	}
	rest := glob[len(prefix):]
	objects, err := d.List(ctx, store.Query{Prefix: prefix, Shallow: !strings.Contains(rest, "/") && !strings.Contains(rest, "**")})
	for _, o := range objects {
		if !strings.HasSuffix(o.Key, "/") && doublestar.MatchUnvalidated(glob, o.Key) && !isLitter(o.Key, prefix, glob) {
			files = append(files, file{Key: o.Key, Size: o.Size, Version: o.ETag})
		}
	}
	return files, err
}

// isLitter knows the files that systems and editors leave beside data, unless the glob names them.
func isLitter(key, prefix, glob string) bool {
	base := path.Base(key)
	below := key[strings.LastIndexByte(prefix, '/')+1:]
	hidden := strings.Contains("/"+below, "/.") && !strings.Contains("/"+glob[len(key)-len(below):], "/.")
	return key != glob && (hidden || strings.HasPrefix(base, "~$") || base == "_SUCCESS" || base == "Thumbs.db" || base == "desktop.ini")
}

func (d *folder) open(ctx context.Context, f file) (io.ReadCloser, error) {
	if d.remote() {
		return d.Open(ctx, f.Key, 0, -1)
	}
	return os.Open(d.URL(f.Key))
}
