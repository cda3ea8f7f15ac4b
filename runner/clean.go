package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"silt/internal/fault"
)

// Clean deletes the profile's caches, unfinished packages and traces, and
// returns their folder. Schemas, cursors and processed loads are in the
// datasets, so the next run carries on. It refuses if data lies in that folder.
func (p *Project) Clean() (string, error) {
	var paths []string
	for _, d := range p.manifest.Destinations {
		paths = append(paths, d.BucketURL, d.Credentials.URL.Reveal())
	}
	for _, s := range p.manifest.Sources {
		if s.Files != nil {
			paths = append(paths, s.Files.BucketURL)
		}
	}
	const separator = string(filepath.Separator)
	for _, path := range paths {
		if strings.HasPrefix(path+separator, p.env.Dir+separator) {
			return "", fault.WithHint(fmt.Errorf("%s holds data, which clean never deletes", p.relative(path)), "Move it out of %s.", localFolder)
		}
	}
	err := os.RemoveAll(p.env.Dir)
	_ = os.Remove(filepath.Dir(p.env.Dir)) // unless another profile uses it
	return p.relative(p.env.Dir), err
}
