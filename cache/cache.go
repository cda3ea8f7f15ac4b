// Package cache is the DuckDB workspace between datasets. It shows inputs as
// new.* and input.*, works out which loads are active, and flushes results to
// the outputs together with the record of what they were made from.
package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"silt/datasets"
	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/schema"
	"silt/manifest"
)

// patience is how long another program may hold the cache's file.
const patience = time.Second

// Cache is a cache of a project. Nothing in it is needed for the next run to be right.
type Cache struct {
	Env    env.Env
	Config *manifest.Cache
	// Declared names the project's transformations, so that a renamed one is noticed. Nil is not known.
	Declared []string
	// OpenDataset opens a dataset of the project. An empty destination is its default.
	OpenDataset func(ctx context.Context, name, destination string) (*datasets.Dataset, error)
}

// Path is the cache's DuckDB file.
func (c *Cache) Path() string { return c.base() + ".duckdb" }

// dir holds the Parquet files of the last flush, and of work in progress.
func (c *Cache) dir() string { return c.base() + ".files" }

func (c *Cache) base() string {
	return filepath.Join(c.Env.Dir, "caches", schema.Naming{}.Identifier(c.Config.Name))
}

// Exists reports whether the cache has a file.
func (c *Cache) Exists() bool {
	_, err := os.Stat(c.Path())
	return err == nil
}

// Lock waits until no other run on this machine uses the cache.
func (c *Cache) Lock(ctx context.Context) (unlock func(), err error) {
	return c.Env.Lock(ctx, c.base()+".lock", "cache "+c.Config.Name)
}

// Drop deletes the cache's files, unless another program has it open.
func (c *Cache) Drop(ctx context.Context) error {
	unlock, err := c.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if c.Exists() {
		db, err := duck.OpenFile(ctx, c.Env, c.Path(), duck.ReadWrite, patience)
		if errors.Is(err, duck.ErrLocked) {
			return err
		}
		if err == nil { // a file that cannot be opened is one more reason to drop it
			_ = db.Close()
		}
	}
	for _, path := range []string{c.Path(), c.Path() + ".wal"} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(c.dir())
}

// Info describes a cache.
type Info struct {
	Name    string   `json:"name"`
	Path    string   `json:"path"`
	Bytes   int64    `json:"bytes"`
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`
	Tables  []Held   `json:"tables"`
}

// Held is a table that the cache holds.
type Held struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Own  bool   `json:"own,omitempty"` // a user made it
}

// Info reads the cache's file, if there is one.
func (c *Cache) Info(ctx context.Context) (*Info, error) {
	info := &Info{Name: c.Config.Name, Path: c.Path(), Inputs: []string{}, Outputs: []string{}, Tables: []Held{}}
	for _, in := range c.Config.Inputs {
		info.Inputs = append(info.Inputs, in.Dataset)
	}
	for _, out := range c.Config.Outputs {
		info.Outputs = append(info.Outputs, out.Dataset)
	}
	if !c.Exists() {
		return info, nil
	}
	s, err := c.Open(ctx, InFile, "")
	if err != nil {
		return nil, err
	}
	info.Tables, err = s.Held(ctx)
	if stat, err := os.Stat(c.Path()); err == nil {
		info.Bytes = stat.Size()
	}
	return info, errors.Join(err, s.Close())
}
