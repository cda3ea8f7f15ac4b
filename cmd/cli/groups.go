package cli

import (
	"slices"

	"silt/manifest"
)

// groups lists every command.
func groups() []group {
	return []group{
		{"project", "Start, check and run the whole project", "", projectVerbs()},
		{"pipeline", "Load a source into a dataset", manifest.PipelineEntity, slices.Concat(
			listVerb(manifest.PipelineEntity), pipelineVerbs(), addPipelineVerb(),
		)},
		{"transformation", "Run steps over new loads and write their results", manifest.TransformationEntity, slices.Concat(
			listVerb(manifest.TransformationEntity), transformationVerbs(),
		)},
		{"cache", "Work in the local DuckDB database between datasets", manifest.CacheEntity, slices.Concat(
			listVerb(manifest.CacheEntity), cacheVerbs(),
		)},
		{"dataset", "Look at, query and export loaded data", manifest.DatasetEntity, slices.Concat(
			listVerb(manifest.DatasetEntity), datasetVerbs(),
		)},
		{"source", "Declare and try out sources", manifest.SourceEntity, slices.Concat(
			listVerb(manifest.SourceEntity), sourceVerbs(), addSourceVerb(),
		)},
		{"destination", "Declare and try out destinations", manifest.DestinationEntity, slices.Concat(
			listVerb(manifest.DestinationEntity), destinationVerbs(),
		)},
		{"profile", "Choose between environments such as dev and prod", profileEntity, profileVerbs()},
		{"worker", "Serve the project's pipelines to a Temporal server", "", workerVerbs()},
		{"completion", "Print a completion script for a shell", "", completionVerbs()},
	}
}
