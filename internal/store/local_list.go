package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func (l *local) List(ctx context.Context, q Query) ([]Object, error) {
	dir, _ := path.Split(q.Prefix)
	w := walk{local: l, Query: q}
	err := w.folder(ctx, dir, nil)
	return w.found, err
}

type walk struct {
	*local
	Query
	found []Object
}

// folder lists dir, which is "" or ends with a slash. It follows symbolic
// links, but never back into one of the folders above it.
func (w *walk) folder(ctx context.Context, dir string, above []fs.FileInfo) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	keys, self, err := w.entries(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil || slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, self) }) {
		return err
	}
	for _, key := range keys {
		if w.Limit > 0 && len(w.found) >= w.Limit {
			break
		}
		switch isFolder := strings.HasSuffix(key, "/"); {
		case isFolder && w.Shallow || !isFolder && w.KeysOnly:
			w.found = append(w.found, Object{Key: key})
		case !isFolder:
			var info fs.FileInfo
			if info, err = os.Stat(w.URL(key)); err == nil {
				w.found = append(w.found, objectOf(key, info))
			}
		default:
			err = w.folder(ctx, key, append(above, self))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// entries returns the sorted keys in a folder that the query may want. Those of folders end with a slash.
func (w *walk) entries(dir string) ([]string, fs.FileInfo, error) {
	f, err := os.Open(w.URL(dir))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = f.Close() }()
	self, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	entries, err := f.ReadDir(-1)
	var keys []string
	for _, entry := range entries {
		key, isDir := dir+entry.Name(), entry.IsDir()
		if !strings.HasPrefix(key, w.Prefix) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := os.Stat(w.URL(key))
			isDir = err == nil && target.IsDir()
		}
		if isDir {
			key += "/"
		}
		if key > w.After || isDir && strings.HasPrefix(w.After, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, self, err
}

func objectOf(key string, info fs.FileInfo) Object {
	tag := strconv.FormatInt(info.ModTime().UnixNano(), 16) + "-" + strconv.FormatInt(info.Size(), 16)
	return Object{Key: key, Size: info.Size(), Modified: info.ModTime(), ETag: tag}
}
