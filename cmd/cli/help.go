package cli

import (
	"strings"

	"github.com/urfave/cli/v3"
)

func (c *call) help(line commandLine) {
	var rows [][]string
	switch g, v := line.group, line.verb; {
	case g == nil:
		c.printf("silt runs the data project that dlt_project.yml declares.\n\nUsage:\n  silt GROUP [NAME] VERB [flags]\n")
		for _, g := range groups() {
			rows = append(rows, []string{g.name, g.usage})
		}
		c.helpSection("Groups", rows)
		c.helpFlags(append(commonFlags(), &cli.BoolFlag{Name: "version", Usage: "print the version"}))
		c.printf("\nExample:\n  silt project init\n  silt project run\n  silt dataset . info\n")
		c.printf("\nFlags may stand anywhere. As a NAME, . is the first of its kind.\n")
	case v == nil:
		c.printf("%s.\n", g.usage)
		var examples [][]string
		for _, v := range g.verbs {
			rows = append(rows, []string{g.synopsis(v), v.usage})
			if first, _, _ := strings.Cut(v.example, "\n"); first != "" && len(examples) < 3 {
				examples = append(examples, []string{first})
			}
		}
		c.helpSection("Usage", rows)
		c.helpFlags(commonFlags())
		c.helpSection("Examples", examples)
	default:
		c.printf("%s.\n\nUsage:\n  %s [flags]\n", strings.TrimSuffix(strings.ToUpper(v.usage[:1])+v.usage[1:], "."), g.synopsis(*v))
		c.helpFlags(append(v.flags, commonFlags()...))
		for example := range strings.Lines(v.example) {
			rows = append(rows, []string{strings.TrimSpace(example)})
		}
		c.helpSection("Example", rows)
	}
}

func (c *call) helpFlags(flags []cli.Flag) {
	var rows [][]string
	for _, flag := range flags {
		names, usage, _ := strings.Cut(flag.String(), "\t")
		for _, noise := range []string{" (default: false)", " (default: 0)"} {
			usage = strings.TrimSuffix(usage, noise)
		}
		if words := strings.Fields(names); len(words) > 1 {
			placeholder := words[len(words)-1]
			usage = strings.NewReplacer(", as "+placeholder, "", ", by "+placeholder, "").Replace(usage)
		}
		names, _, _ = strings.Cut(names, " [") // the repeat of a flag that takes a list
		rows = append(rows, []string{names, usage})
	}
	c.helpSection("Flags", rows)
}

func (c *call) helpSection(title string, rows [][]string) {
	c.printf("\n%s:\n", title)
	for _, row := range rows {
		row[0] = "  " + row[0]
	}
	c.table(nil, rows)
}
