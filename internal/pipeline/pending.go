package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"silt/internal/env"
	"silt/internal/load"
	"silt/internal/parquet"
	"silt/internal/schema"
)

// A package lies in a folder of its own until it is committed. It is pending
// once this file describes it.
const packageFile = "package.json"

type pending struct {
	Target  string // the dataset that it was made for
	Package *load.Package
}

func packagesDir(e env.Env, pipeline string) string {
	return filepath.Join(e.Dir, "packages", url.PathEscape(pipeline))
}

func (job *Job) packageDir(loadID string) string {
	return filepath.Join(packagesDir(job.Env, job.Pipeline.Name), loadID)
}

func (job *Job) target() string { return job.Dataset.Properties().Location + " " + job.Dataset.Name() }

// lock makes runs of one pipeline in one folder take turns.
func lock(ctx context.Context, e env.Env, pipeline string) (unlock func(), err error) {
	return e.Lock(ctx, packagesDir(e, pipeline)+".lock", "pipeline "+pipeline)
}

func (job *Job) keep(pkg *load.Package) error {
	doc, err := json.Marshal(pending{job.target(), pkg})
	if err != nil {
		return err
	}
	dir := job.packageDir(pkg.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, packageFile), doc, 0o600)
}

// kept returns the pending packages, oldest first, and deletes whatever else
// earlier runs left. That loses nothing: state moves only with a commit.
func (job *Job) kept() (packages []*load.Package, err error) {
	entries, err := os.ReadDir(packagesDir(job.Env, job.Pipeline.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		dir := job.packageDir(entry.Name())
		var p pending
		doc, readErr := os.ReadFile(filepath.Join(dir, packageFile))
		if readErr == nil && schema.Unmarshal(doc, &p) == nil && p.Target == job.target() && intact(p.Package) {
			packages = append(packages, p.Package)
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return packages, err
}

func intact(pkg *load.Package) bool {
	for _, family := range pkg.Families {
		for _, t := range family.Tables {
			for _, f := range t.Files {
				if !parquet.Intact(f) {
					return false
				}
			}
		}
	}
	return true
}

// Pending lists the loads of a pipeline that were extracted but not committed.
func Pending(e env.Env, pipeline string) (ids []string, err error) {
	dir := packagesDir(e, pipeline)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), packageFile)); err == nil {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// DropPending deletes them. Their rows are read again by the next run.
func DropPending(e env.Env, pipeline string) error {
	unlock, err := lock(context.Background(), e, pipeline)
	if err != nil {
		return err
	}
	defer unlock()
	return os.RemoveAll(packagesDir(e, pipeline))
}
