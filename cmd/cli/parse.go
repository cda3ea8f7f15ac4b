package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"silt/manifest"
)

// commandLine is `silt GROUP [NAME] VERB ARGS`, with its flags taken from wherever they stood.
type commandLine struct {
	group         *group
	verb          *verb
	name          string
	args          []string
	flags         []string
	help, version bool
}

func (l commandLine) helpHint() string {
	command := "silt"
	if l.group != nil {
		command += " " + l.group.name
	}
	if l.verb != nil && l.verb.name != "" {
		command += " " + l.verb.name
	}
	return "See `" + command + " --help`."
}

func parse(all []group, args []string) (line commandLine, err error) {
	words, list := line.split(args, valueFlags(all))
	if len(words) > 0 && (words[0] == "help" || words[0] == "version") {
		line.help, line.version, words = words[0] == "help", words[0] == "version", words[1:]
	}
	if len(words) == 0 {
		return line, line.checkFlags()
	}
	i := slices.IndexFunc(all, func(g group) bool { return g.name == words[0] })
	if i < 0 {
		return line, usagef(line.helpHint(), "unknown command %q%s", words[0], manifest.Suggest(words[0], groupNames(all)))
	}
	line.group, words = &all[i], words[1:]
	if list {
		words = append([]string{"list"}, words...)
	}
	if err := line.findVerb(words); err != nil {
		return line, err
	}
	return line, line.checkFlags()
}

// split sorts the arguments into flags, which it keeps, and words.
func (l *commandLine) split(args []string, takesValue map[string]bool) (words []string, list bool) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case arg == "--":
			return append(words, args[i+1:]...), list
		case !strings.HasPrefix(arg, "-") || arg == "-" || strings.ContainsAny(name, " \n"): // SQL may start with a comment
			words = append(words, arg)
		case name == "h" || name == "help":
			l.help = true
		case name == "version" || name == "V":
			l.version = true
		case name == "l" || name == "list":
			list = true
		case takesValue[name] && !hasValue && i+1 < len(args):
			i++
			l.flags = append(l.flags, "--"+name+"="+args[i])
		default:
			l.flags = append(l.flags, arg)
		}
	}
	return words, list
}

func (l *commandLine) findVerb(words []string) error {
	g := l.group
	// NAME VERB is tried first, so that an entity may be named like a verb.
	for _, start := range []int{1, 0} {
		for i, v := range g.verbs {
			end := start + len(strings.Fields(v.name))
			if end > len(words) || strings.Join(words[start:end], " ") != v.name || start == 1 && g.entity == "" {
				continue
			}
			l.verb, l.args = &g.verbs[i], words[end:]
			_, most := v.argCount()
			if start == 1 {
				l.name = words[0]
			} else if g.takesName(v) && len(l.args) > 0 && (len(l.args) > most || v.naming == givenName) {
				l.name, l.args = l.args[0], l.args[1:] // VERB NAME is understood too
			}
			return nil
		}
	}
	if len(words) == 0 || l.help {
		return nil
	}
	wrong := strings.Join(words, " ")
	if g.entity != "" {
		wrong = words[min(1, len(words)-1)]
	}
	suggestion := manifest.Suggest(wrong, g.verbNames())
	if suggestion == "" && len(words) == 1 && g.entity != "" {
		return usagef("The verbs are "+strings.Join(g.verbNames(), ", ")+".", "usage: silt %s %s VERB", g.name, wrong)
	}
	return usagef(l.helpHint(), "%s has no verb %q%s", g.name, wrong, suggestion)
}

// checkFlags refuses a flag that the verb does not take.
func (l *commandLine) checkFlags() error {
	names := l.flagNames()
	for _, flag := range l.flags {
		name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		if !slices.Contains(names, name) && !l.help {
			return usagef(l.helpHint(), "unknown flag --%s%s", name, strings.Replace(manifest.Suggest(name, names), `"`, `"--`, 1))
		}
	}
	return nil
}

func (l *commandLine) flagNames() (names []string) {
	flags := commonFlags()
	if l.verb != nil {
		flags = append(flags, l.verb.flags...)
	}
	for _, flag := range flags {
		names = append(names, flag.Names()...)
	}
	return names
}

// valueFlags is the set of flags that are followed by a value.
func valueFlags(all []group) map[string]bool {
	flags := commonFlags()
	for _, g := range all {
		for _, v := range g.verbs {
			flags = append(flags, v.flags...)
		}
	}
	takesValue := map[string]bool{}
	for _, flag := range flags {
		for _, name := range flag.Names() {
			takesValue[name] = flag.(cli.DocGenerationFlag).TakesValue()
		}
	}
	return takesValue
}

func groupNames(all []group) (names []string) {
	for _, g := range all {
		names = append(names, g.name)
	}
	return names
}

func (g group) verbNames() (names []string) {
	for _, v := range g.verbs {
		names = append(names, v.name)
	}
	return names
}
