package cli

import (
	"strings"

	"silt/manifest"
	"silt/runner"
)

// profileEntity lets profiles be named on the command line as entities are.
const profileEntity manifest.Entity = "profile"

func listVerb(kind manifest.Entity) []verb {
	return []verb{{
		name: "list", usage: "list the " + kind.Section() + " (also -l)", example: "silt " + string(kind) + " list", naming: noName,
		run: func(c *call) error {
			entries := c.project.List(kind)
			return c.result(entries, func() { c.printEntries(kind, entries) })
		},
	}}
}

func (c *call) printEntries(kind manifest.Entity, entries []runner.Entry) {
	if len(entries) == 0 {
		c.notef("The project has no %s.", kind.Section())
		return
	}
	header := map[manifest.Entity][]string{
		manifest.SourceEntity: {"type"}, manifest.DestinationEntity: {"type", "location"}, manifest.DatasetEntity: {"destination"},
		manifest.PipelineEntity: {"source", "destination", "dataset"}, manifest.CacheEntity: {"inputs", "outputs"},
		manifest.TransformationEntity: {"engine", "cache"},
	}[kind]
	var rows [][]string
	for _, e := range entries {
		facts := map[string]string{
			"type": e.Type, "engine": e.Type, "location": e.Location, "source": e.Source, "destination": e.Destination,
			"dataset": e.Dataset, "cache": e.Cache, "inputs": strings.Join(e.Inputs, ", "), "outputs": strings.Join(e.Outputs, ", "),
		}
		row := []string{e.Name}
		for _, column := range header {
			row = append(row, facts[column])
		}
		rows = append(rows, row)
	}
	c.table(append([]string{string(kind)}, header...), rows)
}
