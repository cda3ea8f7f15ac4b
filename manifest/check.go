package manifest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Check refuses names that are unsafe as folders, and makes the paths of file sources absolute.
func (p *Project) Check(c *Checker) {
	for _, kind := range Entities() {
		for _, entity := range c.node.Get(kind.Section()).Entries() {
			if err := CheckName(entity.Key); err != nil {
				c.decoder.malformed(entity.KeyPos, kind.Section(), "%v", err)
			}
		}
	}
	for _, s := range p.Sources {
		if s.Files != nil && s.Files.BucketURL != "" {
			s.Files.BucketURL = c.Abs(s.Files.BucketURL)
		}
	}
}

// Check gives the pipeline its default dataset and destination, and checks what it names.
func (p *Pipeline) Check(c *Checker) {
	c.Reference("source", SourceEntity, p.Source)
	p.DatasetName = cmp.Or(p.DatasetName, defaultDataset(p.Name))
	i := slices.Index(c.Project.Names(DatasetEntity), p.DatasetName)
	switch known := c.Reference("destination", DestinationEntity, p.Destination); {
	case i < 0 && p.Destination == "":
		c.Missing("destination")
	case i < 0:
		c.Reference("dataset_name", DatasetEntity, p.DatasetName)
	case len(c.Project.Datasets[i].Destination) == 0:
	case p.Destination == "":
		p.Destination = c.Project.Datasets[i].Destination[0]
	case known && !slices.Contains(c.Project.Datasets[i].Destination, p.Destination):
		dataset := c.Project.Datasets[i]
		c.Errorf("destination", "dataset %q (%s) may only be on %s; add %q to its destinations",
			dataset.Name, dataset.Pos, strings.Join(dataset.Destination, ", "), p.Destination)
	}
}

// Check sees that the dataset has somewhere to be. With no list, it is where its pipelines load.
func (d *Dataset) Check(c *Checker) {
	for i, name := range d.Destination {
		key := "destination." + strconv.Itoa(i)
		namedByPipeline := slices.ContainsFunc(c.Project.Pipelines, func(p *Pipeline) bool { return p.Pos == d.Pos })
		if !namedByPipeline { // an implied dataset's mistakes are its pipeline's
			c.Reference(key, DestinationEntity, name)
		}
	}
	if len(d.Destination) > 0 {
		return
	}
	for _, p := range c.Project.Pipelines {
		if cmp.Or(p.DatasetName, defaultDataset(p.Name)) == d.Name && p.Destination != "" && !slices.Contains(d.Destination, p.Destination) {
			d.Destination = append(d.Destination, p.Destination)
		}
	}
	if len(d.Destination) == 0 {
		c.Missing("destination")
	}
}

// Check refuses a policy that would never try.
func (r *RetryPolicy) Check(c *Checker) {
	if r.MaxAttempts < 1 {
		c.Errorf("max_attempts", "must be at least 1")
	}
}

// Check sees that the destination has the location that its type needs, and makes it absolute.
func (d *Destination) Check(c *Checker) {
	base := cmp.Or(c.Project.Settings.LocalDir, c.Project.Root)
	d.Credentials.Encryption = readEncryption(c)
	d.Staging.Credentials.Encryption = d.Credentials.Encryption
	switch d.Type {
	case "delta", "filesystem":
		if d.BucketURL == "" {
			c.Missing("bucket_url")
			return
		}
		d.BucketURL = absolute(base, d.BucketURL)
		if scheme, _, remote := strings.Cut(d.BucketURL, "://"); remote && scheme != "s3" && scheme != "s3a" {
			c.Errorf("bucket_url", "%s:// is not supported; use a folder or s3://", scheme)
		}
		checkBucket(c, "bucket_url", d.BucketURL)
	case "duckdb":
		d.locateFile(c, base)
	case "postgres":
		if d.Credentials.URL == "" && d.Credentials.Host == "" && d.Credentials.Database == "" {
			c.Missing("credentials")
		}
	}
}

func (d *Destination) locateFile(c *Checker, base string) {
	path := cmp.Or(d.Credentials.URL.Reveal(), d.Credentials.Database)
	path = strings.TrimPrefix(path, "duckdb:///")
	if d.BucketURL != "" && path == "" && c.Pos("bucket_url").File == d.Pos.File {
		c.decoder.ignored = append(c.decoder.ignored, Problem{
			Pos: c.Pos("bucket_url"), Path: join(c.path, "bucket_url"), Message: "has no effect: a duckdb destination takes its file from credentials",
		})
	}
	switch {
	case path == ":memory:" || strings.HasPrefix(path, "md:") || strings.Contains(absolute(base, path), "://"):
		c.Errorf("credentials", "a duckdb destination must be a local file")
	case path != "" && path != ":pipeline:":
	case c.Project.Settings.LocalDir != "":
		path = d.Name + ".duckdb"
	default:
		path = filepath.Join("_storage", c.Project.ProfileDir(), d.Name+".duckdb")
	}
	d.Credentials.URL = Secret(absolute(base, path))
}

// ProfileDir names the folders that are kept apart for each profile.
func (p *Project) ProfileDir() string { return cmp.Or(p.Profile, "default") }
