package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"silt/manifest"
	"silt/runner"
)

// group is the first word of a command.
type group struct {
	name, usage string
	entity      manifest.Entity // what its NAME names, if anything
	verbs       []verb
}

// verb is one command of a group.
type verb struct {
	name, usage string
	args        string // as help shows them: "TABLE", "[SOURCE DESTINATION]"
	example     string
	flags       []cli.Flag
	run         func(c *call) error

	naming     naming
	standalone bool // it runs without an open project
}

// naming says what a verb does with the NAME before it.
type naming uint8

const (
	existingName naming = iota // resolved before the verb runs
	givenName                  // passed on as it is
	optionalName               // the same, and it may be left out
	noName
)

// call is one run of a verb.
type call struct {
	ctx     context.Context
	app     App
	flags   *cli.Command
	project *runner.Project
	name    string
	args    []string

	stdin          io.Reader
	stdout, stderr io.Writer
	console        *console
	json           bool
	printedJSON    bool
}

// arg returns an optional argument, or "".
func (c *call) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// sql returns the first argument, or for - what standard input holds.
func (c *call) sql() (string, error) {
	if c.args[0] != "-" {
		return c.args[0], nil
	}
	text, err := io.ReadAll(c.stdin)
	return string(text), err
}

func commonFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "project", Usage: "the project's folder or manifest, as `PATH` (default: found from here upwards)"},
		&cli.StringFlag{Name: "profile", Usage: "the profile, by `NAME` (default: SILT_PROFILE, the pin, project.default_profile)"},
		&cli.BoolFlag{Name: "json", Usage: "print the result as JSON"},
	}
}

func (g group) takesName(v verb) bool { return g.entity != "" && v.naming != noName }

func (g group) synopsis(v verb) string {
	name := ""
	if g.takesName(v) {
		name = "NAME"
	}
	return strings.Join(strings.Fields(strings.Join([]string{"silt", g.name, name, v.name, v.args}, " ")), " ")
}

func (c *call) dispatch(args []string) error {
	if len(args) > 0 && args[0] == completeCommand {
		return c.complete(args[1:])
	}
	line, err := parse(groups(), args)
	c.json = slices.Contains(line.flags, "--json")
	switch {
	case err != nil:
		return err
	case line.version:
		return c.result(map[string]string{"version": Version()}, func() { c.printf("silt %s\n", Version()) })
	case line.verb == nil || line.help:
		c.help(line)
		return nil
	}
	// Once the words are sorted out, what remains is a command with flags.
	app := &cli.Command{
		Name: "silt", HideHelp: true, Writer: io.Discard, ErrWriter: io.Discard,
		Flags:          slices.Concat(line.verb.flags, commonFlags()),
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
		OnUsageError: func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return usagef(line.helpHint(), "%v", err)
		},
		Action: func(_ context.Context, flags *cli.Command) error {
			c.flags, c.json = flags, flags.Bool("json")
			return c.run(line)
		},
	}
	return app.Run(c.ctx, append([]string{"silt"}, line.flags...))
}

func (c *call) run(line commandLine) (err error) {
	g, v := *line.group, *line.verb
	c.name, c.args = line.name, line.args
	least, most := v.argCount()
	if len(c.args) < least || len(c.args) > most || g.takesName(v) && v.naming == givenName && c.name == "" {
		return usagef(line.helpHint(), "usage: %s", g.synopsis(v))
	}
	if !v.standalone {
		if err := c.open(); err != nil {
			return err
		}
	}
	if g.takesName(v) && v.naming == existingName {
		if names := c.project.Manifest().Names(g.entity); c.name == "" && len(names) > 1 {
			return usagef(fmt.Sprintf("Run `%s` with one of %s.", g.synopsis(v), strings.Join(names, ", ")), "which %s?", g.entity)
		} else if c.name == "" {
			c.name = "."
		}
		if c.name, err = c.project.Name(g.entity, c.name); err != nil {
			return err
		}
	}
	return v.run(c)
}

// argCount returns how many arguments the verb needs, and how many it takes.
func (v verb) argCount() (least, most int) {
	required, _, _ := strings.Cut(v.args, "[")
	if strings.Contains(v.args, "...") {
		return len(strings.Fields(required)), 1 << 20
	}
	return len(strings.Fields(required)), len(strings.Fields(v.args))
}

func (c *call) options() []runner.Option {
	own := []runner.Option{runner.WithLog(c.console.handler()), runner.WithProgress(c.console), runner.WithTemporal(c.flags.String("temporal"))}
	return slices.Concat(own, c.app.Options, []runner.Option{runner.WithProfile(c.flags.String("profile"))})
}

func (c *call) open(more ...runner.Option) (err error) {
	if c.project, err = runner.Open(c.flags.String("project"), append(c.options(), more...)...); err != nil {
		return err
	}
	if c.app.ownsProcess {
		limitProcess(c.project.Manifest().Runtime)
	}
	c.console.quiet = !slices.Contains([]string{"DEBUG", "INFO"}, c.project.Manifest().Runtime.LogLevel)
	return nil
}
