package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"silt/manifest"
)

// writable tries a local destination's folder, or the nearest one above it that exists, with a file that it removes.
func writable(d *manifest.Destination) error {
	dir := d.BucketURL
	if d.Type == "duckdb" {
		dir = filepath.Dir(d.Credentials.URL.Reveal())
	}
	if d.Type == "postgres" || !filepath.IsAbs(dir) {
		return nil
	}
	for {
		probe, err := os.CreateTemp(dir, ".silt-check-")
		if err == nil {
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return err
		}
		dir = filepath.Dir(dir)
	}
}
