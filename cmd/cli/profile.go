package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"silt/manifest"
	"silt/runner"
)

func profileVerbs() []verb {
	return []verb{
		{name: "list", usage: "list the profiles (also -l)", example: "silt profile list", naming: noName, run: profileList},
		{
			name: "add", usage: "declare a profile", example: "silt profile prod add --extends staging", naming: givenName,
			flags: []cli.Flag{&cli.StringFlag{Name: "extends", Usage: "the profile to build on, by `NAME`"}},
			run: func(c *call) error {
				files, err := c.project.AddProfile(c.name, c.flags.String("extends"))
				return c.printWritten(files, err, "Next: put what differs under it, then: silt project config show --profile "+c.name)
			},
		},
		{name: "info", usage: "show a profile's parents, settings files and destinations", example: "silt profile prod info", naming: optionalName, standalone: true, run: profileInfo},
		{name: "pin", usage: "make a profile the default on this machine", example: "silt profile prod pin", naming: givenName, standalone: true, run: profilePin},
		{name: "unpin", usage: "remove the pin", example: "silt profile unpin", naming: noName, standalone: true, run: profileUnpin},
	}
}

func profileList(c *call) error {
	infos, rows := []runner.ProfileInfo{}, [][]string{}
	for _, name := range c.project.Profiles() {
		info, err := c.project.Profile(name)
		if err != nil {
			return err
		}
		state := ""
		if info.Active {
			state = "active "
		}
		if info.Pinned {
			state += "pinned"
		}
		infos, rows = append(infos, info), append(rows, []string{name, strings.Join(info.Extends, ", "), state})
	}
	return c.result(infos, func() {
		if len(rows) == 0 {
			c.notef("The project has no profiles.")
		} else {
			c.table([]string{"profile", "extends", "state"}, rows)
		}
	})
}

// openProfile opens the project under the profile that the command names.
func (c *call) openProfile() error {
	if c.name == "." {
		if err := c.open(); err != nil {
			return err
		}
		info, err := c.project.Profile(c.name)
		if err != nil {
			return err
		}
		c.name = info.Name
	}
	return c.open(runner.WithProfile(c.name))
}

func profileInfo(c *call) error {
	if err := c.openProfile(); err != nil {
		return err
	}
	name := c.project.Manifest().Profile
	if name == "" {
		return usagef("See `silt profile list`.", "no profile is active; name one")
	}
	info, err := c.project.Profile(name)
	if err != nil {
		return err
	}
	return c.result(info, func() {
		c.fields("Profile", name, "Extends", strings.Join(info.Extends, ", "), "Pinned", strconv.FormatBool(info.Pinned),
			"Settings files", cmp.Or(strings.Join(info.Files, ", "), "none"), "Working files", c.project.Info().LocalDir)
		c.printf("\n")
		c.printEntries(manifest.DestinationEntity, c.project.List(manifest.DestinationEntity))
	})
}

func profilePin(c *call) error {
	if err := c.openProfile(); err != nil {
		return err
	}
	if err := c.project.Pin(); err != nil {
		return err
	}
	return c.result(map[string]string{"pinned": c.name}, func() { c.printf("Pinned %s. Undo it with `silt profile unpin`.\n", c.name) })
}

func profileUnpin(c *call) error {
	if err := runner.Unpin(c.flags.String("project")); err != nil {
		return err
	}
	return c.result(map[string]any{"pinned": nil}, func() { c.printf("No profile is pinned.\n") })
}
