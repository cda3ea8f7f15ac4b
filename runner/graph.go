package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"silt/internal/dburl"
	"silt/internal/duck"
	"silt/internal/schema"
	"silt/manifest"
)

// job is a pipeline or a transformation in the order of the whole project.
type job struct {
	kind   manifest.Entity
	name   string
	cache  string
	holds  []string // the DuckDB files that it keeps open for reading
	reads  []tableSet
	writes []tableSet
	after  []*job
}

func (j *job) String() string { return string(j.kind) + " " + j.name }

// tableSet is some tables of a dataset on one destination. No tables is any.
type tableSet struct {
	dataset string
	at      *manifest.Destination
	tables  []string
}

func (p *Project) tableSet(dataset, destination string, tables ...string) tableSet {
	set := tableSet{dataset: dataset, at: &manifest.Destination{}, tables: tables}
	if _, at, _ := p.locate(dataset, destination); at != nil {
		set.at = at
	}
	return set
}

// overlaps reports whether two sets may share a table, and whether both name it.
func (s tableSet) overlaps(other tableSet) (may, named bool) {
	if s.dataset != other.dataset || s.at.Name != other.at.Name {
		return false, false
	}
	named = slices.ContainsFunc(s.tables, func(t string) bool { return slices.Contains(other.tables, t) })
	return named || s.tables == nil || other.tables == nil, named
}

// jobs lists the pipelines and transformations with what each must wait for.
func (p *Project) jobs() ([]*job, error) {
	var jobs []*job
	for _, pl := range p.manifest.Pipelines {
		jobs = append(jobs, &job{
			kind: manifest.PipelineEntity, name: pl.Name,
			holds: p.duckDBSource(pl), reads: p.datasetsUnder(pl.Source), writes: []tableSet{p.tableSet(pl.DatasetName, pl.Destination)},
		})
	}
	for _, t := range p.manifest.Transformations {
		cache, err := p.cache(t.Cache)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, p.transformationJob(t.Name, cache))
	}
	// A table that is named on both sides must be ordered. Any other overlap is ordered if it can be.
	for _, strict := range []bool{true, false} {
		for _, reader := range slices.Backward(jobs) {
			for _, writer := range jobs {
				if err := reader.follow(writer, strict); err != nil {
					return nil, err
				}
			}
		}
	}
	return jobs, nil
}

func (p *Project) transformationJob(name string, cache *manifest.Cache) *job {
	j := &job{kind: manifest.TransformationEntity, name: name, cache: cache.Name}
	for _, input := range cache.Inputs {
		set := p.tableSet(input.Dataset, input.Destination)
		for _, table := range input.Tables {
			set.tables = append(set.tables, table.Name)
		}
		j.reads = append(j.reads, set)
		if set.at.Type == "duckdb" {
			j.holds = append(j.holds, set.at.Credentials.URL.Reveal())
		}
	}
	for _, output := range cache.Outputs {
		set := p.tableSet(output.Dataset, output.Destination)
		for _, table := range output.Tables {
			set.tables = append(set.tables, cmp.Or(table.TableName, table.Name))
		}
		j.writes = append(j.writes, set)
	}
	return j
}

// duckDBSource returns the DuckDB file that a pipeline reads, if there is one.
func (p *Project) duckDBSource(pl *manifest.Pipeline) []string {
	s, _ := p.forPipeline(pl.Name).source(pl.Source)
	if s == nil || s.SQL == nil {
		return nil
	}
	address, err := dburl.Parse(p.env.Root, s.SQL.Credentials)
	if err != nil || address.Driver != "duckdb" {
		return nil
	}
	return []string{address.Database}
}

// datasetsUnder finds the project's own datasets among the files that a source reads.
func (p *Project) datasetsUnder(source string) (sets []tableSet) {
	s, _ := p.source(source)
	if s == nil || s.Files == nil {
		return nil
	}
	for _, d := range p.manifest.Datasets {
		for _, destination := range d.Destination {
			set := p.tableSet(d.Name, destination)
			bucket := strings.TrimSuffix(set.at.BucketURL, "/") + "/"
			folder, read := bucket+schema.Naming{}.Identifier(d.Name)+"/", strings.TrimSuffix(s.Files.BucketURL, "/")+"/"
			if set.at.BucketURL != "" && (strings.HasPrefix(read, folder) || read == bucket) {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// follow makes j wait for writer if it reads what writer writes.
func (j *job) follow(writer *job, strict bool) error {
	depends := false
	for _, read := range j.reads {
		for _, written := range writer.writes {
			may, named := read.overlaps(written)
			depends = depends || named || may && !strict
		}
	}
	if !depends || j == writer || slices.Contains(j.after, writer) {
		return nil
	}
	cycle := writer.pathTo(j, map[*job]bool{})
	if cycle == nil {
		j.after = append(j.after, writer)
	} else if strict {
		return fmt.Errorf("these read each other's outputs, so none can run first: %s -> %s", j.name, strings.Join(cycle, " -> "))
	}
	return nil
}

// excludes reports whether j must not run beside other: a job holds its
// cache, and the DuckDB files that it reads, for as long as it runs.
func (j *job) excludes(other *job) bool {
	for _, held := range j.holds {
		for _, written := range other.writes {
			if written.at.Type == "duckdb" && duck.SameFile(held, written.at.Credentials.URL.Reveal()) {
				return true
			}
		}
	}
	return j.cache != "" && j.cache == other.cache
}

// pathTo returns the names on a chain of waits from j to target, or nil.
func (j *job) pathTo(target *job, seen map[*job]bool) []string {
	if j == target {
		return []string{j.name}
	}
	for _, next := range j.after {
		if !seen[next] {
			seen[next] = true
			if path := next.pathTo(target, seen); path != nil {
				return append([]string{j.name}, path...)
			}
		}
	}
	return nil
}
