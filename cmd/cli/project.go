package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v3"

	"silt/manifest"
	"silt/runner"
)

func projectVerbs() []verb {
	return []verb{
		initVerb(),
		projectRunVerb(),
		showVerb("silt project show --port 8080"),
		{name: "info", usage: "list everything in the project", example: "silt project info --profile prod", run: projectInfo},
		{
			name: "clean", usage: "delete local caches, packages and traces; never a dataset", example: "silt project clean",
			flags: []cli.Flag{yesFlag()}, run: projectClean,
		},
		{name: "config show", usage: "print the resolved manifest, with secrets masked", example: "silt project config show --profile prod", run: configShow},
		{name: "config validate", usage: "report every mistake in the project", example: "silt project config validate", run: configValidate, standalone: true},
		{name: "config schema", usage: "print the manifest's JSON Schema, for editors", example: "silt project config schema > silt.schema.json", run: configSchema, standalone: true},
	}
}

func configSchema(c *call) error {
	text, err := manifest.JSONSchema()
	if err == nil {
		c.printf("%s\n", text)
	}
	return err
}

func projectInfo(c *call) error {
	info := c.project.Info()
	return c.result(info, func() {
		c.fields("Project", info.Name, "Manifest", info.Manifest, "Profile", cmp.Or(info.Profile, "none"),
			"Profiles", strings.Join(info.Profiles, ", "), "Working files", info.LocalDir)
		for _, kind := range manifest.Entities() {
			if entries := info.Entities[kind.Section()]; len(entries) > 0 {
				c.printf("\n")
				c.printEntries(kind, entries)
			}
		}
	})
}

func projectClean(c *call) error {
	if err := c.confirmCaches(c.project.Manifest().Names(manifest.CacheEntity)...); err != nil {
		return err
	}
	folder, err := c.project.Clean()
	if err != nil {
		return err
	}
	return c.result(map[string]string{"removed": folder}, func() { c.printf("Removed %s. Datasets and inputs are untouched.\n", folder) })
}

func configShow(c *call) error {
	config := c.project.Config()
	text, err := config.YAML()
	if err != nil {
		return err
	}
	return c.result(config.Value(), func() { c.printf("%s", text) })
}

func configValidate(c *call) error {
	v, err := runner.Validate(c.ctx, c.flags.String("project"), c.options()...)
	if err == nil {
		err = c.result(v, func() {
			for _, ignored := range v.Ignored {
				c.printf("%s\n", ignored)
			}
			if v.Valid {
				c.printf("The project is valid.\n")
			}
		})
	}
	if err != nil {
		return err
	}
	return v.Problems.Err()
}
