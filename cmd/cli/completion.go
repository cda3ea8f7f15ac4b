package cli

import (
	"fmt"
	"slices"
	"strings"

	"silt/manifest"
	"silt/runner"
)

// completeCommand is what the scripts run: its arguments are the words so far, the last being incomplete.
const completeCommand = "__complete"

var completionScripts = [][3]string{
	{"bash", "source <(silt completion bash)", `_silt() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _silt silt
`},
	{"zsh", `silt completion zsh > "${fpath[1]}/_silt"`, `#compdef silt
_silt() {
  local -a found
  found=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [ "$funcstack[1]" = _silt ]; then _silt "$@"; else compdef _silt silt; fi
`},
	{"fish", "silt completion fish > ~/.config/fish/completions/silt.fish",
		`function __silt_complete
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    $words[1] __complete $words[2..-1] "$partial" 2>/dev/null
end
complete -c silt -f -a '(__silt_complete)'
`},
}

func completionVerbs() (verbs []verb) {
	for _, shell := range completionScripts {
		verbs = append(verbs, verb{
			name: shell[0], usage: "print the script for " + shell[0], example: shell[1], standalone: true,
			run: func(c *call) error { _, err := fmt.Fprint(c.stdout, shell[2]); return err },
		})
	}
	return verbs
}

func (c *call) complete(args []string) error {
	if len(args) == 0 {
		args = []string{""}
	}
	before, partial := args[:len(args)-1], args[len(args)-1]
	for _, word := range slices.Compact(c.candidates(before, partial)) {
		if strings.HasPrefix(word, partial) {
			c.printf("%s\n", word)
		}
	}
	return nil
}

func (c *call) candidates(before []string, partial string) (found []string) {
	all := groups()
	line, _ := parse(all, before)
	words, _ := new(commandLine).split(before, valueFlags(all))
	previous := strings.Join(before[max(len(before)-1, 0):], "")
	switch {
	case previous == "--profile":
		return c.namesOf(line, profileEntity)
	case strings.HasPrefix(partial, "-"):
		for _, name := range append(line.flagNames(), "help") {
			if len(name) > 1 {
				found = append(found, "--"+name)
			}
		}
		return found
	case len(words) == 0:
		return groupNames(all)
	case line.group == nil || line.verb != nil || valueFlags(all)[strings.TrimPrefix(previous, "--")] && strings.HasPrefix(previous, "--"):
		return nil
	}
	g, said := line.group, strings.Join(words[1:], " ")
	if g.entity != "" && len(words) == 1 {
		found = c.namesOf(line, g.entity)
	}
	for _, v := range g.verbs {
		first, second, _ := strings.Cut(v.name, " ")
		if first == said {
			found = append(found, second)
		} else if g.takesName(v) == (len(words) == 2) && (g.entity != "" || said == "") {
			found = append(found, first)
		}
	}
	return found
}

// namesOf lists the entities of the project that a command line names, if it can be opened.
func (c *call) namesOf(line commandLine, kind manifest.Entity) []string {
	path := ""
	for _, flag := range line.flags {
		if value, ok := strings.CutPrefix(flag, "--project="); ok {
			path = value
		}
	}
	project, err := runner.Open(path, c.app.Options...)
	switch {
	case err != nil:
		return nil
	case kind == profileEntity:
		return project.Profiles()
	}
	return project.Manifest().Names(kind)
}
