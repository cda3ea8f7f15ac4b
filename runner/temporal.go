package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/internal/cluster"
	"silt/internal/destination/lake"
	"silt/internal/fault"
	"silt/internal/pipeline"
	"silt/internal/schema"
	"silt/internal/store"
	"silt/manifest"
)

// WithTemporal runs pipelines on the workers of a Temporal server. "" leaves the choice to the manifest.
func WithTemporal(address string) Option {
	return func(p *Project) { p.temporalAddress = cmp.Or(address, p.temporalAddress) }
}

func (p *Project) temporal() manifest.Temporal {
	config := p.manifest.Temporal
	config.Address = cmp.Or(p.temporalAddress, config.Address)
	config.TaskQueue = cmp.Or(config.TaskQueue, strings.TrimSuffix("silt-"+p.manifest.Profile, "-"))
	return config
}

// Work serves the project's pipelines to Temporal until ctx ends.
func (p *Project) Work(ctx context.Context) error {
	if p.temporal().Address == "" {
		return fault.WithHint(errors.New("a worker needs a Temporal server"), "Pass --temporal HOST:PORT, or set temporal.address.")
	}
	return p.redact(cluster.Work(ctx, p.temporal(), p.env, func(ctx context.Context, name string, use func(cluster.Pipeline) error) error {
		return p.withJob(ctx, name, func(job pipeline.Job) error {
			shared, err := p.share(ctx, job)
			if err != nil {
				return err
			}
			return use(shared)
		})
	}))
}

func (p *Project) runOnTemporal(ctx context.Context, job pipeline.Job) (*Report, error) {
	shared, err := p.share(ctx, job)
	if err != nil {
		return nil, err
	}
	return cluster.Run(ctx, p.temporal(), shared)
}

// share finds where the workers of a job meet.
func (p *Project) share(ctx context.Context, job pipeline.Job) (cluster.Pipeline, error) {
	p = p.forPipeline(job.Pipeline.Name)
	at, err := p.destination(job.Pipeline.Destination)
	if err != nil {
		return cluster.Pipeline{}, err
	}
	shared := pipeline.Shared{Job: job, Parts: cmp.Or(p.manifest.Temporal.Parts, 16), InPlace: at.BucketURL != ""}
	shared.Prefix = schema.Naming{}.Identifier(job.Dataset.Name()) + "/" + lake.StagingDir
	staging := at.Staging
	if shared.InPlace {
		staging = manifest.Staging{BucketURL: at.BucketURL, Credentials: at.Credentials}
	} else if staging.BucketURL == "" {
		return cluster.Pipeline{}, fault.WithHint(fmt.Errorf("destination %s has no place for workers to leave their files", at.Name),
			"Set its `staging` to an s3:// URL, or to a folder that every worker sees.")
	}
	shared.Staging, err = store.Open(ctx, staging.BucketURL, staging.Credentials)
	config, _ := p.source(job.Pipeline.Source)
	return cluster.Pipeline{Shared: shared, Fingerprint: p.fingerprint(job), HoldsSnapshot: config.SQL != nil}, err
}

// fingerprint sums up all in the manifest that decides what a pipeline loads,
// and where. Secrets and the project's own folder may differ between machines.
func (p *Project) fingerprint(job pipeline.Job) string {
	wanted := map[string]string{
		"pipelines": job.Pipeline.Name, "sources": job.Pipeline.Source, "destinations": job.Pipeline.Destination, "datasets": job.Pipeline.DatasetName,
	}
	lines := []string{job.Dataset.Properties().Location, string(schema.SortedJSON(p.manifest.Runtime.MaxNesting))}
	var add func(path string, n *manifest.Node)
	add = func(path string, n *manifest.Node) {
		if n.IsScalar() && !n.Secret && !strings.Contains(path, "/credentials/") {
			lines = append(lines, path+"="+strings.ReplaceAll(n.Text, p.manifest.Root, ""))
		}
		for i, child := range n.Children {
			add(path+"/"+cmp.Or(child.Key, fmt.Sprint(i)), child)
		}
	}
	for _, section := range p.config.Masked().Children {
		for _, entity := range section.Children {
			if name, ok := wanted[section.Key]; ok && entity.Key == name {
				add(section.Key, entity)
			}
		}
	}
	slices.Sort(lines)
	return schema.Digest(schema.SortedJSON(lines), 15)
}
